"""A run is one life of a service's process. A supervisor reads its runs out of its own record, once.

The restart history is derived from them here, and the timeline and the onset of a failure in `domain/timeline`.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from typing import Literal

from attrs import field, frozen

from .exits import Exit
from .restarts import RestartHistory

Ending = Literal["crashed", "stopped", "finished", "lost"]
"""It died; it was asked to stop; it ended by itself as it should; or it stands for runs that are off the record."""

LAST_WORDS_SECONDS = 120.0
"""What a run wrote longer than this before its end did not end it. systemd gives a start or a stop 90 s."""
PACE_SLACK = 3
"""The runs of one loop are taken to differ in length by up to this factor, as in `has_outlasted_the_loop`."""
NEGLIGIBLE_SECONDS = 60.0
"""So much of a loop may be missing from its record. Nobody attempts a fix sooner."""


@frozen(kw_only=True, eq=False)
class Run:
    """One life of a service's process. Times are epoch seconds, and None where they are not on record.

    Two runs in one second can be alike in every field, so runs compare by identity.
    """

    began: float | None = None
    ended: float | None = None
    ending: Ending | None = None
    """None while it goes on. An exit with code 0 is a crash if the supervisor then brings the service back."""
    exit: Exit | None = None
    automatic: bool = False
    """Whether the supervisor began it by itself, because the run before had died."""
    starting_seconds: float | None = 0
    """How long its supervisor waited for it to come up, or None if it never did."""
    gave_up_at: float | None = None
    """When the supervisor decided not to start it again."""
    blocked: bool = False
    """Whether the supervisor gave up before it began, because a service that it needs had failed."""
    stopped_at: float | None = None
    """When a stop was asked for after it had died, as in the pause before a restart."""
    remark: str = ""
    """A sentence about its start, where the supervisor has one."""
    instance: str = ""
    """Which of the service's processes it is, where there can be several."""
    handle: object = field(default=None, repr=False)
    """Whatever else its supervisor needs, such as a way to find its output."""

    @property
    def length(self) -> float:
        """In seconds. It is infinite unless both ends are on record."""
        return inf if self.began is None or self.ended is None else self.ended - self.began

    @property
    def last_moments(self) -> tuple[float, float]:
        """Between these it wrote what can explain its end. A time in whole seconds may have been rounded down."""
        ended = self.ended or 0
        return max(self.began or 0, ended - LAST_WORDS_SECONDS), ended + (1 if ended % 1 == 0 else 0.001)


def lifetime(runs: Sequence[Run]) -> Sequence[Run]:
    """The last run that somebody started, and the automatic ones since. If that is off the record, all of `runs`."""
    return runs[max((number for number, run in enumerate(runs) if not run.automatic), default=0) :]


def history_of(runs: Sequence[Run], *, whole_since: float | None, is_waiting: bool = False) -> RestartHistory:
    """The restart history of one process, from its runs, oldest first, in a record that is whole from `whole_since`.

    A restart is dated by the death that led to it. If the service `is_waiting` for its next try, that counts as one.
    """
    own = lifetime(runs)
    if not own:
        return RestartHistory(whole_since=whole_since)
    dates = [before.ended or run.began for before, run in pairwise(own)]
    dates = [*([own[0].began] if own[0].automatic else []), *dates, *([own[-1].ended] if is_waiting else [])]
    # The oldest run on record may follow others that are gone, and so only look deliberate.
    is_first = len(own) < len(runs) or (whole_since is not None and whole_since < (own[0].began or 0))
    return RestartHistory(
        restarts=tuple(filter(None, dates)),
        began=own[0].began if is_first and not own[0].automatic else None,
        whole_since=whole_since,
        gave_up_at=own[-1].gave_up_at,
    )


def with_lost_runs(runs: Sequence[Run], missing: int, earlier: Sequence[Run] = ()) -> list[Run]:
    """Ended `runs`, before which `missing` restarts have dropped out of the record.

    `earlier` ends on the lifetime's first run. It is joined on if those restarts would fill the gap at the loop's pace.
    """
    if len(runs) <= 1 or missing <= 0:
        return list(runs)
    first, last = runs[0].ended or 0, runs[-1].ended or 0
    lost_seconds = missing * (last - first) / (len(runs) - 1)
    if lost_seconds <= NEGLIGIBLE_SECONDS:
        return list(runs)
    if earlier and first - (earlier[-1].ended or 0) <= PACE_SLACK * lost_seconds:
        return [*earlier, *runs[1:]]
    return [Run(ended=first, ending="lost"), *runs[1:]]
