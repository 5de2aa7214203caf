"""From the properties that `systemctl show` prints to services."""

import re
from collections.abc import Collection, Iterable, Mapping

from attrs import frozen

from ...domain.commands import argument
from ...domain.logs.systemd_dialect import RESULTS, advice_words, exit_reason
from ...domain.redaction import shown_name
from ...domain.services.exits import Exit, signal_name
from ...domain.services.identity import Scope
from ...domain.services.observation import Action, ProcessScope, Program, State
from ...domain.services.restarts import HOUR
from ...domain.services.service import Service
from .times import wall_clock

Unit = Mapping[str, str]

BROKEN = ("bad-setting", "error")
STOP_REQUESTED = "StopRequested"
"""No property of systemd's: it is added to a failed unit whose failure came of a stop that somebody asked for."""
_CLEAN_SIGNALS, _SIGTERM_CODE = ("SIGHUP", "SIGINT", "SIGTERM", "SIGPIPE"), 143
# An argument can hold line breaks, which are printed as they are.
_COMMAND = re.compile(r"(?m)^(Exec\w+=\{ path=\S*) (?!\}$)(?:(?s:.*?) ; ignore_errors=)?.*$")
_ENVIRONMENT = re.compile(r"(?m)^Environment=.*\n?")
_NOT_SET = 2**63
# A task at boot takes seconds, and Type=idle can hold it back for five more. What runs for longer is a daemon.
_TASK_SECONDS = 30


@frozen
class Moment:
    """One instant on both clocks."""

    epoch: float
    monotonic: float

    def since(self, unit: Unit, stamp: str) -> float | None:
        """The seconds that the machine has been awake since one of the unit's timestamps."""
        micros = number(unit, f"{stamp}TimestampMonotonic")
        return max(self.monotonic - micros / 1e6, 0) if micros else None

    def of(self, unit: Unit, stamp: str) -> float | None:
        """What the wall clock, by which logs are dated, read at one of the unit's timestamps.

        The monotonic stamp is the more exact, but is off by any suspend or step of the clock since.
        """
        elapsed = self.since(unit, stamp)
        if elapsed is None:
            return None
        at = self.epoch - elapsed
        wall = wall_clock(unit.get(f"{stamp}Timestamp", "")) or at
        return at if abs(at - wall) < 2 else wall


def parse_listing(text: str) -> dict[str, Unit]:
    """The lines of `systemctl list-units`, each as a unit of four properties."""
    rows = (line.lstrip("●* ").split(None, 4)[:4] for line in text.split("\n"))
    columns = ("Id", "LoadState", "ActiveState", "SubState")
    return {row[0]: dict(zip(columns, row, strict=True)) for row in rows if len(row) == len(columns)}


def parse_units(text: str) -> list[Unit]:
    units: list[Unit] = []
    # A line break in an argument must not end a unit's block, or pass for a property.
    for block in _COMMAND.sub(lambda command: command[0].replace("\n", "\r"), text).split("\n\n"):
        unit: dict[str, str] = {}
        for line in block.split("\n"):
            key, _, value = line.partition("=")
            unit[key] = f"{unit[key]} {value}" if key in unit else value  # A list prints a line for each item.
        if unit.get("Id"):
            units.append(unit)
    return units


def scrub(text: str) -> str:
    """What is recorded of a unit's properties: no variables, and of each command only its program."""
    return _ENVIRONMENT.sub("", _COMMAND.sub(r"\1 }", text))


def number(unit: Unit, key: str) -> int | None:
    value = unit.get(key, "")
    return int(value) if value.isdecimal() and int(value) < _NOT_SET else None


def linked(unit: Unit, links: Iterable[str]) -> set[str]:
    """The units named by these properties. A name with a backslash is printed in quotes, with it doubled."""
    return {word.strip('"').replace("\\\\", "\\") for link in links for word in unit.get(link, "").split()}


def programs(unit: Unit, *commands: str) -> list[str]:
    """The paths of the programs that these `Exec...` properties run."""
    return [path for command in commands for path in re.findall(r"\{ path=(\S+)", unit.get(command, ""))]


def environment_files(unit: Unit) -> list[tuple[str, bool]]:
    """Each one's path, and whether it is optional."""
    found = re.findall(r"(/.*?) \(ignore_errors=(\w+)\)", unit.get("EnvironmentFiles", ""))
    return [(path, ignored == "yes") for path, ignored in found]


def exists(unit: Unit) -> bool:
    """systemd also lists names that other units merely mention."""
    return unit.get("LoadState") != "not-found" or unit.get("ActiveState") != "inactive"


