"""A process's restart history: from its runs as far as `pm2.log` goes, and from the process list beyond that.

The log may have been flushed, rotated or crowded out, and `pm2-runtime` writes none. The process list still
says when the lifetime and the present run began, and whether pm2 gave up.
"""

from collections.abc import Sequence
from math import floor, inf

from ....domain.services.exits import Exit
from ....domain.services.restarts import HOUR, RestartHistory, is_crash_loop, rate_from_events
from ....domain.services.runs import Run, with_lost_runs
from ..client import Pm2Process
from ..runs import SLACK, DaemonRecord, lines_behind

_STOP_SECONDS = 2.0
"""pm2 gives a stop 1.6 s by default."""
_AT_ONCE = 0.03
_ASKED_TO_STOP = (None, 0, 130, 143)
_MEMORY_RESTART_SECONDS = 5.0
"""From the line that announces a restart at the memory limit to the new run."""
_GIVES_UP_AFTER = 16
"""pm2's default for `max_restarts`."""


def restart_history(process: Pm2Process, record: DaemonRecord, now: float) -> RestartHistory:
    runs, started = record.listed[process.id], process.started or now
    if now - started > HOUR or not (process.autorestart or process.memory_limit or _at_the_memory_limit(runs)):
        return RestartHistory(whole_since=now - HOUR)
    if not runs or (runs[-1].began or 0) < started - SLACK:
        return _unlogged(process, started)
    return _logged(process, runs, record, now)


def _logged(process: Pm2Process, runs: Sequence[Run], record: DaemonRecord, now: float) -> RestartHistory:
    """A lifetime goes on under a new daemon, but the counter begins again."""
    resumed = max((n for n, run in enumerate(runs) if lines_behind(run).resumed), default=0)
    first = max((n for n, run in enumerate(runs) if not (run.automatic or lines_behind(run).resumed)), default=0)
    inherited, own = _restarts(runs[first:resumed]), _restarts(runs[max(first, resumed) :])
    logged = [*inherited, *own[::-1][: process.restarts][::-1]]
    # A start after a flushed exit, or by a new daemon, only looks deliberate.
    start = lines_behind(runs[first]).start
    if start and (start.at or 0) >= (process.created or inf) + _STOP_SECONDS + process.patience + 1:
        start = None
    began, restarts = _since_created(process, runs, start.at if start else None, logged)

    # The first line's second may have held others before it.
    whole_since = None if record.live_since is None else record.live_since + 1
    counter, starts = process.restarts or 0, sum(run.began is not None for run in runs[resumed:])
    holds_the_start = start is not None and (not start.rotated or starts > counter)
    holds_every_restart = not lines_behind(runs[resumed]).resumed and len(own) >= counter > 0
    if began is not None and (holds_the_start or holds_every_restart):
        whole_since = min(began, whole_since or now)
    if doubtful := record.doubtful_until:
        at_worst = rate_from_events((at + HOUR * (at < doubtful) for at in logged), since=began, now=now)
        whole_since = max(doubtful, whole_since or now) if is_crash_loop(at_worst, None) else whole_since
    gave_up_at = None if lines_behind(runs[-1]).late_stop else runs[-1].gave_up_at
    return RestartHistory(restarts=tuple(restarts), began=began, whole_since=whole_since, gave_up_at=gave_up_at)


def _restarts(runs: Sequence[Run]) -> list[float]:
    return [run.began for run in runs if run.automatic and run.began is not None]


def _since_created(
    process: Pm2Process, runs: Sequence[Run], began: float | None, restarts: list[float]
) -> tuple[float | None, list[float]]:
    """Starting a dead app and resetting a counter log nothing, but set `created`. So does the memory limit."""
    created, at_the_limit = process.created, _at_the_memory_limit(runs)
    if created is None or (at_the_limit and created - (at_the_limit.ended or 0) <= _MEMORY_RESTART_SECONDS):
        return began, restarts
    start_is_logged = began is not None and began >= floor(created)
    began = max(began or 0, floor(created))
    restarts = [at for at in restarts if at >= began]
    return began, restarts[1:] if restarts and restarts[0] <= created + 1 and not start_is_logged else restarts


def _at_the_memory_limit(runs: Sequence[Run]) -> Run | None:
    """The latest run that pm2 ended for its memory."""
    return next((run for run in reversed(runs) if run.exit and run.exit.reason == "memory"), None)


def _unlogged(process: Pm2Process, started: float) -> RestartHistory:
    """What the process list alone tells."""
    created, counter = process.created, process.restarts
    if created is None:
        restarts = min(counter or 0, (process.max_restarts or _GIVES_UP_AFTER) - 1)
        return RestartHistory(restarts=(started,) * restarts, gave_up_at=started)
    # A restart at the memory limit looks like a deliberate one, unless no restart has been counted at all.
    began = None if process.memory_limit and counter else created
    # `created` is set when a restart is asked for, and the old run then has to stop.
    obeyed = process.exit_code in _ASKED_TO_STOP and process.quick_deaths < 2
    replaced = counter and obeyed and started - created < _STOP_SECONDS
    if replaced or started - created < _AT_ONCE:
        return RestartHistory(began=began, whole_since=created)
    if not counter:
        # A new daemon has started it. The restarts that are remembered from the old one are dated to the second.
        return RestartHistory(began=began and floor(began), whole_since=started)
    whole_since = floor(created) if counter == 1 else started
    return RestartHistory(restarts=(started,), began=began and floor(began), whole_since=whole_since)


def is_being_replaced(process: Pm2Process, now: float) -> bool:
    """Whether it is stopped only as the first half of a restart, for which pm2 sets `created` beforehand."""
    created, started = process.created or 0, process.started or 0
    halfway = process.status == "stopping" or (process.status == "stopped" and bool(process.restarts))
    return halfway and created > started and now - created < _STOP_SECONDS + process.patience


def lifetime_of(process: Pm2Process, logged_exit: Exit | None) -> str:
    """What changes with each deliberate start. It is empty where the memory limit may be what changed it."""
    over_the_limit = (process.memory or 0) > (process.memory_limit or inf)
    by_the_limit = logged_exit.reason == "memory" if logged_exit else over_the_limit
    return "" if by_the_limit else str(process.created or "")


def ended_runs(process: Pm2Process, runs: Sequence[Run], history: RestartHistory | None) -> list[Run]:
    """The runs that are over, after a stand-in for those that the counter knows of and the log has lost."""
    ended, began = [run for run in runs if run.ended], history.began if history else None
    if not ended or (began is not None and began >= (ended[0].began or ended[0].ended or 0) - SLACK):
        return ended
    first = [] if began is None else [Run(began=began, ended=began, ending="crashed")]
    return with_lost_runs(ended, (process.restarts or 0) - len(ended), first)
