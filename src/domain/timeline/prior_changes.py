"""Which changes to a service's own files count as shortly before its first failure, and how they are worded."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..quantities import duration, first_few
from ..services.restarts import HOUR
from .onset import Onset
from .values import ChangeKind, PriorChange

WINDOW = HOUR
"""Long enough for a deploy and the traffic that trips over it, and the span over which restarts count."""
HORIZON = 7 * 24 * HOUR
"""How long a change may have waited for a restart. Beyond a week, something has nearly always changed."""
_INSTALLING = 600.0
"""Seconds. Files that arrived within this of the service's oldest are taken to have come with it."""
_TOGETHER = 2.0
"""Seconds. Files written within this of each other were written by one command."""
_STARTING = 10.0
"""Seconds in which a start script may rewrite a file, as `npm install` does a lock file."""
_MOST = 6


class Trace(NamedTuple):
    """The mark that the latest change left on something: `subject`, which is safe to show, was `verb` `at` a moment.

    `touched` is when a file's inode last changed, which rsync, tar and dpkg cannot set back as they do `at`.
    A `shared` file, such as an interpreter, says nothing of when the service was installed.
    """

    kind: ChangeKind
    subject: str
    verb: str
    at: float
    touched: float | None = None
    shared: bool = False


def changes_before(onset: Onset, traces: Sequence[Trace]) -> list[PriorChange]:
    """The changes to tell of, oldest first."""
    installed = min((one.touched or one.at for one in traces if not one.shared), default=onset.at)
    arrivals = (_arrival(one, onset, installed) for one in traces)
    recent = sorted((one for one in arrivals if _counts(one.at, onset)), key=lambda one: one.at)
    own = [one for one in recent if not one.shared]
    together = [one for one in own if one.at - own[0].at <= _TOGETHER]
    are_files = any(one.kind != "commit" for one in together)
    if are_files and len(together) > 1 and len(own) == sum(not one.shared for one in traces):
        subjects = first_few([one.subject for one in together], _MOST)
        whole = Trace("installation", f"the service ({subjects})", "installed or deployed afresh", together[-1].at)
        recent = [whole, *(one for one in recent if one not in together)]
    return [_worded(one, onset) for one in recent[-_MOST:]]


def may_have_waited(traces: Iterable[Trace], at: float) -> bool:
    """Whether any change is too old for the window, yet may have taken effect at a start that failed `at` then."""
    return any(WINDOW < at - moment <= HORIZON for one in traces for moment in (one.at, one.touched or one.at))


def _counts(at: float, onset: Onset) -> bool:
    waited = onset.previous_start is not None and at > onset.previous_start + 1
    return onset.follows(at) and onset.at - at <= (HORIZON if waited else WINDOW)


def _arrival(trace: Trace, onset: Onset, installed: float) -> Trace:
    """The trace by its inode's date, where the file's own date hides a change.

    Restoring a backup or unpacking an image gives every inode a new date, so one counts only beside an older one.
    """
    touched = trace.touched
    if touched is None or abs(touched - trace.at) <= _TOGETHER or touched - installed < _INSTALLING:
        return trace
    hidden = _counts(touched, onset) and not _counts(trace.at, onset)
    return trace._replace(at=touched, verb="replaced, or had its mode or owner changed,") if hidden else trace


def _worded(trace: Trace, onset: Onset) -> PriorChange:
    lead = max(onset.at - trace.at, 0)
    detail = f"{trace.subject[0].upper()}{trace.subject[1:]} was {trace.verb} {duration(lead)} before {onset.what}."
    rewritable = trace.kind in ("environment", "lock_file")
    if lead > WINDOW:
        detail += " The start that failed was the first since then."
    elif rewritable and onset.started and (onset.started % 1 == 0) < trace.at - onset.started < _STARTING:
        detail += " The service had just started, and may have written it itself."
    return PriorChange(kind=trace.kind, at=trace.at, seconds_before=lead, detail=detail)