def was_shown(unit: Unit) -> bool:
    """Whether more is known of it than its line in a listing."""
    return "Names" in unit


def has_details(unit: Unit) -> bool:
    return "AssertResult" in unit


def is_enabled(unit: Unit) -> bool:
    return unit.get("UnitFileState") in ("enabled", "enabled-runtime")


def is_frozen(unit: Unit) -> bool:
    return unit.get("FreezerState", "").startswith("frozen")


def was_skipped(unit: Unit) -> bool:
    """Whether a condition in its file kept it from starting."""
    unmet = unit.get("ConditionResult") == "no" and bool(number(unit, "ConditionTimestampMonotonic"))
    return unmet or unit.get("Result") == "exec-condition"


def is_outdated(unit: Unit) -> bool:
    """Whether its files have changed since systemd read them."""
    return unit.get("NeedDaemonReload") == "yes"


def load_error(unit: Unit) -> str:
    """systemd's words on why it could not load the unit."""
    return unit.get("LoadError", "").partition(" ")[2].strip('"')


def state_of(unit: Unit) -> State:
    active, sub = unit.get("ActiveState"), unit.get("SubState", "")
    if active == "failed" or (active == "inactive" and unit.get("LoadState") in BROKEN):
        return "errored"
    if "auto-restart" in sub:
        return "restarting"
    if active == "deactivating" and unit.get("Result", "success") != "success" and not number(unit, "MainPID"):
        return "errored"
    states: dict[str | None, State] = {
        "active": "running",
        "reloading": "running",
        "refreshing": "running",
        "activating": "starting",
        "deactivating": "running",  # Its processes are still there.
        "inactive": "stopped",
    }
    return states.get(active, "unknown")


def restarted_lately(unit: Unit, moment: Moment) -> bool:
    """Whether the journal can hold restarts that count. A deliberate stop or start zeroes the counter."""
    state = state_of(unit)
    recent = (moment.since(unit, "ExecMainStart" if state == "running" else "StateChange") or 0) <= HOUR
    return was_shown(unit) and number(unit, "NRestarts") != 0 and state != "stopped" and recent


def build_service(unit: Unit, scope: Scope, moment: Moment, active: Collection[str], manager_user: str) -> Service:
    """The service, as far as it can be told without the journal. `active` holds the names of active units."""
    state = state_of(unit)
    up = state in ("running", "starting")
    uptime = moment.since(unit, "ExecMainStart" if number(unit, "MainPID") else "InactiveExit")
    is_a_job = unit.get("Type") in ("oneshot", "dbus") or bool(unit.get("TriggeredBy"))
    finishes = is_a_job or _has_finished(unit)
    return Service(
        name=unit["Id"],
        supervisor="systemd",
        scope=scope,
        state=state,
        restarts=number(unit, "NRestarts"),
        pid=number(unit, "MainPID") or None,
        memory_bytes=(number(unit, "MemoryCurrent") or None) if up else None,
        uptime_seconds=uptime if up else None,
        last_exit=_exit(unit, state, moment),
        meant_to_run=not finishes and _wanted(unit, active),
        finishes=finishes,
        seems_done=finishes and not is_a_job,
        log_command=f"journalctl {'--user-unit' if scope == 'user' else '-u'} {argument(shown_name(unit['Id']))} -e",
        transient=unit.get("Transient") == "yes",
        aliases=tuple(sorted(linked(unit, ["Names"]) - {unit["Id"]})),
        actions=_actions(unit),
        program=Program(
            path=next(iter(programs(unit, "ExecStart")), None),
            script=_script(unit),
            directory=unit.get("WorkingDirectory", "").lstrip("!-") or ("/" if scope == "system" else None),
            user=unit.get("User") or manager_user,
            environment_files=tuple(path for path, optional in environment_files(unit) if not optional),
        ),
        processes=_processes(unit) if up else None,
        advice_words=advice_words(scope),
        handle=unit,
    )


def _processes(unit: Unit) -> ProcessScope:
    group, run = unit.get("ControlGroup") or None, unit.get("InvocationID", "")
    return ProcessScope(root=number(unit, "MainPID") or None, group=group, run=run)


