"""What an action on one unit does to others, and what will undo a stop."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from ...domain.redaction import one_line
from ...domain.repair.values import Footprint
from ...domain.services.identity import Scope
from ...domain.services.observation import Action
from ...domain.services.service import Service
from ...ports import Host, HostError
from ..machine.processes import home_of
from . import definitions, timers
from .commands import Commands
from .conventions import key_of
from .properties import PROPERTIES
from .secrets import UnknownValuesError, variables_of
from .times import timespan
from .units import Unit, is_frozen, linked, number

_FOLLOWERS = ("RequiredBy", "RequisiteOf", "BoundBy", "ConsistsOf", "PropagatesStopTo")
_RIVALS = ("Conflicts", "ConflictedBy")
_STARTED_WITH = ("Requires", "Wants", "BindsTo")
_NEEDS = (*_STARTED_WITH, "Requisite", "Upholds")
_NEEDED_BY = ("RequiredBy", "WantedBy", "BoundBy", "RequisiteOf", "UpheldBy")
_REVIVERS = ("TriggeredBy", "UpheldBy")
_AFTERWARDS = ("OnSuccess", "OnFailure")
_WHEN = {
    "socket": "at its next connection",
    "timer": "when it next fires",
    "path": "when its path changes",
}
_LINKS = {*_FOLLOWERS, *_RIVALS, *_NEEDS, *_NEEDED_BY, *_AFTERWARDS, "PropagatesReloadTo"} - set(PROPERTIES.split(","))
_SETTINGS = "StopWhenUnneeded,Environment,TimeoutStopUSec,RemainAfterExit"
_TO_START = ("ExecCondition", "ExecStartPre", "ExecStart", "ExecStartPost")
_TO_STOP = ("ExecStop", "ExecStopPost")
_COMMANDS = ",".join(name for name in (*_TO_START, *_TO_STOP, "ExecReload") if name != "ExecStart")
_PROPERTIES = ",".join((PROPERTIES, _SETTINGS, _COMMANDS, *sorted(_LINKS)))
_PROCESSES = 1000


def read(commands: Commands, names: Iterable[str]) -> list[Unit]:
    return commands.show(sorted(names), _PROPERTIES, about="links")


def jobs_with(commands: Commands, unit: Unit, action: Action) -> list[tuple[Unit, Action]]:
    """The other units that the action stops, restarts, reloads or starts, each with which of those it is."""
    if action == "reload":
        return [(one, "reload") for one in _active(_spread(commands, [unit], ("PropagatesReloadTo",))[1:])]
    # What a restart takes down comes back with it. The rest stays down, and so may leave other units unneeded.
    bounced = _spread(commands, [unit], _FOLLOWERS) if action == "restart" else []
    stopped, starting = [unit] if action == "stop" else [], []
    if action in ("start", "restart"):
        # Starting a unit starts what it wants, and stops whatever conflicts with any of that.
        starting = _spread(commands, [unit], _STARTED_WITH, down_only=True)
        rivals = {name for one in starting for name in linked(one, _RIVALS)} - {"shutdown.target", "umount.target"}
        stopped += _active(read(commands, rivals))
    stopped = _spread(commands, stopped, _FOLLOWERS)
    while unneeded := _unneeded(commands, stopped):
        stopped = _spread(commands, [*stopped, *unneeded], _FOLLOWERS)
    # Whether a stop or a start will count as a success is not known beforehand.
    handlers = {name for one in (unit, *bounced, *stopped) for name in linked(one, _AFTERWARDS)}
    starting += _spread(commands, read(commands, handlers), _STARTED_WITH, down_only=True) if handlers else ()
    kinds: dict[Action, list[Unit]] = {"start": starting, "restart": _active(bounced), "stop": _active(stopped)}
    jobs = {one["Id"]: (one, job) for job, own in kinds.items() for one in own}
    return [job for name, job in jobs.items() if name != unit["Id"]]


def _unneeded(commands: Commands, stopped: Sequence[Unit]) -> list[Unit]:
    """The units with `StopWhenUnneeded=` that nothing but the `stopped` ones keeps going."""
    gone = {unit["Id"] for unit in stopped}
    needs = {name for unit in stopped for name in linked(unit, _NEEDS) if not name.endswith(".slice")} - gone
    return [
        unit
        for unit in _active(read(commands, needs))
        if unit.get("StopWhenUnneeded") == "yes" and not _active(read(commands, linked(unit, _NEEDED_BY) - gone))
    ]


def _spread(commands: Commands, start: Sequence[Unit], links: Sequence[str], *, down_only: bool = False) -> list[Unit]:
    """`start` and all that these links lead to, on through targets, sockets and units that are themselves down."""
    found, layer = list(start), list(start)
    seen = {unit["Id"] for unit in start}
    while names := {other for unit in layer for other in linked(unit, links)} - seen:
        seen |= names
        layer = [unit for unit in read(commands, names) if not (down_only and _is_active(unit))]
        found += layer
    return found


def _is_active(unit: Unit) -> bool:
    return unit.get("ActiveState") not in ("inactive", "failed")


def _active(units: Iterable[Unit]) -> list[Unit]:
    return list(filter(_is_active, units))


def notes(commands: Commands, unit: Unit, action: Action, stopped: Sequence[Unit], *, reloads: bool) -> list[str]:
    """Sentences for the plan. `stopped` holds the units that go down with this one."""
    found = _notes_on_returning(commands, unit, stopped) if action == "stop" else []
    if action == "stop" and (fault := definitions.fault(unit)):
        found.append(f"{fault} Until that is mended, it cannot be started again.")
    if reloads:
        found.append(
            "Its unit file has changed, so systemd's definitions will be reloaded first (daemon-reload), those of "
            "other edited units too."
        )
        if action == "reload":
            found.append("A reload keeps the running process and its old command line; only a restart replaces them.")
    if action in ("stop", "restart") and is_frozen(unit):
        found.append("It is frozen, and will be thawed first.")
    if action in ("stop", "restart") and unit.get("ActiveState") == "deactivating":
        limit = one_line(unit.get("TimeoutStopUSec", ""))
        found.append(f"It is already being stopped. systemd kills it when its time to stop ({limit}) has run out.")
    if action in ("stop", "restart") and re.fullmatch(r"user@\d+\.service", unit["Id"]):
        found.append("It is a user's service manager: every unit of that user stops with it.")
    return found


def stop_seconds(unit: Unit, action: Action) -> float:
    """How long systemd may wait for the unit to stop: once for its `ExecStop=`, and once more after the signal.

    It is 0 if the action stops nothing, or systemd would wait for ever.
    """
    if action not in ("stop", "restart") or not _is_active(unit):
        return 0
    return (timespan(unit.get("TimeoutStopUSec", "")) or 0) * (2 if unit.get("ExecStop") else 1)


def notes_on_timers(service: Service, action: Action) -> list[str]:
    """A timer's name means its job, so a plan says which of the two it acts on."""
    systemctl = service.advice_words["systemctl"]
    if action in ("start", "restart") and (stopped := timers.to_start(service)):
        return [f"{name} is not running. It will be started, and the job is also run once now." for name in stopped]
    named = [alias for alias in service.aliases if alias.endswith(".timer")]
    return [f"This acts on the job, and not on {name}. For the timer, use `{systemctl}`." for name in named]


