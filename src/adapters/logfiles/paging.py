"""Reads a log file from its end back, a page at a time, and then each file that was rotated out of it."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import NamedTuple

from ...domain.logs.pages import Page, Source, When, fill_dates
from ...domain.moments import Span
from ...domain.quantities import size
from ...domain.redaction import printable
from ...ports.host import Host, HostError
from ...ports.logs import ReadsFileParts
from .reading import masking, rotated_from
from .stamps import Stamps

PAGE_BYTES = 128 << 10
_PROBE_BYTES = 32 << 10
_LONGEST_LINE = 1 << 20
_IN_MEMORY = 32 << 20
"""How much is kept of a file that cannot be read in parts, such as a gzipped one. pm2-logrotate rotates at 10 MB."""
_SKIPPING = 8
"""Unpacking bytes, or passing over them, is about this many times as fast as searching them."""
_MOST_ROTATED = 400
"""More than a year of daily files."""
_TOO_LONG = "[a line too long to read]"
_OTHER_PACKING = r"\.(?:xz|zst|bz2|lz4|zip)$"


class _File(NamedTuple):
    read: Callable[[int, int], bytes]
    """The bytes from one offset up to another."""
    size: int
    modified: float
    whole: bool = True
    cost: int = 0


def file_pages(host: Host, path: str, span: Span, mask: Callable[[str], str], *, if_missing: str) -> Iterator[Page]:
    """The log's pages, newest first, from about the end of `span`. `if_missing` is the gap if `path` does not exist."""
    stamps, files = Stamps(), [(path, inf), *_rotated(host, path)]
    for number, (name, modified) in enumerate(files):
        if span.since is not None and modified < span.since:
            yield Page(latest=modified)
            return
        began = files[number + 1][1] if number + 1 < len(files) else -inf
        try:
            file = _open(host, name, mask)
            stamps.learn_zone(_lines_at(file, file.size - _PROBE_BYTES), file.modified)
            yield Page(cost=file.cost)
            yield from _pages(file, _end_of(span, file, stamps), began, stamps, mask, name)
            if not file.whole:
                yield Page(gap=f"Only the last {size(file.size)} of {name} can be searched. Read the rest by hand.")
        except HostError as error:
            gone = error.kind == "missing" and name == path
            yield Page(gap=if_missing if gone else f"A log could not be read: {error}. Look at it by hand.")


def configured_sources(host: Host, paths: Sequence[str], span: Span, mask: Callable[[str], str]) -> list[Source]:
    """The files that config.toml gives a service. Each is a stream that is named by its path."""
    gone = "The log {} does not exist. Correct `logs` in config.toml."
    return [Source(path, file_pages(host, path, span, mask, if_missing=gone.format(path))) for path in paths]


def _rotated(host: Host, path: str) -> list[tuple[str, float]]:
    """The files that were rotated out of a log, newest first, each with the time of its last write."""
    folder, name = posixpath.split(path)
    stem, found = posixpath.splitext(name)[0], []
    with suppress(HostError):
        entries = [entry for entry in host.listdir(folder) if entry.startswith(stem)]
        for entry in [one for one in entries if rotated_from(re.sub(_OTHER_PACKING, "", one)) == name][-_MOST_ROTATED:]:
            with suppress(HostError):
                numbered = re.match(r"\.(\d+)", entry.removeprefix(name))
                other = posixpath.join(folder, entry)
                modified = host.stat(other).modified
                found.append((-int(numbered[1]) if numbered else 0, int(modified), other, modified))
    return [(other, modified) for _, _, other, modified in sorted(found, reverse=True)]


