"""The loader builds a class from its annotations, and names the path to whatever does not fit."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import pytest
from attrs import Factory, field, frozen, validators
from hypothesis import given
from hypothesis import strategies as st

from agent_nurse.domain.loading import LoadError, between, load
from agent_nurse.domain.repair.guards import Policy


@frozen(kw_only=True)
class Tray:
    size: Literal["a4", "letter"]
    sheets: int = field(default=0, validator=between(0, 500, "a whole number"))


@frozen(kw_only=True)
class Printer:
    name: str
    online: bool = True
    speed: float | None = None
    port: int = field(default=631, validator=validators.gt(0))
    lanes: Literal[1, 2] = 1
    trays: tuple[Tray, ...] = ()
    margins: tuple[float, int] = (0, 0)
    queues: Mapping[str, frozenset[str]] = Factory(dict)
    notes: Any = None


def test_every_kind_of_annotation():
    data = {"name": "p", "speed": 2, "trays": [{"size": "a4"}], "margins": [0.5, 1], "queues": {"q": ["x"]}}
    assert load(Printer, data) == Printer(
        name="p", speed=2, trays=(Tray(size="a4"),), margins=(0.5, 1), queues={"q": frozenset("x")}
    )
    assert load(list[float | None], [1.5, None]) == [1.5, None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": None}, "name must be a string"),
        ({"online": 1}, "online must be true or false"),
        ({"port": True}, "port must be a whole number"),
        ({"port": 0}, "is not valid: 'port' must be > 0: 0"),
        ({"lanes": True}, "lanes must be one of 1, 2"),
        *(({"speed": bad}, "speed must be a finite number") for bad in (True, "1", float("nan"), 1e999, 10**400)),
        ({"trays": "a4"}, "trays must be a list"),
        ({"trays": ["a4"]}, "trays[1] must be a table (its keys: size, sheets)"),
        ({"trays": [{"size": "a4"}, {}]}, "trays[2].size is missing"),
        ({"trays": [{"size": ["a4"]}]}, "trays[1].size must be one of 'a4', 'letter'"),
        ({"trays": [{"sise": "a4"}]}, "trays[1].sise is not a known key (known: size, sheets)"),
        ({"trays": [{"size": "a4", "sheets": 501}]}, "trays[1].sheets must be a whole number from 0 to 500"),
        ({"trays": [{"size": "a4", "sheets": "5"}]}, "trays[1].sheets must be a whole number from 0 to 500"),
        ({"margins": [1]}, "margins must be a list of 2 values"),
        ({"margins": [1, 1.5]}, "margins[2] must be a whole number"),
        ({"queues": []}, "queues must be a table"),
        ({"queues": {"q": ["x", 1]}}, "queues.q[2] must be a string"),
    ],
)
def test_a_fault_is_named_with_its_path(change, message):
    with pytest.raises(LoadError) as caught:
        load(Printer, {"name": "p"} | change)
    assert str(caught.value) == message


def test_the_options_apply_to_the_outer_class_only():
    assert load(Tray, {"colour": "red"}, given={"size": "a4"}, ignore_unknown=True) == Tray(size="a4")
    with pytest.raises(LoadError, match=r"size is not a known key \(known: sheets\)"):
        load(Tray, {"size": "a4"}, given={"size": "a4"})
    with pytest.raises(LoadError, match="sheets is missing"):
        load(Tray, {"size": "a4"}, required=("sheets",))
    with pytest.raises(LoadError, match="colour is not a known key"):
        load(Printer, {"name": "p", "trays": [{"colour": "red"}]}, ignore_unknown=True)


def test_an_annotation_that_no_data_can_fill_is_the_programmers_fault():
    with pytest.raises(TypeError, match="cannot be loaded"):
        load(bytes, "")


KEYS = st.sampled_from(["name", "speed", "port", "lanes", "trays", "margins", "queues", "size", "sheets"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.just("a4"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(KEYS, VALUES)
def test_any_data_is_loaded_or_gets_a_load_error(key, value):
    try:
        result = load(Printer, {"name": "p", key: value})
    except LoadError as error:
        result = str(error)
    assert isinstance(result, Printer) or key in result


@pytest.mark.parametrize("limits", [{"cooldown_seconds": -1}, {"max_per_hour": 0}, {"protected": "api"}])
def test_a_policy_made_in_code_is_validated_too(limits):
    with pytest.raises(ValueError, match="must be"):
        Policy(**limits)


def test_a_hook_wraps_the_reader_of_its_type_and_is_given_the_context():
    prefixed = Annotated[str, lambda read: lambda data, context: context + read(data, context)]
    kind = dict[prefixed, tuple[prefixed | None, ...]]
    assert load(kind, {"a": ["b", None]}, context="web1/") == {"web1/a": ("web1/b", None)}
    with pytest.raises(LoadError, match=r"a\[2\] must be a string"):
        load(kind, {"a": ["b", 3]}, context="web1/")
