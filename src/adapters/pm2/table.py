"""From pm2's process list and its log to services."""

from collections import defaultdict
from collections.abc import Sequence

from attrs import evolve, field, frozen

from ...domain.services.exits import Exit
from ...domain.services.observation import ACTIONS, ProcessScope, Program, State
from ...domain.services.restarts import HOUR, STABLE_SECONDS, RestartHistory, rate_from_history
from ...domain.services.service import Service, cluster
from ..logfiles.runs import Runs
from .calendar import date_lines
from .events import Ending, Line, Stories, Story, Unopened, own_lines
from .history import SLACK, Coverage, is_being_replaced, lifetime_of, restart_history
from .launching import unopened_log
from .processes import Process
from .watching import WatchLoop, watch_loop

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
    endings: Sequence[Ending] = field(repr=False)
    died_before_stop: Exit | None
    daemon: Sequence[Process] = field(repr=False)
    """All the processes of its daemon, which share pm2.log."""
    suspected_loop: WatchLoop | None
    """Restarts that look like a loop on its own writes, and are one if they go on."""


def build_services(
    processes: Sequence[Process], log: Sequence[str], *, now: float, utc_offset: float, rotated: Sequence[str] = ()
) -> list[Service]:
    """`log` holds the lines of pm2.log, and `rotated` those that were rotated out of it."""
    live = list(own_lines(log))
    lines = [*own_lines(rotated, rotated=True), *live]
    told = Stories(lines)
    stories = {process.id: told.take(process.id, process.name) for process in processes}
    doubtful = date_lines(lines, _starts(processes, stories), now=now, local_offset=utc_offset)
    coverage = Coverage(first_line=live[0].at if live else None, doubtful_until=doubtful)
    groups: defaultdict[str, list[Process]] = defaultdict(list)
    for process in processes:
        groups[process.name].append(process)
    services = []
    for name, group in groups.items():
        instances = []
        for process in group:
            story = _if_current(stories[process.id], process)
            unopened = None if process.status == "online" else told.unopened(story, process.log_targets)
            instances.append(_service(process, story, coverage, now, unopened=unopened, daemon=processes))
        service = instances[0]
        if len(group) > 1:
            service = cluster(name, [evolve(i, name=f"{name}#{p.id}") for i, p in zip(instances, group, strict=True)])
        # Unrelated apps can share a name, and `all` would read as "everything" to whoever approves.
        alone = name != "all" and len({(process.namespace, process.script) for process in group}) == 1
        services.append(evolve(service, actions=ACTIONS if alone else ()))
    return services


def _starts(processes: Sequence[Process], stories: dict[int, Story]) -> list[tuple[Line, float]]:
    """The logged starts, each with the epoch time that it should stand for. The latest are the surest."""
    latest_first = sorted(processes, key=lambda process: -(process.started or 0))
    pairs = [(stories[process.id].last_start, process.started) for process in latest_first]
    pairs += [(stories[process.id].lifetime_start, process.created) for process in latest_first]
    return [(line, moment) for line, moment in pairs if line and moment]


def _if_current(story: Story, process: Process) -> Story:
    """A story that stops before the present run began is an earlier daemon's, or has lost its end."""
    resumed = story.resumed.at if story.resumed else None
    if (
        resumed is not None
        and process.created is not None
        and process.created > max(resumed - 1, story.inherited_until)
    ):
        story.disinherit()
    last = story.ended.line if story.ended else story.last_start
    outdated = last is not None and last.at is not None and last.at < (process.started or 0) - SLACK
    return Story() if outdated else story


