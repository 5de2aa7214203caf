"""Weighs the log of a run that died by level, place and what came after: which event ended it?"""

import re
from collections.abc import Sequence

from ..logs.events import Event
from .matching import GENERAL, SURE_BUG, Hit
from .recovery import find_recoveries, has_recovered
from .signs import PASSING, SERIOUS, Weighed, gravity_of, group_by_cause, is_after, is_ordinary

# The exception with which a program gives up, after it has logged why.
_WRAPPER = re.compile(
    r"fail|giving up|gave up|unable|could ?n.?t|cannot (?:start|continue)|error while|exit|abort", re.I
)
# What a program goes on to complain of, once it has run into each cause.
_FILE_TROUBLE = ("data_corrupt", "lock_held", "file_missing", "config_invalid")
_CONSEQUENCES = {
    "disk_full": (*_FILE_TROUBLE, "out_of_memory", "permission_denied", "dependency_unreachable"),
    "too_many_open_files": (*_FILE_TROUBLE, "dependency_unreachable"),
    "permission_denied": _FILE_TROUBLE,
    "out_of_memory": ("data_corrupt", "dependency_unreachable"),
    "tls_error": ("auth_expired", "dependency_unreachable"),
    "missing_env": ("auth_expired", "dependency_unreachable", "config_invalid"),
    "start_timeout": ("killed_by_signal",),
    "watchdog_timeout": ("killed_by_signal", "out_of_memory"),
}
_CASCADE = 5


def weigh_death(events: Sequence[Event], hits: dict[int, Hit], run: range) -> list[Weighed]:
    """Score each cause by how likely it is to have ended the run, whose events are numbered `run`."""
    hits = {number: hit for number, hit in hits.items() if number in run}
    events = events[: run.stop]
    recoveries = find_recoveries(events, hits)
    weighed = []
    for numbers in group_by_cause(hits.values()):
        # Later events only ever lower a score, so only a pattern's last few hits can be the best.
        recent = {(hits[n].pattern.match, events[n].level, events[n].stream): n for n in numbers}
        score, best = max((_score(n, events, hits, recoveries), n) for n in {*recent.values(), *numbers[-4:]})
        others = (hits[number] for number in reversed(numbers) if number != best)
        weighed.append(Weighed(score, (hits[best], *others)))
    return weighed


def _score(number: int, events: Sequence[Event], hits: dict[int, Hit], recoveries: Sequence[int]) -> float:
    event, hit = events[number], hits[number]
    if event.supervisor:
        return hit.pattern.confidence
    gravity = gravity_of(event, hit)
    score = hit.pattern.confidence * gravity
    if any(_provokes(earlier, number, events, hits) for earlier in range(number - _CASCADE, number)):
        score *= 0.7
    if has_recovered(hit, events, recoveries):
        # After a crash, a success is more likely the next run starting than this one recovering.
        crashed = event.has_trace or event.level == "fatal" or hit.rule.cause not in PASSING
        score *= 0.45 if crashed and gravity > SERIOUS else 0.27
    left, ordinary = 1.0, 0
    for rival in range(number + 1, min(number + 200, len(events))):
        later = events[rival]
        if later.supervisor or not is_after(later, event):
            continue
        if rival not in hits:
            ordinary += is_ordinary(later)
        elif hits[rival].rule.cause != hit.rule.cause and not _provokes(number, rival, events, hits):
            left = min(left, _superseded(event, later, hits[rival], went_on=ordinary > 0))
    # A dying program may print a good deal after its error, but work after a mere warning means it lived.
    return score * left * (max(0.65, 0.985**ordinary) if gravity > SERIOUS else max(0.3, 0.92**ordinary))


def _provokes(first: int, then: int, events: Sequence[Event], hits: dict[int, Hit]) -> bool:
    """Whether event `then` is what comes of event `first`: a full disk, and at once a damaged file."""
    hit = hits.get(first)
    if hit is None or then - first > _CASCADE:
        return False
    # Go returns nil beside an error, and a program that only logs the error trips over the nil.
    unchecked = then == first + 1 and "nil pointer dereference" in events[then].messages[0]
    if not unchecked and hits[then].rule.cause not in _CONSEQUENCES.get(hit.rule.cause, ()):
        return False
    event = events[first]
    if event.has_trace and hit.rule.cause != "disk_full":  # That crash ended an earlier run.
        return False
    serious = min(hit.pattern.confidence, gravity_of(event, hit)) > SERIOUS
    return serious and is_after(events[then], event) and sum(map(is_ordinary, events[first + 1 : then])) <= 1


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
    if hit.pattern.confidence >= SURE_BUG:
        return 0.45 if apart else 0.6
    return 0.42 if own_crash else 0.92