def _notes_on_returning(commands: Commands, unit: Unit, stopped: Sequence[Unit]) -> list[str]:
    found = []
    for other in _active(read(commands, linked(unit, _REVIVERS) - {one["Id"] for one in stopped})):
        name = one_line(other["Id"])
        when = _WHEN.get(name.rpartition(".")[2], "at once")
        found.append(f"{name} is active and will start it again {when}, unless that is stopped too.")
    if unit.get("Type") == "dbus" and unit.get("BusName"):
        found.append(f"A call to {one_line(unit['BusName'])} on the bus may start it again.")
    return found


def footprint(host: Host, scope: Scope, unit: Unit, action: Action) -> Footprint:
    """What the action on this one unit ends and runs."""
    stops = action in ("stop", "restart") and _is_active(unit)
    starts = action == "restart" or (action == "start" and unit.get("ActiveState") != "active")
    # A task is stopped as soon as it has run.
    ends = stops or (starts and unit.get("Type") == "oneshot" and unit.get("RemainAfterExit") != "yes")
    settings = (*_TO_STOP * ends, *_TO_START * starts, *("ExecReload",) * (action == "reload"))
    variables = {}
    with suppress(UnknownValuesError):
        variables = dict(variables_of(host, unit))
    home = host.caller().home if scope == "user" else home_of(host, unit.get("User") or "root")
    directory = unit.get("WorkingDirectory", "").lstrip("!-") or ("/" if scope == "system" else "~")
    return Footprint(
        key=key_of(unit["Id"], scope),
        pids=_processes(host, unit) if stops else frozenset(),
        ends_processes=stops,
        commands=tuple(line for name in settings for line in _lines(unit.get(name, ""), variables)),
        variables=variables,
        home=home,
        directory=home if directory == "~" else directory,
    )


def _lines(setting: str, variables: Mapping[str, str]) -> Iterator[str]:
    """Each command, with the variables that systemd itself puts in. Those in a shell's own line are the shell's."""
    for path, argv in re.findall(r"\{ path=(.*?) ; argv\[\]=(.*?) ; ignore_errors=", setting):
        arguments = argv.removeprefix(path) if argv.startswith(path) else f" {argv.partition(' ')[2]}"
        known = r"\$(\$)|\$\{(\w+)\}" + r"|(?<= )\$(\w+)(?= |$)" * (not re.search(r" -\w*c ", arguments))
        line = re.sub(known, lambda one: one[1] or variables.get(one[one.lastindex or 0], one[0]), arguments)
        yield path + line.replace("\r", "\n")


def _processes(host: Host, unit: Unit) -> frozenset[int]:
    pids = {number(unit, "MainPID") or 0}
    for hierarchy in ("/sys/fs/cgroup", "/sys/fs/cgroup/systemd") if unit.get("ControlGroup") else ():
        with suppress(HostError, ValueError):
            listed = host.tail(f"{hierarchy}{unit['ControlGroup']}/cgroup.procs", limit=1 << 16).text.split()
            pids.update(map(int, listed[:_PROCESSES]))
    return frozenset(pids - {0})
