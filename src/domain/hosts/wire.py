"""The values that cross between hosts, as JSON and back.

FIELDS is the format. A field that it does not list never leaves its host, so neither does a supervisor's handle, an
environment or a command line. A field with its default is left out. The fields of a `naming` stand beside those of
the value that holds it, and a service's gaps cross as `doubts` and `settling`.

Reading trusts nothing. Each value must have its field's type and a sane size, and each text goes through the Cleaner's
method that is named after the colon, or else through `text`. A mapping names one for its keys and one for its values.
Whose service it is, the reader says and not the answer.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints
from zlib import crc32

from attrs import NOTHING, evolve, fields_dict

from ..alerts.changes import Look
from ..diagnosis.findings import Candidate, Check, Diagnosis, Factor, Finding
from ..gaps import Gap
from ..loading import LoadError, load
from ..logs.excerpt import Excerpt, ExcerptLine
from ..redaction import one_line, shown_name, with_stand_ins
from ..repair.values import Hazard, Plan, Record, Repair
from ..services.exits import Exit
from ..services.facts import Fact
from ..services.identity import Naming, SupervisorId
from ..services.observation import Container, Program, Schedule
from ..services.restarts import RestartHistory, RestartRate
from ..services.service import Service, Verdict
from ..services.table import Table, Unread
from ..timeline.values import Event, PriorChange, Timeline
from .cleaning import Cleaner
from .messages import Failure, Greeting, Hello, Seen

T = TypeVar("T")
_Reader = Callable[[Any, Cleaner], Any]

FIELDS: Mapping[type, str] = {
    Greeting: "protocol oldest version:word now prefixes:word",
    Failure: "kind candidates:key problem:prose next_step:step",
    Hello: "state_folder user read_only",
    Seen: "look diagnoses:key:text crashes:key:text needs:key:key",
    Look: "at services read:prefix skimmed:prefix absent:prefix unread:prefix:step unseen:label:step muted:key "
    "stopped:key",
    Table: "services elsewhere warnings:warning unread unseen covered skimmed",
    Unread: "prefix:prefix why:prose absent supervisor",
    SupervisorId: "name:word scope naming",
    Naming: "key_prefix:word optional_suffix",
    Gap: "what:label why:prose next_step:advice fault",
    Service: "name:name supervisor:word state scope naming restarts rate history lifetime:word pid "
    "memory_bytes uptime_seconds last_exit exit_lost meant_to_run finishes seems_done transient essential aliases:name "
    "groups:name actions program container ports usual_ports log_paths log_command extra_logs schedule "
    "on_demand muted_until symptoms doubts:prose stopping probed verdict instances",
    RestartRate: "count seconds gave_up",
    RestartHistory: "restarts uncounted",
    Exit: "code signal:word reason at",
    Program: "path interpreter script directory",
    Container: "ids image peers:text:key",
    Schedule: "as_of last_run next_run",
    Fact: "name:word",
    Verdict: "failing doubt:prose cause:word",
    Diagnosis: "service up findings last_lines key_line key_context no_cause_in_log other_logs last_failure "
    "warnings:warning log_unread changes ranking",
    Finding: "cause:word severity confidence explanation:prose evidence remediation:advice subject:prose "
    "subject_kind restart_helps check at course",
    Check: "status detail:prose",
    Candidate: "cause:word evidence basis confidence factors dropped",
    Factor: "name times reason",
    PriorChange: "kind at seconds_before detail",
    Excerpt: "service lines warnings:warning since until filtered left_out complete stopped_early searched_back_to "
    "begins",
    ExcerptLine: "text at stream count first_at instance:name",
    Timeline: "since until events unseen warnings:warning",
    Event: "at service:key kind count until cause:word detail:prose",
    Plan: "service action diagnosis takes_down warnings:prose reloads_definitions hazards one_try:prose "
    "machine:word token:token",
    Hazard: "why:prose services unlisted",
    Repair: "plan service:name action outcome reason:prose next_step:step after warnings:prose went_down:key",
    Record: "at service:key action outcome reason:prose asked_by headline:word summary:prose evidence",
}
_MOST_ITEMS = 20_000
"""In one list. A search of a log gives 10,000 lines at most, and nurse is measured with 2,000 services."""
_MOST_RESTARTS = 1000
_EARLIEST, _LATEST = -1e10, 2e11
"""The range of a number that need not be whole. Any may be a date, and these are the years 1653 and 8307."""


def dump(value: object) -> Any:
    """`value` as data for JSON."""
    if isinstance(value, tuple | list | frozenset):
        return list(map(dump, value))
    if isinstance(value, dict):
        return {key: dump(item) for key, item in value.items()}
    if type(value) not in FIELDS:
        return value
    if isinstance(value, Look | Hazard):
        value = evolve(value, services=tuple(map(_row, value.services)))
    if isinstance(value, Table):
        value = evolve(value, services=tuple(map(_row, value.services)), elsewhere=tuple(map(_row, value.elsewhere)))
    changed, data = _made_safe(value) if isinstance(value, Service) else {}, {}
    for name, default in _defaults(cast(Any, type(value))).items():
        if (item := changed[name] if name in changed else getattr(value, name)) != default:
            data[name] = dump(item)
    if isinstance(value, Service):
        data |= {"health": value.health, **({"settling": True} if value.settling else {})}
    return data.pop("naming", {}) | data


def _row(service: Service) -> Service:
    """No row shows where a service's files are."""
    instances = tuple(map(_row, service.instances))
    return evolve(service, program=Program(), log_paths=(), extra_logs=(), log_command="", instances=instances)


