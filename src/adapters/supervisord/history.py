"""Tells the starts that supervisord made by itself from those that someone asked for. Its log words both alike.

A program that dies while starting is tried again after 1, 2, 3 and so on seconds, whatever its settings. One that dies
later is started again at once, if its `autorestart` says so. A stop between two tries is not logged, so only a start
that does not come when it was due shows that.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...domain.services.restarts import LOOP_RESTARTS, RestartHistory
from .config import Section
from .daemon import Process
from .main_log import Run

_EARLY, _LATE = 0.1, 2.5
"""Seconds around the time of a retry. The daemon looks once a second."""
_AT_ONCE = 10.0
"""Seconds, for a daemon on a starved machine."""
_TOO_SOON_FOR_A_PERSON = 1.5
"""Seconds. A start this soon after a death is the daemon's, whatever its files now say: it may not have loaded them."""


class Sequel(NamedTuple):
    """What follows a run. A start in one of the `windows` of time is the daemon's own, and if `due` one will come."""

    windows: tuple[tuple[float, float], ...] = ()
    due: bool = False

    def explains(self, run: Run) -> bool:
        return self.due if run.began is None else any(start <= run.began <= end for start, end in self.windows)


def sequels(runs: Sequence[Run], section: Section) -> Iterator[Sequel]:
    """One for each run."""
    tries, sequel = 0, Sequel()
    for run in runs:
        ended = run.exit.at if run.exit and run.exit.reason is None else None
        too_quick = run.began is not None and section.start_seconds > 0 and not (run.came_up or run.expected)
        tries = (tries if sequel.explains(run) else 0) + 1 if too_quick else 0
        if ended is None or run.gave_up is not None or run.last_of_its_daemon:
            sequel = Sequel()
        elif too_quick:
            retry = ended + tries - _EARLY, ended + tries + _LATE
            sequel = Sequel(((ended, ended + _TOO_SOON_FOR_A_PERSON), retry), due=True)
        else:
            due = section.restarts == "always" or (section.restarts == "unexpected" and not run.expected)
            sequel = Sequel(((ended, ended + (_AT_ONCE if due else _TOO_SOON_FOR_A_PERSON)),), due)
        yield sequel


def automatic(runs: Sequence[Run], section: Section) -> list[bool]:
    """Whether supervisord began each run by itself."""
    return [before.explains(run) for run, before in zip(runs, [Sequel(), *sequels(runs, section)], strict=False)]


def unlogged_history(process: Process, section: Section, *, is_calm: bool) -> RestartHistory:
    """What the daemon's own answer tells: when the latest run began, and when a run last ended, but not why.

    It `is_calm` if a loop has been ruled out in another way.
    """
    waited = process.start - process.stop > max(_AT_ONCE, section.start_retries + _LATE)
    never_restarted = section.restarts == "never" and process.state == "RUNNING"
    if is_calm or waited or never_restarted:  # So it is for a first run too, whose `stop` is 0.
        return RestartHistory(began=process.start, whole_since=process.start)
    return RestartHistory(whole_since=process.stop, uncounted=LOOP_RESTARTS)


def history_of(runs: Sequence[Run], section: Section, *, whole_since: float, is_waiting: bool) -> RestartHistory:
    """The restarts since the last deliberate start. If it `is_waiting` for its next try, that counts as one."""
    flags = automatic(runs, section)
    first = max((number for number, flag in enumerate(flags) if not flag), default=0)
    died = runs[first:] if is_waiting else runs[first:-1]
    # The oldest run in the log may follow others that have been rotated away.
    began = runs[first].began if runs and (first or whole_since < (runs[0].began or 0)) else None
    return RestartHistory(
        restarts=tuple(run.exit.at for run in died if run.exit and run.exit.at),
        began=began,
        whole_since=whole_since,
        gave_up_at=runs[-1].gave_up if runs else None,
    )
