"""Weighs matched events by their level, their place in the log and what came after them.

For a run that died, the question is which event ended it. For a service that is up, it is whether a
failure is still going on.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from attrs import frozen

from ..logs.events import Event
from ..restarts import HOUR
from .matching import Hit

GENERAL = "uncaught_exception"

_BY_LEVEL = {"fatal": 1.0, "error": 1.0, "": 0.95, "warning": 0.56, "info": 0.42}
# The program says that it carries on.
_TOLERATED = re.compile(
    r"\b(?:retry(?:ing)? in|retrying|will (?:retry|try)|reconnecting|falling back|ignor(?:ed|ing)|skipping|non-?fatal"
    r"|(?:continuing|proceeding) (?:without|with|anyway)|trying (?:again|another|port|next))\b",
    re.I,
)
_GIVES_UP = re.compile(
    r"\b(?:terminating|exiting|aborting|giving up|shutting down|fatal|uncaught)\b(?<!non-fatal)", re.I
)
_TROUBLE = re.compile(r"fail|error|unable|could ?n.?t|cannot|retry|attempt|reconnect|exit|abort|shut|stop", re.I)
_RECOVERED = re.compile(
    r"\b(?:(?:re)?connected|resumed|recovered|succeeded|successful(?:ly)?|restored|established|refreshed"
    r"|logged in|listening (?:on|at)|(?:server|bot|app\w*) (?:is )?(?:started|running)|startup complete"
    r"|ready|registered tunnel|back online|200 OK)\b",
    re.I,
)
_FAILURE = re.compile(
    r"fail|err|exception|unable|\bnot\b|cannot|n't|denied|refused|reject|invalid|unreachable|timed? ?out|\b[45]\d\d\b"
    r"|(?-i:\bE[A-Z]{4})",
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
_PASSING = ("dependency_unreachable", "rate_limited")
_LASTING = 0.6
_UNMISTAKABLE = 0.92
_SURE_BUG = 0.6
_SERIOUS = 0.8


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
    gravity = _gravity(event, hit)
    score = hit.pattern.confidence * gravity
    if _recovered(number, events, recoveries):
        # After a crash, a success is more likely the next run starting than this one recovering.
        crashed = event.has_trace or event.level == "fatal" or hit.rule.cause not in _PASSING
        score *= 0.45 if crashed and gravity > _SERIOUS else 0.27
    left, ordinary = 1.0, 0
    for rival in range(number + 1, min(number + 200, len(events))):
        later = events[rival]
        if later.supervisor or not _after(later, event):
            continue
        if rival not in hits:
            ordinary += _is_ordinary(later)
        elif hits[rival].rule.cause != hit.rule.cause:
            left = min(left, _superseded(event, later, hits[rival], went_on=ordinary > 0))
    # A dying program may print a good deal after its error, but work after a mere warning means it lived.
    return score * left * (max(0.65, 0.985**ordinary) if gravity > _SERIOUS else max(0.3, 0.92**ordinary))


def _gravity(event: Event, hit: Hit) -> float:
    """How seriously the program itself took the event, from 0 to 1."""
    text = event.message(hit.message)
    if _GIVES_UP.search(text):
        return max(_BY_LEVEL[event.level], 0.9)
    return _BY_LEVEL[event.level] * (0.7 if _TOLERATED.search(text) else 1.0)


def _is_ordinary(event: Event) -> bool:
    """Whether the event is the service at its work, rather than more of its trouble."""
    troubled = event.level in ("error", "fatal") or event.has_trace or _TROUBLE.search(event.messages[0], 0, 300)
    return not troubled and not event.supervisor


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
    own_crash = apart and later.has_trace and not any(_WRAPPER.search(later.message(n)) for n in (hit.message, -1))
    if hit.rule.cause != GENERAL:
        return 0.55 if own_crash else 1.0 - 0.3 * hit.pattern.confidence
    if hit.pattern.confidence >= _SURE_BUG:
        return 0.45 if apart else 0.6
    return 0.42 if own_crash else 0.92


def weigh_running(
    events: Sequence[Event], hits: dict[int, Hit], *, now: float | None, unmarked_crashes: int
) -> list[Weighed]:
    """The causes that a service which is up keeps running into."""
    lasting = (hit for hit in hits.values() if hit.rule.while_running and _is_complaint(events[hit.event], hit))
    recoveries = _recoveries(events, hits)
    weighed = []
    for numbers in _by_cause(lasting):
        last = events[numbers[-1]]
        stale = now is not None and last.at is not None and now - last.at > HOUR
        last_words_of_a_crash = not last.certain_run and _most_repeats(numbers, events, hits) <= unmarked_crashes
        if stale or last_words_of_a_crash or _recovered(numbers[-1], events, recoveries):
            continue
        if _goes_on(numbers, events, hits):
            hit = hits[numbers[-1]]
            score = hit.pattern.confidence * (0.9 if len(numbers) > 1 else 0.7)
            weighed.append(Weighed(score, tuple(hits[number] for number in reversed(numbers))))
    return weighed


def _is_complaint(event: Event, hit: Hit) -> bool:
    """Whether the event reports a failure. A line with no level may only mention one: "session expired"."""
    if hit.pattern.confidence < _LASTING:
        return False
    if event.level or event.has_trace or hit.pattern.confidence >= _UNMISTAKABLE:
        return True
    return _FAILURE.search(event.message(hit.message)) is not None


def _most_repeats(numbers: Sequence[int], events: Sequence[Event], hits: dict[int, Hit]) -> int:
    """How often the commonest wording occurs. One crash may report its cause in several."""
    return max(Counter(re.sub(r"\d+", "", events[n].message(hits[n].message)) for n in numbers).values())


def _goes_on(numbers: Sequence[int], events: Sequence[Event], hits: dict[int, Hit]) -> bool:
    """Whether the log has not moved on: the next failure is no more than due.

    An outage or a rate limit ends by itself, so it takes more to show that one still lasts.
    """
    last, hit = events[numbers[-1]], hits[numbers[-1]]
    passing = hit.rule.cause in _PASSING
    since = sum(_after(event, last) and _is_ordinary(event) for event in events[numbers[-1] + 1 :])
    serious = _gravity(last, hit) > _SERIOUS
    grace = 0 if passing else 2
    if len(numbers) == 1:
        return serious and since <= grace
    if not serious and _most_repeats(numbers, events, hits) < (3 if passing or last.level == "info" else 2):
        return False
    gap = (numbers[-1] - numbers[0]) / (len(numbers) - 1)
    return since <= 2 * gap - 1 + grace


def _recoveries(events: Sequence[Event], hits: dict[int, Hit]) -> list[int]:
    """The events near the end that report a success."""
    return [
        number
        for number in range(max(min(hits, default=len(events)), len(events) - 1000), len(events))
        if number not in hits
        and events[number].level in ("", "info")
        and not events[number].supervisor
        and _RECOVERED.search(events[number].messages[0], 0, 300)
        and not _NEGATED.search(events[number].messages[0][:300].partition(" after ")[0])
    ]


def _recovered(number: int, events: Sequence[Event], recoveries: Sequence[int]) -> bool:
    return any(later > number and _after(events[later], events[number]) for later in recoveries)


def _after(later: Event, event: Event) -> bool:
    """Whether an event further down the log also happened later. Between streams, only dates can tell."""
    if later.stream == event.stream:
        return True
    return later.at is not None and event.at is not None and later.at > event.at + 0.1