def _open(host: Host, path: str, mask: Callable[[str], str]) -> _File:
    if re.search(_OTHER_PACKING, path):
        raise HostError("failed", f"{path} is compressed, and not with gzip")
    if path.endswith(".gz") or not isinstance(host, ReadsFileParts):
        tail = host.tail(path, limit=_IN_MEMORY, scrub=masking(mask))
        data = tail.text.encode()
        return _File(
            lambda start, end: data[start:end], len(data), tail.modified, tail.complete, len(data) // _SKIPPING
        )
    opened = host.part(path, start=0, limit=0)

    def read(start: int, end: int) -> bytes:
        part = host.part(path, start=start, limit=end - start)
        if part.identity != opened.identity or part.size < opened.size:
            raise HostError("failed", f"{path} was rotated or emptied during the search")
        return part.data

    return _File(read, opened.size, opened.modified)


def _lines_at(file: _File, start: int) -> list[str]:
    """A sample of unmasked lines, for their dates alone."""
    start = max(start, 0)
    text = file.read(start, min(start + _PROBE_BYTES, file.size)).decode(errors="replace")
    return printable(text).split("\n")[1 if start else 0 :]


def _end_of(span: Span, file: _File, stamps: Stamps) -> int:
    """An offset after which all lines are newer than the span, by bisection. A place without dates is kept."""
    low, high = 0, file.size
    while span.until is not None and high - low > _PROBE_BYTES:
        middle = (low + high) // 2
        lines = _lines_at(file, middle)
        ends = stamps.first(lines, file.modified), stamps.first(reversed(lines), file.modified)
        if any(ends) and all(when.earliest > span.until for when in ends if when):
            high = middle
        else:
            low = middle
    return min(high + 2 * _PROBE_BYTES, file.size)


def _pages(
    file: _File, end: int, began: float, stamps: Stamps, mask: Callable[[str], str], name: str
) -> Iterator[Page]:
    latest = file.modified
    for data in _whole_lines(file, end):
        if isinstance(data, int):
            yield Page(cost=data // _SKIPPING, latest=latest)
            continue
        lines = [_TOO_LONG] if data is None else mask(data.decode(errors="replace")).split("\n")
        gap = f"{name} has a line of over {size(_LONGEST_LINE)}, which was not searched." if data is None else ""
        first, last = stamps.first(lines, file.modified), stamps.first(reversed(lines), file.modified)
        dater = partial(_date, stamps, file.modified, began, latest)
        newest = max(latest, last.latest) if last else latest
        yield Page(lines, dater, first=first and first.at, latest=newest, cost=len(data or b""), gap=gap)
        if first and last:
            latest = max(first.latest, last.latest)  # One stray date must not end a search.


def _date(
    stamps: Stamps, modified: float, began: float, latest: float, lines: Sequence[str], part: slice
) -> list[When]:
    dates = fill_dates(lines, [stamps.of(line, modified) for line in lines], began, latest)[part]
    # The next date may be in a newer file, and the one before in an older. This file's own times then say more.
    return [
        When(None, min(max(when.earliest, began), modified), min(when.latest, modified)) if when.at is None else when
        for when in dates
    ]


def _whole_lines(file: _File, end: int) -> Iterator[bytes | int | None]:
    """Runs of whole lines from `end` back. None stands for a line that is too long, and a number for bytes passed over.

    A line that a limit cuts in two is left out, since a secret in it could no longer be recognised.
    """
    rest, skipping, at_end = b"", end < file.size, True
    while end > 0:
        start = max(end - PAGE_BYTES, 0)
        # Truncating a file under a writer that does not append leaves a run of zeros before its first line.
        data = file.read(start, end).replace(b"\0", b"") + rest
        passed, end = end - start, start
        if skipping:
            data, found, _ = data.rpartition(b"\n")
            skipping = not found
        elif at_end:
            data = data.removesuffix(b"\n")
        at_end = False
        rest, found, lines = data.partition(b"\n")
        if start == 0 and file.whole and not skipping:
            yield data
        elif found:
            yield lines
        elif len(rest) > _LONGEST_LINE:
            rest, skipping = b"", True
            yield None
        else:
            yield passed