def _service(
    process: Process,
    story: Story,
    coverage: Coverage,
    now: float,
    *,
    unopened: Unopened | None,
    daemon: Sequence[Process],
) -> Service:
    ending = story.endings[-1] if story.endings else None
    last_exit = _exit(process, ending)
    state = _state(process, last_exit)
    if process.status == "stopped" and _between_runs(process, story, last_exit, now):
        state = "restarting"
    if state == "stopped" and is_being_replaced(process, now):
        state, last_exit = "starting", None
    symptoms = []
    if unopened is not None:  # pm2 leaves it as it was, which is mostly "stopped".
        state, last_exit = "errored", Exit(reason="exec", at=unopened.line.at, evidence=(unopened.line.words,))
        symptoms.append(unopened_log(unopened))
    loop = watch_loop(process, story.changes, now) if state in ("running", "starting") else None
    if loop is not None and loop.sure:
        symptoms.append(loop.fact)
    cut_short = _cut_short(story) if state == "stopped" else None
    up = state in ("running", "starting")
    deliberate = state == "stopped" and last_exit is not None and last_exit.reason == "stopped"
    history = RestartHistory(whole_since=now - HOUR) if deliberate else restart_history(process, story, coverage, now)
    # The process list gives exit code 0 alike for an app that finished, was stopped or was killed by a signal.
    exit_lost = state == "stopped" and ending is None and not deliberate and process.exit_code == 0
    return Service(
        name=process.name,
        supervisor="pm2",
        state=state,
        groups=(process.namespace,) if process.namespace and process.namespace != "default" else (),
        restarts=process.restarts,
        rate=rate_from_history(history, now),
        history=history,
        lifetime=lifetime_of(process, story),
        pid=process.pid if up else None,
        memory_bytes=process.memory if up else None,
        uptime_seconds=max(now - process.started, 0) if up and process.started else None,
        last_exit=None if exit_lost else last_exit,
        exit_lost=exit_lost,
        finishes=process.finishes,
        seems_done=state == "stopped" and not (process.finishes or deliberate or exit_lost) and last_exit is not None,
        program=Program(
            path=process.script,
            interpreter=None if process.interpreter == "none" else process.interpreter,
            directory=process.directory,
            user=process.user,
        ),
        processes=ProcessScope(root=process.pid, run=str(process.started)) if up and process.pid else None,
        log_paths=tuple(process.logs.values()),
        symptoms=tuple(symptoms),
        handle=Handle(
            process=process,
            runs=Runs(failed=_run_start(cut_short) or 0.0, current=None) if cut_short else _runs(process, story, up),
            died_before_stop=_exit(process, cut_short) if cut_short else None,
            crashes=sum(not ending.requested for ending in story.endings),
            endings=story.endings,
            daemon=daemon,
            suspected_loop=None if loop is None or loop.sure else loop,
        ),
    )


def _exit(process: Process, ending: Ending | None) -> Exit | None:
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
        at=ending.line.at,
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


def _between_runs(process: Process, story: Story, last_exit: Exit | None, now: float) -> bool:
    """For an instant after an exit pm2 says "stopped", although it is about to restart the app."""
    if last_exit is None or last_exit.reason == "stopped" or not process.autorestart or not story.endings:
        return False
    return story.ended is None or (last_exit.at is not None and now - last_exit.at < 2)


def _cut_short(story: Story) -> Ending | None:
    """The death that came just before a requested stop, with no deliberate start in between."""
    if len(story.endings) < 2:
        return None
    death, stop = story.endings[-2:]
    died, stopped = death.line.at, stop.line.at
    if not stop.requested or death.requested or died is None or stopped is None:
        return None
    if not (death.code or death.signal or death.memory or story.restarts):
        return None
    same_run = death.run_start is stop.run_start
    return death if same_run or (story.restarts and stopped - died < STABLE_SECONDS) else None


def _runs(process: Process, story: Story, up: bool) -> Runs:
    last = story.endings[-1] if story.endings else None
    if last is None or last.requested:
        return Runs(failed=None if up else process.started, current=process.started if up else None)
    # The output of a run that dies at once is sometimes lost, so its identical forerunners speak for it.
    first = last
    for ending in reversed(story.endings[-4:-1]):
        start, end = _run_start(ending), last.line.at
        same = (ending.code, ending.signal, ending.requested) == (last.code, last.signal, False)
        if not (same and story.restarts and start and end and end - start < _BRIEF_RUN):
            break
        first = ending
    start = process.started if first is story.ended and not up else _run_start(first)
    return Runs(failed=start or 0.0, current=process.started if up else None)


def _run_start(ending: Ending) -> float | None:
    return ending.run_start.at if ending.run_start else None
