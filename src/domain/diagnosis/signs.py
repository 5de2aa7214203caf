"""What one event says of itself: how grave it is, and whether it is ordinary work."""

import re
from collections import defaultdict
from collections.abc import Iterable

from attrs import frozen

from ..logs.events import Event
from .matching import Hit

_BY_LEVEL = {"fatal": 1.0, "error": 1.0, "": 0.95, "warning": 0.56, "info": 0.42}
# The program says that it carries on.
TOLERATED = re.compile(
    r"\b(?:retry(?:ing)? in|retrying|will (?:retry|try)|reconnecting|falling back|ignor(?:ed|ing)|skip(?:ping)?"
    r"|non-?fatal|(?:continuing|proceeding) (?:without|with|anyway)|trying (?:again|another|port|next))\b",
    re.I,
)
_GIVES_UP = re.compile(
    r"\b(?:terminating|exiting|aborting|giving up|shutting down|fatal|uncaught)\b(?<!non-fatal)", re.I
)
_TROUBLE = re.compile(r"fail|error|unable|could ?n.?t|cannot|retry|again|attempt|reconnect|exit|abort|shut|stop", re.I)
PASSING = ("dependency_unreachable", "rate_limited")
REMOTE = (*PASSING, "auth_expired", "tls_error", "lock_held")
SERIOUS = 0.8


@frozen
class Weighed:
    """A cause's score from 0 to 1, and the hits that show it, the strongest first."""

    score: float
    hits: tuple[Hit, ...]


def group_by_cause(hits: Iterable[Hit]) -> Iterable[list[int]]:
    numbers: defaultdict[str, list[int]] = defaultdict(list)
    for hit in hits:
        numbers[hit.rule.cause].append(hit.event)
    return numbers.values()


def gravity_of(event: Event, hit: Hit) -> float:
    """How seriously the program itself took the event, from 0 to 1."""
    text = event.message(hit.message)
    tolerated = TOLERATED.search(text)
    if _GIVES_UP.search(text) and not (tolerated and event.level == "info"):
        return max(_BY_LEVEL[event.level], 0.9)
    return _BY_LEVEL[event.level] * (0.7 if tolerated else 1.0)


def is_ordinary(event: Event) -> bool:
    """Whether the event is the service at its work, rather than more of its trouble."""
    if event.level in ("error", "fatal") or event.has_trace or event.supervisor:
        return False
    heading = not event.level and event.messages[0].endswith(":")
    return not heading and not _TROUBLE.search(event.messages[0], 0, 300)


def is_after(later: Event, event: Event) -> bool:
    """Whether an event further down the log also happened later. Between streams, only dates can tell."""
    if later.stream == event.stream:
        return True
    return later.at is not None and event.at is not None and later.at > event.at + 0.1
