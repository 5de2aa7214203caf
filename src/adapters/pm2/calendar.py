"""Dates the lines of `pm2.log`, which are in the daemon's local time and name no zone.

The zone comes from anchors: starts that are in the log and, as epoch times, in the process list too. It moves
at daylight saving, so it is carried from line to line, and corrected wherever it would put them out of order.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

from ...domain.services.restarts import HOUR
from ..logfiles.dates import read_stamp, zone_offset
from .events import Line

# More than a clock's small corrections, and less than any change of zone.
_OUT_OF_ORDER = 600.0
_ZONE_CHANGES = (0, HOUR / 2, HOUR)


def date_lines(
    lines: Sequence[Line], starts: Iterable[tuple[Line, float]], *, now: float, local_offset: float
) -> float | None:
    """Set each line's `at`. `starts` pairs lines with the moments that they may stand for, surest first.

    Returns the end of the latest silence in which the clocks may have gone forward unnoticed, if there is one.
    The lines before it may be an hour younger than they are dated.
    """
    read = cache(read_stamp)
    local: dict[Line, float] = {}
    for line in lines:
        if stamp := read(line.stamp):
            line.at = stamp[0]
            if not stamp[1]:
                local[line] = stamp[0]
    anchors: dict[Line, float] = {}
    for line, moment in starts:
        offset = zone_offset(local[line], moment) if line in local else None
        if offset is not None and abs(offset - next(iter(anchors.values()), offset)) in _ZONE_CHANGES:
            anchors.setdefault(line, offset)
    order = list(local)
    if not order:
        return None
    newest = max((number for number, line in enumerate(order) if line in anchors), default=len(order) - 1)
    offset = anchors.get(order[newest], local_offset)
    _date_forwards(order[newest:], local, offset, now)
    return _date_backwards(order[: newest + 1], local, anchors, offset)


def _date_forwards(lines: Sequence[Line], local: dict[Line, float], offset: float, now: float) -> None:
    before = local[lines[0]]
    for line in lines:
        if local[line] < before - _OUT_OF_ORDER:
            offset -= HOUR
        elif _OUT_OF_ORDER < local[line] - offset - now <= HOUR + 1:
            offset += HOUR
        line.at, before = local[line] - offset, local[line]


def _date_backwards(
    lines: Sequence[Line], local: dict[Line, float], anchors: dict[Line, float], offset: float
) -> float | None:
    # For each line, the offset of the last anchor up to it, and whether an hour's silence lies between them.
    behind: dict[Line, tuple[float | None, bool]] = {}
    anchored, silent, before = None, False, local[lines[0]]
    for line in lines:
        anchored, silent = anchors.get(line, anchored), line not in anchors and (silent or local[line] - before >= HOUR)
        behind[line], before = (anchored, silent), local[line]
    doubtful = None
    for later, line in pairwise(reversed(lines)):
        step, (anchored, another_silence) = local[later] - local[line], behind[line]
        if line in anchors:
            offset = anchors[line]
        elif step < -_OUT_OF_ORDER:
            offset += HOUR
        elif anchored is not None and 0 < offset - anchored <= step and not another_silence:
            offset = anchored
        elif step >= HOUR and anchored != offset:
            doubtful = doubtful or later.at
        line.at = local[line] - offset
    return doubtful
