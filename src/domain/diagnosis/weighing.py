"""Weighs the log of a run that died: which of its errors ended it? `weights.py` explains the model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import prod

from attrs import frozen

from ..logs.events import LogEvent
from .activity import is_error
from .ended import EndedLog
from .findings import Course, Factor
from .habits import Habits
from .matching import Hit, compiled, is_plain_bug
from .phrasing import is_boilerplate, substance
from .recovery import find_recoveries, has_recovered
from .signs import is_after, is_ordinary, is_serious, level_weights
from .weights import Weight

# The exception with which a program gives up, after it has logged why.
_WRAPPER = r"fail|giving up|gave up|unable|could ?n.?t|cannot (?:start|continue)|error while|exit|abort"
_CONSEQUENCE_WITHIN = 5
"""Events. A consequence is logged at once, with only a few lines of cleaning up in between."""
_LOOK_AHEAD = 200
"""Events. It bounds the work for one error, and ordinary lines have had their full effect long before."""


@frozen
class Weighed:
    """One cause in one run: its hits with the best first, and the factors that apply to that one."""

    hits: tuple[Hit, ...]
    factors: tuple[Factor, ...] = ()
    dropped: str | None = None
    """Why it is no finding whatever its score, if that is so."""
    course: Course = "lasting"

    @property
    def score(self) -> float:
        return self.hits[0].pattern.confidence * prod(factor.times for factor in self.factors)


def group_by_cause(hits: Iterable[Hit]) -> Iterable[list[int]]:
    """For each cause, the numbers of the events that show it."""
    numbers: defaultdict[str, list[int]] = defaultdict(list)
    for hit in hits:
        numbers[hit.rule.cause].append(hit.event)
    return numbers.values()


def weigh_death(log: EndedLog, run: range) -> Iterator[Weighed]:
    """Weigh each cause that was logged in the run whose events are numbered `run`."""
    hits = {number: hit for number, hit in log.hits.items() if number in run and not _is_chatter(hit, log.events)}
    events = log.events[: run.stop]
    recoveries = [n for n in find_recoveries(events, hits) if not log.habits(run).is_usual(n)] if hits else []
    for numbers in group_by_cause(hits.values()):
        # Later events only ever lower a score, so only a pattern's last few hits can be the best.
        recent = {(hits[n].pattern.match, events[n].level, events[n].stream): n for n in numbers}
        likely = {*recent.values(), *numbers[-4:]}
        tried = (
            Weighed((hits[n],), (*_factors(n, events, hits, recoveries), *_by_habits(hits[n], hits, log.habits(run))))
            for n in likely
        )
        best = max(tried, key=lambda one: (one.score, one.hits[0].event))
        others = (hits[number] for number in reversed(numbers) if number != best.hits[0].event)
        yield Weighed((*best.hits, *others), best.factors)


def _is_chatter(hit: Hit, events: Sequence[LogEvent]) -> bool:
    """supervisord warns of its own settings at every start, in words that a last-resort pattern takes for a fault."""
    is_weak = hit.pattern.confidence < Weight.DEFINITE.number and "symptom" not in hit.profile.traits
    return is_weak and events[hit.event].supervisor == "supervisord"


def _factors(
    number: int, events: Sequence[LogEvent], hits: dict[int, Hit], recoveries: Sequence[int]
) -> Iterator[Factor]:
    event, hit = events[number], hits[number]
    if event.supervisor:
        return
    yield from (weight.factor() for weight in level_weights(event, hit))
    serious = is_serious(event, hit)
    if any(_leads_to(earlier, number, events, hits) for earlier in range(number - _CONSEQUENCE_WITHIN, number)):
        yield Weight.CONSEQUENCE.factor()
    if has_recovered(hit, events, recoveries):
        crashed = event.has_trace or event.level == "fatal" or "passing" not in hit.profile.traits
        yield (Weight.SUCCESS_AFTER_CRASH if crashed and serious else Weight.RECOVERED).factor()
    rivals, ordinary = [], 0
    for rival in range(number + 1, min(number + _LOOK_AHEAD, len(events))):
        later = events[rival]
        if later.supervisor or not is_after(later, event):
            continue
        if rival not in hits:
            ordinary += is_ordinary(later)
        elif hits[rival].rule.cause != hit.rule.cause and not _leads_to(number, rival, events, hits):
            rivals.append(_later_error(event, later, hits[rival], worked_between=ordinary > 0))
    if strongest := min(filter(None, rivals), key=lambda rival: rival[1], default=None):
        yield strongest[0].factor(strongest[1])
    if ordinary:
        serious = serious and (hit.pattern.confidence >= Weight.DEFINITE.number or is_error(event))
        each = Weight.WORK_AFTER_ERROR if serious else Weight.WORK_AFTER_WARNING
        yield each.factor(max(each.number**ordinary, Weight.LEAST_AFTER_ERROR.number if serious else 0))


def _by_habits(hit: Hit, hits: dict[int, Hit], habits: Habits) -> Iterator[Factor]:
    """The factors that only the rest of the run can show: that the error is usual, or that an unusual one ended it."""
    number, events = hit.event, habits.events
    if habits.is_routine(number):
        yield (Weight.ROUTINE if habits.is_outlived(number) else Weight.ROUTINE_BUT_LAST).factor()
    elif not events[number].supervisor:
        unknown = (n for n in habits.numbers[-_CONSEQUENCE_WITHIN:] if n > number and n not in hits)
        last = next((n for n in unknown if _is_a_complaint(n, habits)), None)
        ordinary = sum(is_ordinary(events[n]) for n in range(number + 1, last or 0))
        is_apart = ordinary > (_CONSEQUENCE_WITHIN if is_serious(events[number], hit) else 0)
        if last and is_apart and is_after(events[last], events[number]):
            yield Weight.LATER_UNKNOWN_ERROR.factor()


def _is_a_complaint(number: int, habits: Habits) -> bool:
    event = habits.events[number]
    is_grave = habits.is_trouble(number) and event.level not in ("warning", "info") and not habits.is_usual(number)
    return is_grave and substance(event.messages[0]) > 2 and not is_boilerplate(event.messages[0])


def _leads_to(first: int, then: int, events: Sequence[LogEvent], hits: dict[int, Hit]) -> bool:
    """Whether event `then` is a consequence of event `first`, as a damaged file is of a full disk."""
    hit = hits.get(first)
    if hit is None or then - first > _CONSEQUENCE_WITHIN:
        return False
    # Go returns nil beside an error, and a program that only logs the error trips over the nil.
    unchecked = then == first + 1 and "nil pointer dereference" in events[then].messages[0]
    if not unchecked and hits[then].rule.cause not in hit.profile.leads_to:
        return False
    event = events[first]
    if event.has_trace and "lingers" not in hit.profile.traits:  # That crash ended an earlier run.
        return False
    sure = hit.pattern.confidence >= Weight.SURE.number and is_serious(event, hit)
    return sure and is_after(events[then], event) and sum(map(is_ordinary, events[first + 1 : then])) <= 1


def _later_error(event: LogEvent, later: LogEvent, hit: Hit, *, worked_between: bool) -> tuple[Weight, float] | None:
    """The weight that a later error of another cause, `hit`, puts on `event`, and what it multiplies the score by.

    A program that logs why it fails often throws something vaguer straight afterwards. But after a crash,
    a warning or ordinary work, a new stack trace stands alone.
    """
    if later.level in ("warning", "info") or "symptom" in hit.profile.traits:
        return None
    apart = worked_between or event.has_trace or event.level in ("warning", "info")
    own_crash = (
        apart and later.has_trace and not any(compiled(_WRAPPER).search(later.message(n)) for n in (hit.message, -1))
    )
    if own_crash or is_plain_bug(hit):
        return Weight.LATER_CRASH, Weight.LATER_CRASH.number
    if "catch_all" in hit.profile.traits:
        return Weight.LATER_EXCEPTION, Weight.LATER_EXCEPTION.number
    return Weight.LATER_CAUSE, 1 - (1 - Weight.LATER_CAUSE.number) * hit.pattern.confidence
