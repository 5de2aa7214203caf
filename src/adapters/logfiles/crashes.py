"""Reads the parts of a log file that may hold the last words of some crashes."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from ...domain.logs.lines import LogLine
from ...domain.redaction import mask_across_lines
from ...domain.timeline.occurrences import LogFile, Occurrence
from ...ports.host import Host
from .buried import BURIED_BYTES
from .dates import read_any_stamp, zone_offset
from .reading import masking
from .rotation import Piece, read_back

_UNDATED_LINES = 2000
"""Sixteen stack traces, which is where pm2 gives up, several times over. Each line has to be matched."""
_DATED_SHARE = 0.9


def read_crash_file(
    host: Host, path: str, crashes: Sequence[Occurrence], mask: Callable[[str], str], utc_offset: float
) -> LogFile | None:
    """The file with those rotated out of it, or None if they hold nothing.

    A stamp without a zone is taken to be at `utc_offset`, unless the time of the file's last write shows otherwise.
    """
    for limit in (256 << 10, BURIED_BYTES):
        pieces = [
            one for one in read_back(host, path, limit=limit, scrub=masking(lambda: mask), warnings=[]) if one.lines
        ]
        if not pieces:
            return None
        lines = [line for piece in reversed(pieces) for line in _stamped(piece, utc_offset)]
        dates = [at for _, at in lines if at is not None]
        dated = len(dates) > _DATED_SHARE * sum(bool(text.strip()) for text, _ in lines)
        if pieces[-1].complete or not dated or dates[0] < crashes[0].last_words_from:
            break
    kept = _near(lines, crashes) if dated else lines[-_UNDATED_LINES:]
    texts = mask_across_lines([mask(text) for text, _ in kept])
    return LogFile(
        lines=[LogLine(text, at) for text, (_, at) in zip(texts, kept, strict=True)],
        crashes=crashes,
        modified=pieces[0].modified,
        dated=dated,
        complete=pieces[-1].complete and len(kept) == len(lines),
        rotated=pieces[0].rotated,
    )


def _stamped(piece: Piece, utc_offset: float) -> list[tuple[str, float | None]]:
    stamps = [read_any_stamp(line[:4000], piece.modified) for line in piece.lines]
    last = next(filter(None, reversed(stamps)), None)
    shown = None if last is None or piece.rotated else zone_offset(last[0], piece.modified)
    offset = utc_offset if shown is None else shown
    return [
        (line, stamp and stamp[0] - (0 if stamp[1] else offset))
        for line, stamp in zip(piece.lines, stamps, strict=True)
    ]


def _near(lines: Sequence[tuple[str, float | None]], crashes: Sequence[Occurrence]) -> list[tuple[str, float | None]]:
    """The lines written shortly before a crash. One without a stamp, or out of order, takes the date before it."""
    kept: list[tuple[str, float | None]] = []
    ends, at = [crash.at + 1 for crash in crashes], 0.0
    for text, stamp in lines:
        at = max(at, stamp or 0)
        following = bisect_left(ends, at)
        if following < len(ends) and crashes[following].last_words_from - 1 <= at:
            kept.append((text, at))
    return kept
