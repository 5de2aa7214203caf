"""From pm2's process list and its log to services."""

from collections import defaultdict
from collections.abc import Sequence
from math import floor

from attrs import evolve, frozen

from ...domain.restarts import HOUR, NO_RESTARTS, STABLE_SECONDS, RestartRate, rate_from_events
from ...domain.service import ACTIONS, Exit, Program, Service, State, cluster
from ..logfiles.dates import read_stamp, zone_offset
from ..logfiles.runs import Runs
from .events import Ending, History, parse_histories
from .processes import Process

_STATES: dict[str, State] = {
    "online": "running",
    "launching": "starting",
    "stopping": "stopped",
    "stopped": "stopped",
    "errored": "errored",
    "waiting restart": "restarting",
    "one-launch-status": "running",
}
_BRIEF_RUN = 5.0


@frozen(kw_only=True)
class Handle:
    """What is needed to read one process's log and to act on it."""

    process: Process
    runs: Runs
    crashes: int
    died_before_stop: Exit | None


@frozen
class _Calendar:
    """Dates the lines of pm2.log."""

    offset: float
    now: float
    first_line: str | None

    def date(self, line: str | None) -> float | None:
        stamp = read_stamp(line) if line else None
        if stamp is None:
            return None
        at = stamp[0] - (0 if stamp[1] else self.offset)
        return at - HOUR if HOUR / 60 < at - self.now < HOUR else at  # written before the clocks went back


def build_services(processes: Sequence[Process], log: Sequence[str], *, now: float, utc_offset: float) -> list[Service]:
    histories = parse_histories(log)
    first_line = next((line for line in log if read_stamp(line)), None)
    calendar = _Calendar(_daemon_offset(processes, histories, utc_offset), now, first_line)
    groups: defaultdict[str, list[Process]] = defaultdict(list)
    for process in processes:
        groups[process.name].append(process)
    services = []
    for name, group in groups.items():
        instances = [_service(process, histories.get(process.id, History()), calendar) for process in group]
        service = instances[0]
        if len(group) > 1:
            service = cluster(name, [evolve(i, name=f"{name}#{p.id}") for i, p in zip(instances, group, strict=True)])
        # Unrelated apps can share a name, and `all` would read as "everything" to whoever approves.
        alone = name != "all" and len({(process.namespace, process.script) for process in group}) == 1
        services.append(evolve(service, actions=ACTIONS if alone else ()))
    return services


def _daemon_offset(processes: Sequence[Process], histories: dict[int, History], fallback: float) -> float:
    """The daemon's time zone, found by comparing a start that it logged with the same start's epoch time."""
    for process in sorted(processes, key=lambda process: -(process.started or 0)):
        history = histories.get(process.id)
        stamp = read_stamp(history.last_start) if history and history.last_start else None
        if stamp and process.started and (offset := zone_offset(stamp[0], process.started)) is not None:
            return offset
    return fallback


def _service(process: Process, history: History, calendar: _Calendar) -> Service:
    ending = history.endings[-1] if history.endings else None
    last_exit = _exit(process, ending, calendar)
    state = _state(process, last_exit)
    if process.status == "stopped" and _between_runs(process, history, last_exit, calendar.now):
        state = "restarting"
    cut_short = _cut_short(history, calendar) if state == "stopped" else None
    up = state in ("running", "starting")
    deliberate = state == "stopped" and last_exit is not None and last_exit.reason == "stopped"
    return Service(
        name=process.name,
        supervisor="pm2",
        state=state,
        restarts=process.restarts,
        rate=NO_RESTARTS if deliberate else _rate(process, history, calendar),
        lifetime=str(process.created or ""),
        pid=process.pid if up else None,
        memory_bytes=process.memory if up else None,
        uptime_seconds=max(calendar.now - process.started, 0) if up and process.started else None,
        last_exit=last_exit,
        finishes=process.finishes,
        program=Program(
            path=process.script,
            interpreter=None if process.interpreter == "none" else process.interpreter,
            directory=process.directory,
            user=process.user,
        ),
        handle=Handle(
            process=process,
            runs=Runs(failed=calendar.date(cut_short.run_start) or 0.0, current=None)
            if cut_short
            else _runs(process, history, calendar, up),
            died_before_stop=_exit(process, cut_short, calendar) if cut_short else None,
            crashes=sum(not ending.requested for ending in history.endings),
        ),
    )