def _wanted(unit: Unit, active: Collection[str]) -> bool:
    """Whether it is a wanted part of an active unit, or is enabled for a target that is reached, as sleep is not."""
    wanters = linked(unit, ["WantedBy"])
    targets = [name for name in wanters if name.endswith(".target")]
    is_reached = any(target in active for target in targets)
    # A generator, such as Quadlet's or the one for SysV scripts, enables its units by having a target want them.
    due = is_reached if unit.get("UnitFileState") == "generated" else is_enabled(unit) and (is_reached or not targets)
    a_part = any(name in active and name.endswith(".service") for name in wanters & linked(unit, ["PartOf"]))
    return (due or a_part) and not was_skipped(unit)


def _script(unit: Unit) -> str | None:
    """The file that its interpreter runs. No other argument is kept, since any may be a secret."""
    found = re.match(
        r"\{ path=\S+ ; argv\[\]=\S+ (?:-\w{1,3} )*([\w./-]+\.(?:py|[cm]?[jt]s|sh|rb|php|pl|jar)) ",
        unit.get("ExecStart", ""),
    )
    return found[1] if found else None


def _has_finished(unit: Unit) -> bool:
    """Whether it is a task that soon exited with 0, and not on request. A daemon would have `Restart=`, or run on."""
    ending = tuple(unit.get(key) for key in ("ActiveState", "Result", "ExecMainCode", "ExecMainStatus", "Restart"))
    if ending != ("inactive", "success", "1", "0", "no") or unit.get("Type") not in ("simple", "exec", "idle"):
        return False
    began, ended = (number(unit, f"ExecMain{stamp}TimestampMonotonic") or 0 for stamp in ("Start", "Exit"))
    return not was_stopping_at_its_exit(unit) and ended - began < _TASK_SECONDS * 1e6


def was_stopping_at_its_exit(unit: Unit) -> bool:
    """A program that ends by itself exits first, and its unit then stops being active."""
    stamps = ("InactiveExit", "ExecMainStart", "ActiveExit", "ExecMainExit")
    *began, stopping, ended = (number(unit, f"{stamp}TimestampMonotonic") or 0 for stamp in stamps)
    return max(began) < stopping < ended


def may_begin_its_own_stop(unit: Unit) -> bool:
    """Whether it talks to systemd, or can give up a bus name. Only the journal then tells if a stop was asked for."""
    return unit.get("Type", "").startswith(("notify", "dbus"))


def _exit(unit: Unit, state: State, moment: Moment) -> Exit | None:
    if state == "errored" and unit.get("LoadState") in BROKEN:
        return Exit(reason="bad_definition", evidence=(load_error(unit),))
    result, how, status = unit.get("Result", ""), number(unit, "ExecMainCode"), number(unit, "ExecMainStatus") or 0
    if result == "resources" or (result == "exit-code" and not status):
        how = None  # The main process never ran; these are an earlier run's.
    if not how and result not in RESULTS:
        return None
    signal = signal_name(status) if how in (2, 3) else None
    code = status if how == 1 else None
    reason = None if result == "timeout" and _was_up(unit) else exit_reason(code, result)
    # A failing status on a unit that is not failed has been reset, or is allowed. But SIGTERM may be anybody's.
    is_excused = bool(status) and signal not in _CLEAN_SIGNALS and code != _SIGTERM_CODE
    was_asked = was_stopping_at_its_exit(unit) and not may_begin_its_own_stop(unit)
    if STOP_REQUESTED in unit or (state == "stopped" and (is_excused or was_asked)):
        reason = "stopped"
    return Exit(code=code, signal=signal, reason=reason, at=moment.of(unit, "ExecMainExit"))


def _was_up(unit: Unit) -> bool:
    """Whether its last run got past its start. What then runs out is its time to stop, or RuntimeMaxSec."""
    stamps = ("InactiveExit", "ExecMainStart", "ActiveExit")
    *began, stopping = (number(unit, f"{stamp}TimestampMonotonic") or 0 for stamp in stamps)
    return stopping > max(began)


def _actions(unit: Unit) -> tuple[Action, ...]:
    # A broken file that has been edited since may be whole by now. A repair reloads it, and then looks again.
    loadable = unit.get("LoadState") == "loaded" or (unit.get("LoadState") in BROKEN and is_outdated(unit))
    can_start = loadable and unit.get("RefuseManualStart") != "yes"
    can_stop = unit.get("RefuseManualStop") != "yes"
    allowed: dict[Action, bool] = {
        "restart": can_start and can_stop,
        "start": can_start,
        "stop": can_stop,
        "reload": unit.get("CanReload") == "yes" and unit.get("ActiveState") == "active",
        "reset-failed": True,
    }
    return tuple(action for action, possible in allowed.items() if possible)
