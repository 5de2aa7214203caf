"""Works out which lines of a log file each crashed run wrote last. Nothing in such a file separates the runs.

Dates settle it where the lines have them. Otherwise there are only the file's error reports, in order, and the time
of its last write. The first of these rules that fits is used, and a crash that none covers gets no lines:

1. There is one report for each crash.
2. The reports change their cause just as often as one streak of crashes gives way to another.
3. All the reports have one cause, and there are enough of them for every crash.
4. The file was last written as a run died. Its end is that run's, and each earlier ending just like it is that of an
   earlier run of the same streak.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ..diagnosis.matching import match_events
from ..diagnosis.rules import Rule
from ..diagnosis.signs import carries_on
from ..logs.events import Event, events_in
from ..logs.lines import LAST_WORDS_LINES
from ..services.restarts import STABLE_SECONDS
from .occurrences import LogFile, Occurrence

Words = dict[Occurrence, Sequence[Event]]

_ROUNDING = 1.0
"""A record may date a crash to the second, and so up to this much before the run's last line."""
_DYING_SECONDS = 2.0
"""From a program's last line to its exit."""


class _Report(NamedTuple):
    """An error in a log, with the `events` that came since the one before."""

    cause: str
    events: Sequence[Event]


def streaks(crashes: Iterable[Occurrence]) -> list[list[Occurrence]]:
    """One service's crashes, cut wherever the exit changes or a run lasted."""
    found: list[list[Occurrence]] = []
    for crash in crashes:
        if found and found[-1][-1].exit == crash.exit and crash.at - found[-1][-1].at < STABLE_SECONDS:
            found[-1].append(crash)
        else:
            found.append([crash])
    return found


def words_in(file: LogFile, wanted: Sequence[Occurrence], rules: Sequence[Rule]) -> Words:
    """What each crash's run wrote last, where that can be told. Dated lines are read only for the `wanted`."""
    return _by_date(file, wanted, rules) if file.dated else _by_order(file, rules)


def _by_date(file: LogFile, wanted: Sequence[Occurrence], rules: Sequence[Rule]) -> Words:
    """A second that several runs share goes to the first of them, unless it holds one report for each."""
    dates = [line.at or 0 for line in file.lines]
    place = {crash: number for number, crash in enumerate(file.crashes)}
    ends = [crash.at for crash in file.crashes]

    def written(since: float, until: float, most: int = LAST_WORDS_LINES) -> list[Event]:
        return list(events_in(file.lines[bisect_left(dates, since) : bisect_left(dates, until)][-most:]))

    words: Words = {}
    for crash in filter(place.__contains__, wanted):
        first, after = bisect_left(ends, crash.at), bisect_right(ends, crash.at)
        since, until = file.crashes[first].last_words_from // 1, _end_of(crash)
        # The run that died just after this second may have said why within it.
        following = [one for one in file.crashes[after : after + 1] if one.at <= until and one.last_words_from < until]
        sharing = [*file.crashes[first:after], *following]
        since = max(since, _end_of(file.crashes[first - 1])) if first else since
        reports = _reports(written(since, until, LAST_WORDS_LINES * len(sharing)), rules) if sharing[1:] else []
        if reports and len(reports) in (after - first, len(sharing)):
            words[crash] = reports[place[crash] - first].events
        elif place[crash] == first and len({report.cause for report in reports}) < 2:
            words[crash] = written(since, until)
    return words


def _end_of(crash: Occurrence) -> float:
    return crash.at + (_ROUNDING if crash.at % 1 == 0 else 0.001)


def _by_order(file: LogFile, rules: Sequence[Rule]) -> Words:
    crashes = [one for one in file.crashes if _may_have_spoken(one) and (one.began or one.at) <= file.modified]
    if not crashes:
        return {}
    events = list(events_in(file.lines))
    reports = [one for one in _reports(events, rules) if _may_be_fatal(one.events[-1], crashes)]
    stretches = [list(alike) for _, alike in groupby(reports, key=lambda report: report.cause)]
    rows = _unbroken(crashes)
    # The last write must not come before the last of these runs could have ended by it.
    if reports and file.modified >= crashes[-1].last_words_from:
        if len(reports) == len(crashes) and file.complete:
            return _paired(crashes, reports)
        if len(stretches) == len(rows) and file.complete and all(map(_are_enough, stretches, rows)):
            return {
                crash: words for pair in zip(rows, stretches, strict=True) for crash, words in _paired(*pair).items()
            }
        if len(stretches) == 1 and len(reports) >= len(crashes):
            return _paired(crashes, reports)
    died_writing = not file.rotated and -_ROUNDING <= crashes[-1].at - file.modified <= _DYING_SECONDS
    return _by_ending(events, rows[-1], reports, alone=len(rows) == 1) if died_writing and events else {}


def _may_have_spoken(crash: Occurrence) -> bool:
    """A run that was killed from outside had no time to say anything."""
    ending = crash.exit
    return ending is None or (ending.reason is None and ending.signal in (None, "SIGABRT", "SIGTRAP"))


def _may_be_fatal(event: Event, crashes: Sequence[Occurrence]) -> bool:
    """False for an error whose own date shows that no run died of it."""
    if event.at is None:
        return True
    following = bisect_left(crashes, event.at - _ROUNDING, key=lambda crash: crash.at)
    return following < len(crashes) and crashes[following].last_words_from <= event.at + _ROUNDING


def _are_enough(reports: Sequence[_Report], crashes: Sequence[Occurrence]) -> bool:
    """A loop loses the output of a few of its runs, but not of most."""
    return 2 * len(reports) > len(crashes)


def _unbroken(crashes: Sequence[Occurrence]) -> list[list[Occurrence]]:
    """The streaks, cut also where somebody started the service."""
    rows = []
    for streak in streaks(crashes):
        cuts = [number for number, crash in enumerate(streak) if not (number and crash.automatic)]
        rows += [streak[start:end] for start, end in pairwise([*cuts, len(streak)])]
    return rows


def _reports(events: Sequence[Event], rules: Sequence[Rule]) -> list[_Report]:
    """A line that only says that something failed, as many do on the way out, is no report of its own."""
    hits, reports, start = match_events(events, rules), [], 0
    for number, event in enumerate(events):
        hit = hits.get(number)
        telling = hit is not None and "catch_all" not in hit.profile.traits and event.level not in ("warning", "info")
        if (telling and not carries_on(event.messages[0][:300])) or event.has_trace:
            reports.append(_Report(hit.rule.cause if hit else "", events[start : number + 1][-LAST_WORDS_LINES:]))
            start = number + 1
    return reports


def _paired(crashes: Sequence[Occurrence], reports: Sequence[_Report]) -> Words:
    return {crash: report.events for crash, report in zip(reversed(crashes), reversed(reports), strict=False)}


def _by_ending(events: Sequence[Event], row: Sequence[Occurrence], reports: Sequence[_Report], *, alone: bool) -> Words:
    """`row` holds the crashes that end with the last write, and is `alone` if there were no others."""
    shapes = [re.sub(r"\d+", "0", event.messages[0]) for event in events]
    ends = [number + 1 for number, shape in enumerate(shapes) if shape == shapes[-1]]
    parts = [events[start:end][-LAST_WORDS_LINES:] for start, end in pairwise([0, *ends])]
    # Nothing marks where the oldest part begins, so it may hold the last words of some other run.
    if not (alone and len(ends) >= len(row)):
        parts[0] = next((one.events for one in reports if one.events[-1] is parts[0][-1]), parts[0][-1:])
    return dict(zip(reversed(row), reversed(parts), strict=False))
