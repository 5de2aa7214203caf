"""A service's log as a whole: put together from its streams, or made into one where its supervisor has none."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf

from attrs import evolve

from ..errors import NurseError
from ..gaps import Gap
from ..moments import Span
from ..redaction import one_line
from ..services.service import Service
from .lines import Glimpse, Log, LogLine
from .pages import Page, When, fill_dates
from .streams import CLOCK_SLACK, LogStream

_SEARCHED_LINES = 50_000


def recent_log(streams: Sequence[LogStream], count: int) -> Log:
    """The last `count` lines of each stream, and the end of the failed run where later output has buried it.

    The stream that was written last comes last. A log whose secrets cannot be masked is withheld.
    """
    try:
        logs = [stream.recent(count) for stream in streams]
        told = any(line.run == "failed" for log in logs for line in log.lines)
        lines = _in_order(
            (*stream.end_of_failed_run(log.lines, count, told_elsewhere=told), *log.lines)
            for stream, log in zip(streams, logs, strict=True)
        )
    except NurseError as error:
        return Log(warnings=(str(error),), unread=True)
    warnings = tuple(dict.fromkeys(warning for log in logs for warning in log.warnings))
    return Log(lines=lines, warnings=warnings, unread=bool(warnings) and not lines)


def glimpse_of(streams: Sequence[LogStream]) -> Glimpse | None:
    """A glimpse of all the streams, each instance's kept apart. None if only a proper reading can tell."""
    parts = []
    for stream in streams:
        if (part := stream.glimpse()) is None:
            return None
        name = f"{stream.name} {stream.instance}"
        parts.append(evolve(part, lines=tuple(evolve(x, stream=name) for x in part.lines)) if stream.instance else part)
    if not parts or any(part.unread for part in parts):
        return parts[0] if parts and all(part.unread for part in parts) else None
    return Glimpse(lines=_in_order(part.lines for part in parts), whole=all(part.whole for part in parts))


def _in_order(streams: Iterable[Sequence[LogLine]]) -> tuple[LogLine, ...]:
    """By the date of each stream's last line. Standard error wins a near tie."""

    def written(lines: Sequence[LogLine]) -> float:
        return (lines[-1].at or -inf) + (CLOCK_SLACK if lines[-1].stream.startswith("stderr") else 0)

    return tuple(line for lines in sorted(filter(None, streams), key=written) for line in lines)


class LogAsStream(LogStream):
    """The one stream of a supervisor that only gives a service's last lines. `read` is its `log`."""

    def __init__(self, service: Service, read: Callable[[Service, int], Log]) -> None:
        self._service, self._read = service, read

    def pages(self, span: Span, lines: int | None = None) -> Iterator[Page]:
        count = _SEARCHED_LINES if lines is None or span.until else lines
        log = self._read(self._service, count)
        yield from (Page(gap=Gap(why=why)) for why in self._gaps(log))
        if log.lines or not log.unread:
            yield _page_of(log.lines)
        if max(Counter(line.stream for line in log.lines).values(), default=0) >= count:
            yield Page(gap=Gap(why=f"Only its last {count:,} lines were searched.", rules_out_ok=False))

    def glimpse(self) -> None:
        """Its `log` may know things that no line says, and costs no more."""

    def _gaps(self, log: Log) -> Iterator[str]:
        yield from log.warnings or ["Its supervisor did not say why. Read it by hand."] * log.unread
        for path in self._service.extra_logs:
            if all(line.stream != path for line in log.lines):
                yield one_line(f"{self._service.supervisor} gave no line of {path}. Look at it by hand.")


def _page_of(lines: Sequence[LogLine]) -> Page:
    lines = sorted(lines, key=lambda line: line.at or 0) if all(line.at for line in lines) else lines
    parts = [(text, line) for line in lines for text in line.text.split("\n")]
    texts = [text for text, _ in parts]
    stamps = [None if line.at is None else When(line.at, line.at, line.at) for _, line in parts]
    dates = fill_dates(texts, stamps, -inf, inf)
    return Page(texts, lambda *_: dates, dates[0].at if dates else None, streams=[line.stream for _, line in parts])
