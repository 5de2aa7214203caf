"""Reads a service's own log files, and works out from dates which run wrote each line.

Nothing in such a file separates one run from the next. What is known is each line's timestamp, if it has
one, and otherwise that it is no newer than the file; a line that these do not place is of unknown run.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf

from attrs import frozen

from ...domain.logs.lines import LogLine, RunLabel
from ...domain.redaction import mask_across_lines, one_line
from ...ports.host import Host
from .buried import buried_crash
from .dates import latest_offset, read_any_stamp, read_stamp, zone_offset
from .reading import CONTEXT_LINES, Piece, masking, read_back

TAIL_BYTES = 256 << 10
_SLACK = 0.05


@frozen(kw_only=True)
class Runs:
    """When the latest failed run began, and when the present one did, in epoch seconds."""

    failed: float | None
    current: float | None

    def of(self, earliest: float, latest: float) -> RunLabel:
        begin = self.failed if self.failed is not None else self.current
        if begin is not None and latest < begin - _SLACK:
            return "earlier"
        if self.current is not None:
            if earliest >= self.current + (0 if self.failed is None else _SLACK):
                return "current"
            return "failed" if latest < self.current else "unknown"
        return "failed" if begin is not None and earliest >= begin else "unknown"

    def label(self, texts: Sequence[str], dates: Sequence[tuple[float, float]], stream: str) -> list[LogLine]:
        """The lines of a stream, given the earliest and the latest moment at which each was written."""
        runs = {moments: self.of(*moments) for moments in set(dates)}
        return [
            LogLine(text, None if moments[0] == -inf else moments[0], stream, runs[moments])
            for text, moments in zip(texts, dates, strict=True)
        ]


def read_files(
    host: Host, paths: Mapping[str, str], lines: int, runs: Runs, mask: Callable[[str], str], warnings: list[str]
) -> list[LogLine]:
    """The last `lines` lines of each stream in `paths`; the stream that was written last comes last.

    A stream that is named by its path is a log that the service keeps itself. If the present run's output has pushed
    the end of the failed run out of those lines, that is put before them.
    """
    streams = {}
    for stream, path in paths.items():
        kept: list[LogLine] = []
        written, pieces, known = -inf, 0, len(warnings)
        for piece in read_back(host, path, limit=TAIL_BYTES, scrub=masking(mask), warnings=warnings):
            dated = date_lines(piece, own_file=stream == path)[-(lines - len(kept)) :]
            texts = mask_across_lines([mask(line) for line in piece.lines[-len(dated) - CONTEXT_LINES :]])
            kept[:0] = runs.label(texts[-len(dated) :], dated, stream)
            pieces += 1
            if piece.lines and not piece.rotated:
                written = piece.modified
            if len(kept) >= lines:
                break
        if stream == path and not pieces and len(warnings) == known:
            warnings.append(one_line(f"The log {path} does not exist. Correct `logs` in config.toml."))
        streams[stream] = written, kept, len(kept) >= lines or (pieces > 0 and not piece.complete)
    if runs.failed is not None and runs.current is not None:
        told = any(line.run == "failed" for _, kept, _ in streams.values() for line in kept)
        for stream, (written, kept, more) in streams.items():
            if more and stream != paths[stream] and written > runs.current:
                span = runs.failed, runs.current
                kept[:0] = buried_crash(host, paths[stream], kept, span, mask, told_elsewhere=told)
    return in_order((written, kept) for written, kept, _ in streams.values())


def in_order(streams: Iterable[tuple[float, list[LogLine]]]) -> list[LogLine]:
    """The lines of several streams, each given after the time of its last write. Standard error wins a near tie."""
    timed = [(written + (_SLACK if kept[0].stream == "stderr" else 0), kept) for written, kept in streams if kept]
    return [line for _, kept in sorted(timed, key=lambda stream: stream[0]) for line in kept]


def date_lines(piece: Piece, *, own_file: bool = False) -> list[tuple[float, float]]:
    """For each line, the earliest and the latest moment at which it can have been written.

    A file that the service keeps itself is an `own_file`. It outlasts runs, so any stamp in it is worth believing.
    """
    stamps = [
        read_any_stamp(line[:4000], piece.modified) if own_file else read_stamp(line[:4000]) for line in piece.lines
    ]
    last = next((stamp for stamp in reversed(stamps) if stamp), None)
    offset = zone_offset(last[0], piece.modified) if last else None
    if last and own_file and offset is None:
        offset = latest_offset(last[0], piece.modified)
    dates: list[tuple[float, float]] = []
    earliest, undated = -inf, 0
    for stamp in stamps:
        at = stamp[0] - (0 if stamp[1] else offset or 0) if stamp and (stamp[1] or offset is not None) else inf
        if at > piece.modified + 1:
            undated += 1
            continue
        latest = min(at + (1 if at.is_integer() else 0), piece.modified)
        dates += [(earliest, latest)] * undated
        dates.append((at, latest))
        earliest, undated = at, 0
    dates += [(earliest, piece.modified)] * undated
    if dates and not piece.rotated:
        dates[-1] = dates[-1][1], dates[-1][1]
    return dates
