"""Weighs the log of a service that is up: is a failure still going on?"""

import re
from collections import Counter
from collections.abc import Sequence

from ..logs.events import Event
from ..restarts import HOUR
from .matching import Hit
from .recovery import find_recoveries, has_recovered
from .signs import PASSING, REMOTE, SERIOUS, TOLERATED, Weighed, gravity_of, group_by_cause, is_after, is_ordinary

_FAILURE = re.compile(
    r"fail|err|exception|unable|\bnot\b|cannot|n't|denied|refused|reject|invalid|unreachable|timed? ?out|\b[45]\d\d\b"
    r"|(?-i:\bE[A-Z]{4})",
    re.I,
)
_FAILED = re.compile(r"\b(?:failed|unable|could ?n.?t|cannot)\b", re.I)
# In a service that is up, these end a worker or a child, and another takes its place.
_KILLS = ("killed_by_signal", "out_of_memory", "watchdog_timeout")
_LASTING = 0.6
_UNMISTAKABLE = 0.92


def weigh_running(
    events: Sequence[Event], hits: dict[int, Hit], *, now: float | None, unmarked_crashes: int
) -> list[Weighed]:
    """The causes that a service which is up keeps running into."""
    lasting = (hit for hit in hits.values() if hit.rule.while_running and _is_complaint(events[hit.event], hit))
    recoveries = find_recoveries(events, hits)
    weighed = []
    for numbers in group_by_cause(lasting):
        last = events[numbers[-1]]
        stale = now is not None and last.at is not None and now - last.at > HOUR
        last_words_of_a_crash = not last.certain_run and _most_repeats(numbers, events, hits) <= unmarked_crashes
        hit = hits[numbers[-1]]
        # The start of yet another worker is no recovery from what keeps killing them.
        replaced = hit.rule.cause in _KILLS and _most_repeats(numbers, events, hits) > 1
        if stale or last_words_of_a_crash or (not replaced and has_recovered(hit, events, recoveries)):
            continue
        if _goes_on(numbers, events, hits):
            score = hit.pattern.confidence * (0.9 if len(numbers) > 1 else 0.7)
            weighed.append(Weighed(score, tuple(hits[number] for number in reversed(numbers))))
    return weighed


def _is_complaint(event: Event, hit: Hit) -> bool:
    """Whether the event reports a failure. A line with no level may only mention one: "session expired"."""
    cause = hit.rule.cause
    if hit.pattern.confidence < _LASTING and cause not in PASSING:
        return False
    if cause in ("killed_by_signal", "watchdog_timeout"):
        return not event.supervisor  # A supervisor speaks of a run that is over.
    if cause == "missing_env" and event.level in ("warning", "info"):  # An optional feature that is off.
        return _FAILED.search(event.message(hit.message)) is not None
    if cause == "port_in_use" and event.has_trace:
        return False  # No run outlives that.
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
    passing = hit.rule.cause in PASSING
    since = sum(is_after(event, last) and is_ordinary(event) for event in events[numbers[-1] + 1 :])
    serious = _is_serious(hit, events)
    grace = 0 if passing else 2
    repeats = _most_repeats(numbers, events, hits)
    if all(hits[number].pattern.confidence < _LASTING for number in numbers):
        return repeats >= 3 and since == 0 and numbers[-1] - numbers[0] < 4 * len(numbers)
    if hit.rule.cause == "port_in_use" and repeats < 2:
        return False
    if len(numbers) == 1 and hit.rule.cause == "permission_denied" and not (last.level or last.has_trace):
        return serious and len(events) - numbers[-1] <= 2  # Start-up scripts are refused things all the time.
    if len(numbers) == 1:
        return serious and since <= grace
    plain = hit.pattern.confidence >= _UNMISTAKABLE and not TOLERATED.search(last.message(hit.message))
    if plain and since == 0 and _FAILED.search(last.message(hit.message)):
        return True
    if not serious and repeats < (3 if passing or last.level == "info" else 2):
        return False
    gap = (numbers[-1] - numbers[0]) / (len(numbers) - 1)
    return since <= 2 * gap - 1 + grace


def _is_serious(hit: Hit, events: Sequence[Event]) -> bool:
    """Whether one such event is enough to report a service that is up."""
    event, cause = events[hit.event], hit.rule.cause
    if gravity_of(event, hit) > SERIOUS:
        return True
    if event.level == "warning":  # A master process logs the death of a worker as no more.
        return cause in _KILLS
    if event.level == "info":  # An HTTP client logs a refusal as routine, and leaves the complaint to its caller.
        return cause in REMOTE and any(e.level == "error" for e in events[hit.event + 1 : hit.event + 2])
    # It says that it will retry, but that cures nothing which is wrong on this machine.
    return cause not in REMOTE and hit.pattern.confidence >= _UNMISTAKABLE
