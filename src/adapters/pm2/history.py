"""A process's restart history: from `pm2.log` as far as that goes, and from the process list beyond it.

The log may have been flushed, rotated or crowded out, and `pm2-runtime` writes none. The process list still
says when the lifetime and the present run began, and whether pm2 gave up.
"""

from math import floor, inf

from attrs import evolve, frozen

from ...domain.services.restarts import HOUR, LOOP_RATE, RestartHistory
from .events import Line, Story
from .processes import Process

# A line is dated to the second, and written a moment after what it tells of.
SLACK = 3.0
# pm2 gives a stop 1.6 s by default.
_STOP_SECONDS = 2.0
_AT_ONCE = 0.03
_ASKED_TO_STOP = (None, 0, 130, 143)
# From the line that announces a restart at the memory limit to the new run.
_MEMORY_RESTART_SECONDS = 5.0
# pm2's default for `max_restarts`.
_GIVES_UP_AFTER = 16


@frozen(kw_only=True)
class Coverage:
    """How far back the log can be trusted. Times are epoch seconds.

    Only the live file is known to have no gap, from its `first_line` on: a flush leaves rotated files as they were.
    Lines before `doubtful_until` may be dated an hour early.
    """

    first_line: float | None
    doubtful_until: float | None


def restart_history(process: Process, story: Story, coverage: Coverage, now: float) -> RestartHistory:
    started = process.started or now
    if now - started > HOUR or not (process.autorestart or process.memory_limit or story.last_memory_restart):
        return RestartHistory(whole_since=now - HOUR)
    if story.last_start is None or story.last_start.at is None or story.last_start.at < started - SLACK:
        return _unlogged(process, started)
    history = _logged(process, story)
    # The first line's second may have held others before it.
    whole_since = None if coverage.first_line is None else coverage.first_line + 1
    if history.began is not None and _holds_the_lifetime(process, story):
        whole_since = min(history.began, whole_since or now)
    doubtful = coverage.doubtful_until
    if doubtful is not None and sum(now - at < 2 * HOUR for at in history.restarts) > LOOP_RATE:
        whole_since = max(doubtful, whole_since or now)
    return evolve(history, whole_since=whole_since)


def is_being_replaced(process: Process, now: float) -> bool:
    """Whether it is stopped only as the first half of a restart, for which pm2 sets `created` beforehand."""
    created, started = process.created or 0, process.started or 0
    halfway = process.status == "stopping" or (process.status == "stopped" and bool(process.restarts))
    return halfway and created > started and now - created < _STOP_SECONDS + process.patience


def lifetime_of(process: Process, story: Story) -> str:
    """What changes with each deliberate start. It is empty where the memory limit may be what changed it."""
    over_the_limit = (process.memory or 0) > (process.memory_limit or inf)
    by_the_limit = story.endings[-1].memory if story.endings else over_the_limit
    return "" if by_the_limit else str(process.created or "")


def _holds_the_lifetime(process: Process, story: Story) -> bool:
    """Whether the log is known to have lost nothing since the lifetime began."""
    counter, first = process.restarts or 0, _lifetime_start(process, story)
    if first is not None and (not first.rotated or story.starts > counter):
        return True
    return story.resumed is None and len(story.restarts) >= counter > 0


def _lifetime_start(process: Process, story: Story) -> Line | None:
    """The start that began the lifetime. One after a flushed exit, or by a new daemon, only looks deliberate."""
    first, created = story.lifetime_start, process.created
    if first is None or first.at is None or created is None:
        return first
    return first if first.at < created + _STOP_SECONDS + process.patience + 1 else None


def _logged(process: Process, story: Story) -> RestartHistory:
    counted = story.restarts if process.restarts is None else story.restarts[::-1][: process.restarts][::-1]
    restarts = [line.at for line in (*story.inherited_restarts, *counted) if line.at is not None]
    began = _date(_lifetime_start(process, story))
    # Starting a dead app and resetting a counter log nothing, but set `created`. So does the memory limit.
    memory_restart = _date(story.last_memory_restart)
    created = process.created
    if created is not None and (memory_restart is None or created - memory_restart > _MEMORY_RESTART_SECONDS):
        start_is_logged = began is not None and began >= floor(created)
        began = max(began or 0, floor(created))
        restarts = [at for at in restarts if at >= began]
        if restarts and restarts[0] <= created + 1 and not start_is_logged:
            del restarts[0]
    gave_up = story.ended.line if story.ended is not None and story.ended.gave_up else None
    return RestartHistory(restarts=tuple(restarts), began=began, gave_up_at=_date(gave_up))


def _unlogged(process: Process, started: float) -> RestartHistory:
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


def _date(line: Line | None) -> float | None:
    return None if line is None else line.at
