"""Reads just enough of a running service's log files to tell whether they are worth a proper reading."""

import posixpath
from collections.abc import Hashable, Mapping
from functools import lru_cache
from math import inf
from typing import cast

from ...domain.logs.lines import DEFAULT_LINES, RECENT_LINES, Glimpse
from ...ports.host import Host, HostError
from .reading import Piece, is_discarded, rotated_from, whole_lines
from .runs import TAIL_BYTES, Runs, date_lines, in_order

_LINES = RECENT_LINES + 4
"""A few more than are judged, which shows that the oldest of those is not the end of a longer event."""
_FIRST_BYTES = 8 << 10
"""Enough for that many lines of 340 characters."""
_CREATED_WITHIN = 1.0
"""Seconds. A supervisor creates a log as it starts the run, so an empty one that is newer has been emptied since."""


def glimpse_files(host: Host, paths: Mapping[str, str], runs: Runs) -> Glimpse | None:
    """The present run's last lines in each stream of `paths`, unmasked, dated and labelled as `read_files` does.

    It is None when only a full read can tell: a file cannot be read, or this run's last lines were rotated away.
    """
    streams, whole = [], True
    for stream, path in paths.items():
        if is_discarded(path):
            continue
        try:
            piece = _end_of(host, path)
            if len(piece.lines) < RECENT_LINES and _rotated_in_this_run(host, path, piece, runs):
                return None
        except HostError:
            return None
        if runs.of(-inf, piece.modified) in ("earlier", "failed"):
            continue
        lines = runs.label(piece.lines, date_lines(piece, own_file=stream == path), stream)
        present = [line for line in lines if line.run in ("current", "unknown")]
        whole &= piece.complete or len(present) < len(lines)
        streams.append((piece.modified, present))
    return Glimpse(lines=tuple(in_order(streams)), whole=whole)


def _end_of(host: Host, path: str) -> Piece:
    """The file's last lines. There are more if some are indented or blank, as one stack trace can fill the few."""
    for limit in (_FIRST_BYTES, TAIL_BYTES):
        tail = host.tail(path, limit=limit, scrub=lambda _: "")
        lines = whole_lines(tail)
        wanted = DEFAULT_LINES if any(not line[:1].strip() for line in lines[-_LINES:]) else _LINES
        if tail.complete or len(lines) > wanted:
            break
    return Piece(lines[-wanted:], tail.modified, False, tail.complete and len(lines) <= wanted)


def _rotated_in_this_run(host: Host, path: str, piece: Piece, runs: Runs) -> bool:
    began = runs.current or 0.0
    if piece.modified < began + (0 if piece.lines else _CREATED_WITHIN):
        return False
    folder, name = posixpath.split(path)
    older = _rotated_files(cast(Hashable, host), folder, host.stat(folder).modified).get(name, ())
    return any(host.stat(posixpath.join(folder, other)).modified >= began for other in reversed(older))


@lru_cache(maxsize=8)
def _rotated_files(host: Host, folder: str, _modified: float) -> Mapping[str, list[str]]:
    """The rotated files of each log in a folder. All of pm2's apps share one, which is listed once while unchanged."""
    files: dict[str, list[str]] = {}
    for entry in host.listdir(folder):
        if live := rotated_from(entry):
            files.setdefault(live, []).append(entry)
    return files
