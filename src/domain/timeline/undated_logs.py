"""Tells which crash wrote which error in a log without dates, where nothing separates one run from the next.

There are only the log's error reports, in order, and the time of its last write. So they are counted off from the end:

1. If there is one report for each crash, or enough of a single cause, every crash gets one.
2. If the log was last written as a run died, its end is that run's, and the like reports before it are its streak's.

Any other crash gets no lines, and the timeline says that its cause is unknown.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from ..diagnosis.matching import match_events
from ..diagnosis.rules import Rule
from ..diagnosis.signs import carries_on
from ..logs.events import LogEvent, events_in
from ..logs.lines import LAST_WORDS_LINES
from ..logs.streams import LastWords
from ..services.runs import Run, lifetime

_ROUNDING = 1.0
"""A record may date a crash to the second, and so up to this much before the run's last line."""
_DYING_SECONDS = 2.0
"""From a program's last line to its exit."""


class _Report(NamedTuple):
    """An error in a log, with the `events` that came since the one before."""

    cause: str
    events: Sequence[LogEvent]


def counted_off(log: LastWords, crashes: Sequence[Run], rules: Sequence[Rule]) -> dict[Run, Sequence[LogEvent]]:
    """What each of the `crashes` that wrote to this log wrote last, where that can be told."""
    crashes = [run for run in crashes if _may_have_spoken(run) and (run.began or run.ended or 0) <= log.written]
    events = list(events_in(log.undated)) if crashes else []
    if not events:
        return {}
    reports = [one for one in _reports(events, rules) if _may_be_fatal(one.events[-1], crashes)]
    is_one_each = len(reports) == len(crashes) and log.whole
    is_one_cause = len(reports) >= len(crashes) and len({one.cause for one in reports}) == 1
    if (is_one_each or is_one_cause) and log.written >= crashes[-1].last_moments[0]:
        return _paired(crashes, [one.events for one in reports])
    if not -_ROUNDING <= (crashes[-1].ended or 0) - log.written <= _DYING_SECONDS:
        return {}
    streak = lifetime(crashes)
    if reports and reports[-1].events[-1] is events[-1]:
        alike = takewhile(lambda one: one.cause == reports[-1].cause, reversed(reports))
        return _paired(streak, [one.events for one in alike][::-1])
    # What stands above its last line may be the last words of some other run, unless there was none.
    return {crashes[-1]: events[-LAST_WORDS_LINES if len(streak) == len(crashes) else -1 :]}


def _may_have_spoken(run: Run) -> bool:
    """A run that was killed from outside had no time to say anything."""
    return run.exit is None or (run.exit.reason is None and run.exit.signal in (None, "SIGABRT", "SIGTRAP"))


def _may_be_fatal(event: LogEvent, crashes: Sequence[Run]) -> bool:
    """False for an error whose own date shows that no run died of it."""
    moments = (run.last_moments for run in crashes)
    return event.at is None or any(since - _ROUNDING <= event.at <= until + _ROUNDING for since, until in moments)


def _reports(events: Sequence[LogEvent], rules: Sequence[Rule]) -> list[_Report]:
    """A line that only says that something failed, as many do on the way out, is no report of its own."""
    hits, reports, start = match_events(events, rules), [], 0
    for number, event in enumerate(events):
        hit = hits.get(number)
        telling = hit is not None and "catch_all" not in hit.profile.traits and event.level not in ("warning", "info")
        if (telling and not carries_on(event.messages[0][:300])) or event.has_trace:
            reports.append(_Report(hit.rule.cause if hit else "", events[start : number + 1][-LAST_WORDS_LINES:]))
            start = number + 1
    return reports


def _paired(crashes: Sequence[Run], words: Sequence[Sequence[LogEvent]]) -> dict[Run, Sequence[LogEvent]]:
    return dict(zip(reversed(crashes), reversed(words), strict=False))