def _made_safe(service: Service) -> dict[str, Any]:
    """The fields that a service holds as its supervisor gave them, and that are made safe only when they are shown."""
    program, history, count = service.program, service.history, service.rate.count if service.rate else 0
    container = service.container
    restarts = history.restarts[-count:] if history and 0 < count <= _MOST_RESTARTS else ()
    shown: dict[str, Any] = {name: one_line(part) for name in _defaults(Program) if (part := getattr(program, name))}
    return {
        "doubts": tuple(gap.why for gap in service.failed_looks),
        "program": Program(**shown),
        "log_paths": tuple(one_line(with_stand_ins(path)) for path in service.log_paths),
        "extra_logs": tuple(one_line(with_stand_ins(path)) for path in service.extra_logs),
        "container": container and evolve(container, ids=(), image=one_line(container.image)),
        "aliases": tuple(map(shown_name, service.aliases)),
        "groups": tuple(map(shown_name, service.groups)),
        "lifetime": service.lifetime and f"{crc32(service.lifetime.encode(errors='replace')):x}",
        "history": history and RestartHistory(restarts=restarts, uncounted=history.uncounted),
    }


@cache
def _defaults(kind: type) -> dict[str, object]:
    return {name: fields_dict(kind)[name].default for name in _cleaning(kind)}


def _cleaning(kind: type) -> dict[str, str]:
    return {name: method or "text" for name, _, method in (one.partition(":") for one in FIELDS[kind].split())}


def read(kind: type[T], data: object, cleaner: Cleaner) -> T:
    """The `kind` that a host's `data` stands for, as a value of that host. Raises LoadError."""
    value: T = _reader(cast(Any, kind), "text")(data, cleaner)
    return value


@cache
def _reader(kind: Any, method: str) -> _Reader:
    origin, parts = get_origin(kind), get_args(kind)
    if kind in FIELDS:
        return partial(_service if kind is Service else _value, kind)
    if kind is str:
        return lambda data, cleaner: getattr(cleaner, method)(load(str, data))
    if origin in (Union, UnionType):
        read = _reader(next(part for part in parts if part is not NoneType), method)
        return lambda data, cleaner: None if data is None else read(data, cleaner)
    if origin in (tuple, Sequence):
        return partial(_items, _reader(parts[0], method))
    if origin is frozenset:
        return lambda data, cleaner: frozenset(_items(_reader(parts[0], method), data, cleaner))
    if origin is Mapping:
        return partial(_mapping, tuple(map(_reader, parts, method.split(":"))))
    if origin is Literal or kind is bool:
        return lambda data, _: load(kind, data)
    return partial(_number, kind)


@cache
def _field_readers(kind: type) -> dict[str, _Reader]:
    annotations = get_type_hints(kind, localns={"PriorChange": PriorChange, "HostCount": object})
    return {name: _reader(annotations[name], method) for name, method in _cleaning(kind).items()}


def _value(kind: Any, data: Any, cleaner: Cleaner) -> Any:
    if not isinstance(data, dict):
        raise LoadError("must be a table")
    values = {"host": cleaner.host} if kind in (Service, SupervisorId) else {}
    for name, read in _field_readers(kind).items():
        if name == "naming":
            values[name] = read(data, cleaner)
        elif name in data:
            try:
                values[name] = read(data[name], cleaner)
            except LoadError as error:
                raise error.under(name) from None
        elif _defaults(kind)[name] is NOTHING:
            raise LoadError("is missing", name)
    return kind(**values)


def _service(kind: type, data: Any, cleaner: Cleaner) -> Service:
    """Health is worked out from the fields. A newer host may know more of them, so its verdict stands if worse."""
    service: Service = _value(kind, data, cleaner)
    said, verdict = data.get("health"), service.verdict or Verdict()
    if any(one.instances for one in service.instances):
        raise LoadError("must not have instances of their own", "instances")
    if data.get("settling") is True:
        service = evolve(service, doubts=(), gaps=tuple(Gap(why=why, fault=False) for why in service.doubts))
    if said in ("failing", "down") and not service.problem:
        return evolve(service, verdict=evolve(verdict, failing=True))
    if said not in ("ok", "idle") and service.health in ("ok", "idle"):
        return evolve(service, doubts=("Its host does not call it well, for a reason that this release cannot read.",))
    return service


def _items(read: _Reader, data: Any, cleaner: Cleaner) -> tuple[Any, ...]:
    if not isinstance(data, list) or len(data) > _MOST_ITEMS:
        raise LoadError(f"must be a list of at most {_MOST_ITEMS:,} items")
    items = []
    try:
        for item in data:
            items.append(read(item, cleaner))
    except LoadError as error:
        raise error.under(len(items) + 1) from None
    return tuple(items)


def _mapping(readers: Sequence[_Reader], data: Any, cleaner: Cleaner) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise LoadError("must be a table")
    keys, values = _items(readers[0], list(data), cleaner), _items(readers[1], list(data.values()), cleaner)
    return dict(zip(keys, values, strict=True))


def _number(kind: type, data: Any, _: Cleaner) -> object:
    number: float = load(kind, data)
    if not (abs(number) <= 1 << 64 if kind is int else _EARLIEST <= number <= _LATEST):
        raise LoadError("is out of range")
    return number