def _exit(process: Process, ending: Ending | None, calendar: _Calendar) -> Exit | None:
    if ending is None:
        # With autorestart on, pm2 leaves an app stopped only on request.
        stopped = process.status == "stopped" and process.autorestart
        return (
            None if process.exit_code is None else Exit(code=process.exit_code, reason="stopped" if stopped else None)
        )
    asked = ending.requested or (ending.code is not None and str(ending.code) in process.expected_codes)
    return Exit(
        code=ending.code,
        signal=ending.signal,
        reason="memory" if ending.memory else "exec" if ending.spawn_failed else "stopped" if asked else None,
        at=calendar.date(ending.line),
        evidence=tuple(words.removesuffix(" via signal [SIGINT]") for words in ending.words[:3]),
    )


def _state(process: Process, last_exit: Exit | None) -> State:
    state = _STATES.get(process.status, "unknown")
    if state == "running" and process.pid is None:
        return "errored"  # It could not be spawned.
    if state == "restarting" and process.pid is None:
        # With a restart delay, pm2 says "waiting restart" even when it never will.
        state = "errored" if process.created is None else "stopped"
    if state != "stopped":
        return state
    if last_exit is not None and last_exit.reason == "memory":
        return "restarting"
    return "errored" if last_exit is not None and last_exit.failed and process.status != "stopping" else "stopped"


def _between_runs(process: Process, history: History, last_exit: Exit | None, now: float) -> bool:
    """For an instant after an exit pm2 says "stopped", although it is about to restart the app."""
    if last_exit is None or last_exit.reason == "stopped" or not process.autorestart or not history.endings:
        return False
    return history.ended is None or (last_exit.at is not None and now - last_exit.at < 2)


def _cut_short(history: History, calendar: _Calendar) -> Ending | None:
    """The death that came just before a requested stop, with no deliberate start in between."""
    if len(history.endings) < 2:
        return None
    death, stop = history.endings[-2:]
    died, stopped = calendar.date(death.line), calendar.date(stop.line)
    if not stop.requested or death.requested or died is None or stopped is None:
        return None
    if not (death.code or death.signal or death.memory or history.restarts):
        return None
    same_run = death.run_start == stop.run_start
    return death if same_run or (history.restarts and stopped - died < STABLE_SECONDS) else None


def _rate(process: Process, history: History, calendar: _Calendar) -> RestartRate | None:
    now = calendar.now
    if process.restarts == 0 or (process.started is not None and now - process.started > HOUR):
        return NO_RESTARTS
    if calendar.date(history.last_start) is None:
        return None
    restarts = [at for line in history.restarts if (at := calendar.date(line)) is not None]
    since = calendar.date(history.lifetime_start or calendar.first_line)
    # Starting a dead app and resetting a counter log nothing, but set `created`. So does the memory limit.
    memory_restart = calendar.date(history.last_memory_restart)
    if process.created is not None and (memory_restart is None or process.created - memory_restart > 5):
        since = max(since or 0, floor(process.created))
        restarts = [at for at in restarts if at >= since]
        if restarts and restarts[0] <= process.created + 1 and calendar.date(history.lifetime_start) != since:
            del restarts[0]
    if process.restarts is not None:
        restarts = restarts[-process.restarts :]
    gave_up = history.ended.line if history.ended is not None and history.ended.gave_up else None
    return rate_from_events(restarts, since=since, now=now, gave_up_at=calendar.date(gave_up))


def _runs(process: Process, history: History, calendar: _Calendar, up: bool) -> Runs:
    last = history.endings[-1] if history.endings else None
    if last is None or last.requested:
        return Runs(failed=None if up else process.started, current=process.started if up else None)
    # The output of a run that dies at once is sometimes lost, so its identical forerunners speak for it.
    first = last
    for ending in reversed(history.endings[-4:-1]):
        start, end = calendar.date(ending.run_start), calendar.date(last.line)
        same = (ending.code, ending.signal, ending.requested) == (last.code, last.signal, False)
        if not (same and history.restarts and start and end and end - start < _BRIEF_RUN):
            break
        first = ending
    start = process.started if first is history.ended and not up else calendar.date(first.run_start)
    return Runs(failed=start or 0.0, current=process.started if up else None)
