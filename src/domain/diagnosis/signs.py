"""What one event says of itself: how seriously the program took it, and whether it is ordinary work."""

from ..logs.events import LogEvent
from .matching import Hit, compiled
from .weights import Weight

_BY_LEVEL = {"": Weight.NO_LEVEL, "warning": Weight.WARNING, "info": Weight.INFO}
_CARRIES_ON = (
    r"\b(?:retry(?:ing)? in|retrying|will (?:retry|try)|reconnecting|falling back|ignor(?:ed|ing)|skip(?:ping)?"
    r"|non-?fatal|optional (?:plugin|module|feature|dependency)|(?:continuing|proceeding) (?:without|with|anyway)"
    r"|trying (?:again|another|port|next))\b"
)
_GIVES_UP = r"\b(?:terminating|exiting|aborting|giving up|shutting down|fatal|uncaught)\b(?<!non-fatal)"
_TROUBLE = r"fail|error|unable|could ?n.?t|cannot|retry|again|attempt|reconnect|exit|abort|shut|stop"
STREAM_LAG_SECONDS = 0.1
"""Standard output and standard error are collected apart, so dates closer than this give no order."""


def level_weights(event: LogEvent, hit: Hit) -> list[Weight]:
    """The weights for how lightly the program took the event. A line in which it gives up is never taken lightly."""
    text = event.message(hit.message)
    level, goes_on = _BY_LEVEL.get(event.level), carries_on(text)
    if compiled(_GIVES_UP).search(text) and not (goes_on and event.level == "info"):
        return [Weight.NO_LEVEL] if level else []
    return [weight for weight in (level, Weight.CARRIES_ON if goes_on else None) if weight]


def carries_on(text: str) -> bool:
    """Whether the program says that it retries, or does without."""
    return compiled(_CARRIES_ON).search(text) is not None


def skips_an_item(event: LogEvent) -> bool:
    """Whether an error is about one piece of work that the program has passed over."""
    return "skipped" in event.messages[0][:300]


def is_trouble(text: str) -> bool:
    """Whether a line speaks of a failure, a retry or a stop."""
    return compiled(_TROUBLE).search(text, 0, 300) is not None


def is_serious(event: LogEvent, hit: Hit) -> bool:
    """Whether the program did nothing to play the event down."""
    return all(weight is Weight.NO_LEVEL for weight in level_weights(event, hit))


def is_ordinary(event: LogEvent) -> bool:
    """Whether the event is the service at its work, rather than more of its trouble."""
    if event.level in ("error", "fatal") or event.has_trace or event.supervisor:
        return False
    heading = not event.level and event.messages[0].endswith(":")
    return not heading and not is_trouble(event.messages[0])


def is_after(later: LogEvent, event: LogEvent) -> bool:
    """Whether an event further down the log also happened later. Between streams, only dates can tell."""
    if later.stream == event.stream:
        return True
    return later.at is not None and event.at is not None and later.at > event.at + STREAM_LAG_SECONDS
