"""Groups log lines into events, so that a stack trace is one thing and its frames are not evidence."""

import re
from collections.abc import Iterable

from attrs import Factory, define

from ..redaction import printable, redact, shorten
from .lines import LogLine
from .peel import Level, peel

_MAX_RAW = 20_000
_MAX_MESSAGE = 1_200

_FRAME = re.compile(
    r"\s*(?:at (?:async |new )?(?:[\w$<\[/][^\s]*(?: \[as \w+\])? ?\(|\S+:\d+|<anonymous>)"
    r"|File \"[^\"]*\", line \d|from \S+:\d+:in |#\d+ +(?:\S+\(\d+\)|\{main\}|0x|\[internal)"
    r"|\.\.\. \d+ (?:more|common frames|lines matching)|goroutine \d+ .{0,40}\[|created by \S|\S+\.go:\d+(?: \+0x\w+)?$"
    r"|[\w./*()\[\]-]+\.[\w*()\[\].-]+\((?:0x|\{|\.\.\.\)|\)$)|\d+: +(?:0x\w+ |[\w<]+\S*::)|[Ss]tack (?:back)?trace:$"
    r"|--- End of (?:inner exception )?stack trace|Node\.js v\d+\.|note: run with `RUST_BACKTRACE)"
)
_CARET = re.compile(r"\s*~*\^[~^]*\s*$")
_TRACEBACK = "Traceback (most recent call last)"
_PYTHON_CHAIN = ("During handling of the above exception", "The above exception was the direct cause")
_CONTINUES = re.compile(
    r"\s|[}\])]+[,;]?$|Caused by|Emitted 'error' event|Require stack:|- /|DETAIL:|Next \S+Exception"
)


@define
class Event:
    """One thing that happened. `messages` are its lines, less frames and echoed source.

    Messages are not yet redacted: most are never looked at, and `message()` redacts those that are.
    """

    messages: list[str] = Factory(list)
    level: Level = ""
    stream: str = ""
    at: float | None = None
    certain_run: bool = False
    has_trace: bool = False
    frames: str = ""
    """Its last few frames, which tell the runtime."""

    def message(self, index: int) -> str:
        return shorten(redact(self.messages[index]).strip(), _MAX_MESSAGE)


class _Reader:
    """Reads one stream. A Python traceback needs state, since its message comes after its frames."""

    def __init__(self, events: list[Event]) -> None:
        self._events = events
        self._event: Event | None = None
        self._in_traceback = False
        self._chained = False
        self._source_follows = False

    def read(self, text: str, level: Level, line: LogLine) -> None:
        stripped = text.strip()
        if not stripped:
            return
        event = self._event
        if _TRACEBACK in text:
            # `logging.exception` prints its message first; any other line before a traceback is apart.
            logged = event is not None and event.level in ("warning", "error", "fatal") and not event.has_trace
            if event is None or not (self._chained or logged):
                event = self._begin(level, line)
            event.has_trace = self._in_traceback = True
            event.messages.append(text)
            self._chained = False
        elif event is not None and stripped.startswith(_PYTHON_CHAIN):
            self._chained = True
        elif _FRAME.match(text):
            event = event or self._begin("", line)
            self._frame(event, stripped)
        elif event is not None and _CARET.match(text):
            self._caret(event)
        elif event is None or not self._source(text):
            event = self._message(text, level, line)
        event.at = line.at if line.at is not None else event.at
        event.certain_run = line.run != "unknown"

    def _frame(self, event: Event, frame: str) -> None:
        event.has_trace = True
        event.frames = f"{event.frames[-300:]} {frame[:200]}"
        self._source_follows = frame.startswith('File "')
        self._in_traceback |= self._source_follows

    def _caret(self, event: Event) -> None:
        """Node prints a location, the source line and a caret before the error itself."""
        if not self._in_traceback and event.messages and not event.has_trace and not event.level:
            event.messages.pop()

    def _source(self, text: str) -> bool:
        """Whether `text` is source code that Python echoes under a frame."""
        follows, self._source_follows = self._source_follows, False
        if not self._in_traceback:
            return False
        body = text.lstrip(" |+")
        is_exception = re.match(r"[\w.]+(?:: |:?$)", body) is not None and not body.split(":")[0].islower()
        return not is_exception and (follows or text[0].isspace())

    def _message(self, text: str, level: Level, line: LogLine) -> Event:
        event = self._event
        if event is None or not (self._in_traceback or self._continues(event, text, level)):
            event = self._begin(level, line)
        self._in_traceback = False
        event.messages.append(text)
        return event

    @staticmethod
    def _continues(event: Event, text: str, level: Level) -> bool:
        if _CONTINUES.match(text) and not (level and text[0].isspace() and not event.has_trace):
            return len(event.messages) < 60
        # Java and Rust put the exception on the line after the one that announces it.
        if len(event.messages) == 1 and not event.has_trace and not level:
            announced = event.level and re.match(r"(?:\w+\.)+\w+(?:Exception|Error)\b", text)
            return bool(announced) or (event.messages[0].endswith(":") and "panicked at" in event.messages[0])
        return False

    def _begin(self, level: Level, line: LogLine) -> Event:
        self._event = Event(level=level, stream=line.stream)
        self._in_traceback = self._chained = False
        self._events.append(self._event)
        return self._event


def read_events(lines: Iterable[LogLine]) -> list[Event]:
    """The events in `lines`, oldest first."""
    events: list[Event] = []
    readers: dict[str, _Reader] = {}
    for line in lines:
        reader = readers.get(line.stream) or readers.setdefault(line.stream, _Reader(events))
        for text, level in peel(printable(line.text[:_MAX_RAW])):
            reader.read(printable(text), level, line)
    return [event for event in events if event.messages]
