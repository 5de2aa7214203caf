"""Weighs matched events by their level, their place in the log and what came after them.

For a run that died, the question is which event ended it. For a service that is up, it is whether a
failure is still going on.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from attrs import frozen

from ..logs.events import Event
from ..restarts import HOUR
from .matching import Hit

GENERAL = "uncaught_exception"

_BY_LEVEL = {"fatal": 1.0, "error": 1.0, "": 0.95, "warning": 0.6, "info": 0.55}
_RETRYING = re.compile(
    r"\bretry(?:ing)? in\b|\bretrying\b|will retry|reconnecting|falling back|ignor(?:ed|ing)\b", re.I
)
_RECOVERED = re.compile(
    r"\b(?:(?:re)?connected|resumed|recovered|succeeded|successful(?:ly)?|restored|established|refreshed"
    r"|logged in|listening (?:on|at)|ready|registered tunnel|back online|200 OK)\b",
    re.I,
)
# Advice and bad news use the same words: "stop the process that's listening on port 80".
_NEGATED = re.compile(
    r"\b(?:not|never|no|until|fail\w*|error|unable|cannot|closed|stop\w*|shut\w*|exit\w*"
    r"|be|if|when|whether|ensure|verify|check\w*|waiting)\b|n't|\?|make sure",
    re.I,
)
# The exception with which a program gives up, after it has logged why.
_WRAPPER = re.compile(
    r"fail|giving up|gave up|unable|could ?n.?t|cannot (?:start|continue)|error while|exit|abort", re.I
)
_SURE_BUG = 0.6


@frozen
class Weighed:
    """A cause's score from 0 to 1, and the hits that show it, the strongest first."""

    score: float
    hits: tuple[Hit, ...]


def weigh_death(events: Sequence[Event], hits: dict[int, Hit], run: range) -> list[Weighed]:
    """Score each cause by how likely it is to have ended the run, whose events are numbered `run`."""
    hits = {number: hit for number, hit in hits.items() if number in run}
    events = events[: run.stop]
    recoveries = _recoveries(events, hits)
    weighed = []
    for numbers in _by_cause(hits.values()):
        # Later events only ever lower a score, so only a pattern's last few hits can be the best.
        recent = {(hits[n].pattern.match, events[n].level, events[n].stream): n for n in numbers}
        score, best = max((_score(n, events, hits, recoveries), n) for n in {*recent.values(), *numbers[-4:]})
        others = (hits[number] for number in reversed(numbers) if number != best)
        weighed.append(Weighed(score, (hits[best], *others)))
    return weighed


def _by_cause(hits: Iterable[Hit]) -> Iterable[list[int]]:
    numbers: defaultdict[str, list[int]] = defaultdict(list)
    for hit in hits:
        numbers[hit.rule.cause].append(hit.event)
    return numbers.values()


def _score(number: int, events: Sequence[Event], hits: dict[int, Hit], recoveries: Sequence[int]) -> float:
    event, hit = events[number], hits[number]
    if event.supervisor:
        return hit.pattern.confidence
    score = hit.pattern.confidence * _BY_LEVEL[event.level]
    if _RETRYING.search(event.message(hit.message)):
        score *= 0.7
    if _recovered(number, events, recoveries):
        # After a crash, a success is more likely the next run starting than this one recovering.
        score *= 0.45 if event.has_trace or event.level == "fatal" or not hit.rule.while_running else 0.28
    left, ordinary = 1.0, 0
    for rival in range(number + 1, min(number + 200, len(events))):
        later = events[rival]
        if later.supervisor or not _after(later, event):
            continue
        if rival not in hits:
            ordinary += later.level not in ("error", "fatal") and not _WRAPPER.search(later.messages[0], 0, 300)
        elif hits[rival].rule.cause != hit.rule.cause:
            left = min(left, _superseded(event, later, hits[rival], went_on=ordinary > 0))
    return score * left * max(0.65, 0.985**ordinary)


def _superseded(event: Event, later: Event, hit: Hit, *, went_on: bool) -> float:
    """How much of an event's score is left after a later event that points to another cause.

    A program that logs why it fails often throws something vaguer straight afterwards. But after a crash,
    a warning or ordinary work, a new error stands alone: the first ended an earlier run, or was survived.
    """
    if later.level in ("warning", "info") or hit.rule.cause == "unstable_restarts":
        return 1.0
    if hit.rule.cause == "killed_by_signal":
        return 0.97
    apart = went_on or event.has_trace or event.level in ("warning", "info")
    own_crash = apart and later.has_trace and not _WRAPPER.search(later.message(hit.message))
    if hit.rule.cause != GENERAL:
        return 0.55 if own_crash else 1.0 - 0.3 * hit.pattern.confidence
    if hit.pattern.confidence >= _SURE_BUG:
        return 0.45 if apart else 0.6
    return 0.42 if own_crash else 0.92


def weigh_running(
    events: Sequence[Event], hits: dict[int, Hit], *, now: float | None, unmarked_crashes: int
) -> list[Weighed]:
    """The causes that a service which is up keeps running into."""
    lasting = (hit for hit in hits.values() if hit.rule.while_running and hit.pattern.confidence >= 0.6)
    recoveries = _recoveries(events, hits)
    weighed = []
    for numbers in _by_cause(lasting):
        last = events[numbers[-1]]
        stale = now is not None and last.at is not None and now - last.at > HOUR
        last_words_of_a_crash = not last.certain_run and len(numbers) <= unmarked_crashes
        if stale or last_words_of_a_crash or _recovered(numbers[-1], events, recoveries):
            continue
        if _goes_on(numbers, events):
            hit = hits[numbers[-1]]
            score = hit.pattern.confidence * (0.9 if len(numbers) > 1 else 0.7)
            weighed.append(Weighed(score, tuple(hits[number] for number in reversed(numbers))))
    return weighed


def _goes_on(numbers: Sequence[int], events: Sequence[Event]) -> bool:
    """Whether the log has not moved on: the next failure is no more than due."""
    last = events[numbers[-1]]
    since = sum(
        event.stream == last.stream and event.level not in ("error", "fatal") and not event.has_trace
        for event in events[numbers[-1] + 1 :]
    )
    serious = last.level not in ("warning", "info") and not _RETRYING.search(last.messages[0])
    if len(numbers) < (2 if serious else 3):
        return serious and since == 0
    return since <= 2 * (numbers[-1] - numbers[0]) / (len(numbers) - 1) - 1


def _recoveries(events: Sequence[Event], hits: dict[int, Hit]) -> list[int]:
    """The events near the end that report a success."""
    return [
        number
        for number in range(max(min(hits, default=len(events)), len(events) - 1000), len(events))
        if number not in hits
        and events[number].level in ("", "info")
        and not events[number].supervisor
        and _RECOVERED.search(events[number].messages[0], 0, 300)
        and not _NEGATED.search(events[number].messages[0], 0, 300)
    ]


def _recovered(number: int, events: Sequence[Event], recoveries: Sequence[int]) -> bool:
    return any(later > number and _after(events[later], events[number]) for later in recoveries)


def _after(later: Event, event: Event) -> bool:
    """Whether an event further down the log also happened later. Between streams, only dates can tell."""
    if later.stream == event.stream:
        return True
    return later.at is not None and event.at is not None and later.at > event.at + 0.1
