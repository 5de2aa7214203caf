"""Sets aside the ticks on which a log ends. A timer goes on firing in a program that has stopped working."""

from collections.abc import Sequence

from ..logs.events import LogEvent
from .activity import activity_of, is_debug
from .matching import compiled
from .present import JUDGED_EVENTS, Present
from .recovery import RENEWED

_TICK = r"\b(?:heart ?beat|tick|(?:still )?alive|keep-?alive|uptime)\b"
_NO_NEWS = rf"{_TICK}|\b(?:info|debug|trace|level|msg|time|pid|seq)\b|\[[^\]]{{0,40}}\]|\S{{0,40}}\d\S{{0,40}}"
# A heartbeat that went through is more than a timer.
_ANSWERED = r"\b(?:ok|sent|ack\w{0,9}|succe\w{0,9}|done|received|reconnected|connected)\b"
# A program that tries again and logs no further error has got through.
_AT_WORK = r"ing\b|\b(?:poll|no|got|received)\b"
_LEAST_UNDATED = 3
"""Ticks in a row. With fewer, a stream that has no dates may be working between them."""
_BELIEVED = 300
"""Seconds. Where it cannot be seen that ticks alone have followed a failure, that is assumed for this long."""


def before_the_ticks(present: Present) -> Present | None:
    """The log less the ticks that end each stream, or None if there are none or they may hide some work."""
    events = present.events
    kept = {stream: _without_last_ticks(numbers, events) for stream, numbers in present.streams.items()}
    numbers = sorted(number for stream in kept.values() for number in stream)
    if not numbers or len(numbers) == len(events):
        return None
    last = max(numbers, key=lambda n: (events[n].at or 0, n))
    restarted = present.service is not None and present.service.restarts
    for stream, own in kept.items():
        ticks = present.streams[stream][len(own) :]
        if ticks and own and restarted and not events[own[-1]].certain_run:
            return None  # The ticks may be all that a new run has logged.
        if ticks and stream != events[last].stream and not _hides_no_work(own, ticks, last, present):
            return None
    return present.narrowed(numbers)


def _without_last_ticks(numbers: Sequence[int], events: Sequence[LogEvent]) -> Sequence[int]:
    end = len(numbers)
    while end and _is_a_tick(events[numbers[end - 1]]):
        end -= 1
    return numbers[:end]


def _is_a_tick(event: LogEvent) -> bool:
    """Whether the event says that the program is alive and no more, give or take a word, or is idle debugging."""
    text = event.messages[0][:300]
    if event.level not in ("", "info") or event.has_trace or compiled(_ANSWERED).search(text):
        return False
    if not compiled(_TICK).search(text):
        return is_debug(text) and not compiled(_AT_WORK).search(text) and activity_of(event) == "attempt"
    words = compiled(r"[a-z][\w.]*").findall(compiled(_NO_NEWS).sub(" ", text))
    return len(words) <= 1


def _hides_no_work(own: Sequence[int], ticks: Sequence[int], failure: int, present: Present) -> bool:
    """Whether another stream, which holds `own` and then `ticks`, has logged nothing else since the failure."""
    events, failed = present.events, present.events[failure].at
    earliest = events[own[-1] if own else ticks[0]].at
    if (not own and len(ticks) < JUDGED_EVENTS) or (earliest is not None and failed and earliest <= failed):
        return True
    if own and compiled(rf"{RENEWED}|reconnected|recovered|restarted").search(events[own[-1]].messages[0][:300]):
        return False
    return len(ticks) >= _LEAST_UNDATED and present.age(failure) < _BELIEVED
