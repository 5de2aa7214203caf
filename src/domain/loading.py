"""Builds attrs classes from parsed JSON or TOML, and says in plain words what is wrong with data that does not fit.

The class is the whole description of its data. A field's name is its key, a default makes the key optional, the
annotation gives the type, and a validator says which values of that type are allowed.

    annotation                     what the data must hold
    str, bool, int                 that type; true and false are not numbers
    float                          a finite number, whole or not
    Literal["a", "b"]              one of those values
    X | None                       an X, or null
    tuple[X, ...], list[X]         a list of X; so also for Sequence[X] and frozenset[X]
    tuple[X, Y]                    a list of exactly those
    Mapping[str, X], dict[str, X]  a table of X
    an attrs class                 a table with its keys, and no others; a class may not contain itself
    Any                            anything
    Annotated[X, hook]             an X, read by `hook(the reader of X)`, which may check or change what that gives

Each annotation is turned once into a function that reads it, and the path to a fault is put together only when
there is one. That keeps loading cheap enough for thousands of entries on every request. A reader is called with the
data and a context, which only hooks use.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from math import inf, nextafter
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from attrs import NOTHING, Attribute, fields, frozen, has

from .redaction import one_line

T = TypeVar("T")
DataReader = Callable[..., Any]
"""Called with the data and the context. It gives the value, or raises LoadError."""

_LARGEST_FLOAT = nextafter(inf, 0)
_LISTS: dict[object, type] = {tuple: tuple, Sequence: tuple, list: list, frozenset: frozenset}


class LoadError(ValueError):
    """The data is at fault. `path` leads to the value, by keys and by positions in lists, which count from 1."""

    def __init__(self, fault: str, *path: str | int) -> None:
        super().__init__(fault, *path)
        self.fault, self.path = fault, path

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{_as_written(step)}" for step in self.path)
        return f"{''.join(steps).removeprefix('.')} {self.fault}".lstrip()

    def under(self, *path: str | int) -> "LoadError":
        """The same fault, as seen from the table or list that holds the value at `path`."""
        return LoadError(self.fault, *path, *self.path)


def _as_written(key: str) -> str:
    """A key as in TOML, which quotes one with a dot or a colon in it."""
    shown = one_line(key, 40)
    return f'"{shown}"' if "." in key or ":" in key else shown


@frozen
class Must:
    """An attrs validator that passes the values for which `test` is true.

    `be` ends the sentence "KEY must be ...". The loader also uses it for a value of the wrong type, so it should
    name the type too: "a list of names".
    """

    be: str
    test: Callable[[Any], object]

    def __call__(self, _instance: object, attribute: "Attribute[Any]", value: object) -> None:
        if not self.test(value):
            raise LoadError(f"must be {self.be}", attribute.name)


def between(low: float, high: float, noun: str = "a number") -> Must:
    """A validator for the numbers from `low` to `high`, both included."""
    return Must(f"{noun} from {low} to {high}", lambda value: low <= value <= high)


def load(
    kind: type[T],
    data: object,
    *,
    given: Mapping[str, object] | None = None,
    required: tuple[str, ...] = (),
    ignore_unknown: bool = False,
    context: object = None,
) -> T:
    """Build a `kind`, which is an attrs class or another annotation from the table above. Raises LoadError.

    `context` is handed to every hook. The other options apply to an attrs class itself, and not to those nested in it.

    given           values for fields that the data may not set
    required        keys that must be present even though their fields have defaults
    ignore_unknown  pass over keys that the class does not have, in place of rejecting them
    """
    read = _reader(cast(Any, kind), tuple(given or ()), required, ignore_unknown)
    value: T = read(data, context, given) if given else read(data, context)
    return value


@cache
def _reader(
    kind: Any, given: tuple[str, ...] = (), required: tuple[str, ...] = (), lenient: bool = False
) -> DataReader:
    """The function that checks and converts a value. Raises TypeError for an annotation that no data can fill."""
    origin, parts = get_origin(kind), get_args(kind)
    if kind in _SCALARS:
        return _SCALARS[kind]
    if origin is Annotated:
        hooked: DataReader = parts[1](_reader(parts[0]))
        return hooked
    if origin is Literal:
        return partial(_choice, parts, frozenset(map(type, parts)))
    if origin in (Union, UnionType) and len(parts) == 2 and NoneType in parts:
        read = _reader(parts[1] if parts[0] is NoneType else parts[0])
        return lambda value, context: None if value is None else read(value, context)
    if origin is tuple and parts[-1] is not ...:
        return partial(_row, tuple(map(_reader, parts)))
    if origin in _LISTS:
        return partial(_list, _LISTS[origin], _reader(parts[0]))
    if origin in (dict, Mapping):
        return partial(_table, None if parts[0] is str else _reader(parts[0]), _reader(parts[1]))
    if has(kind):
        return _class_reader(kind, given, required, lenient)
    raise TypeError(f"{kind} cannot be loaded from JSON or TOML")


def _class_reader(kind: type, given: tuple[str, ...], required: tuple[str, ...], lenient: bool) -> DataReader:
    annotations = get_type_hints(kind)
    keys = {field.name: field for field in fields(kind) if field.init and field.name not in given}
    read_keys = keys_reader(
        {key: annotations[key] for key in keys},
        [key for key, field in keys.items() if field.default is NOTHING or key in required],
        lenient=lenient,
        musts={key: field.validator for key, field in keys.items() if isinstance(field.validator, Must)},
        shape=f"a table (its keys: {', '.join(keys)})",
    )

    def read(data: object, context: object, preset: Mapping[str, object] | None = None) -> Any:
        values = read_keys(data, context)
        try:
            return kind(**values, **preset) if preset else kind(**values)
        except ValueError as error:
            raise _from_validator(error) from None

    return read


def keys_reader(
    annotations: Mapping[str, Any],
    needed: Collection[str],
    *,
    lenient: bool,
    musts: Mapping[str, Must] | None = None,
    shape: str = "a table",
) -> DataReader:
    """The reader of a table with these keys, which gives a dict. It serves a hook whose data no class describes.

    If `lenient`, it passes over other keys. A key's entry in `musts` knows best what its value should be.
    """
    readers = {key: _reader(annotation) for key, annotation in annotations.items()}

    def read(data: object, context: object) -> dict[str, Any]:
        if not isinstance(data, (dict, Mapping)):  # Testing for dict first is several times faster.
            raise LoadError(f"must be {shape}")
        values = {}
        for key, value in data.items():
            if key in readers:
                try:
                    values[key] = readers[key](value, context)
                except LoadError as error:
                    if musts and key in musts and not error.path:
                        raise LoadError(f"must be {musts[key].be}", key) from None
                    raise error.under(key) from None
            elif not lenient:
                raise LoadError(f"is not a known key (known: {', '.join(readers)})", str(key))
        for key in needed:
            if key not in values:
                raise LoadError("is missing", key)
        return values

    return read


def _from_validator(error: ValueError) -> LoadError:
    """The validators that come with attrs give their message as the first of several arguments."""
    return error if isinstance(error, LoadError) else LoadError(f"is not valid: {next(iter(error.args), error)}")


def _list(collect: type, read: DataReader, value: object, context: object) -> Any:
    if not isinstance(value, (list, tuple)):
        raise LoadError("must be a list")
    items = []
    try:
        for item in value:
            items.append(read(item, context))
    except LoadError as error:
        raise error.under(len(items) + 1) from None
    return collect(items)


def _row(readers: Sequence[DataReader], value: object, context: object) -> tuple[Any, ...]:
    if not isinstance(value, (list, tuple)) or len(value) != len(readers):
        raise LoadError(f"must be a list of {len(readers)} values")
    items = []
    try:
        for read, item in zip(readers, value, strict=True):
            items.append(read(item, context))
    except LoadError as error:
        raise error.under(len(items) + 1) from None
    return tuple(items)


def _table(read_key: DataReader | None, read: DataReader, value: object, context: object) -> dict[str, Any]:
    if not isinstance(value, (dict, Mapping)):
        raise LoadError("must be a table")
    table = {}
    for key, item in value.items():
        try:
            table[read_key(key, context) if read_key else key] = read(item, context)
        except LoadError as error:
            raise error.under(str(key)) from None
    return table


def _choice(choices: Sequence[object], types: Collection[type], value: object, context: object) -> object:
    if type(value) in types and value in choices:
        return value
    raise LoadError(f"must be one of {', '.join(map(repr, choices))}")


def _string(value: object, context: object) -> object:
    if isinstance(value, str):
        return value
    raise LoadError("must be a string")


def _boolean(value: object, context: object) -> object:
    if type(value) is bool:
        return value
    raise LoadError("must be true or false")


def _whole_number(value: object, context: object) -> object:
    if type(value) is int:
        return value
    raise LoadError("must be a whole number")


def _number(value: Any, context: object) -> object:
    if (type(value) is float or type(value) is int) and abs(value) <= _LARGEST_FLOAT:
        return value
    raise LoadError("must be a finite number")


_SCALARS: dict[object, DataReader] = {
    str: _string,
    bool: _boolean,
    int: _whole_number,
    float: _number,
    Any: lambda value, context: value,
}
