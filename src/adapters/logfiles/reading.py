"""Reads the end of a log file, going on into its rotated predecessors when it is short."""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from attrs import frozen

from ...domain.redaction import one_line, redact_lines
from ...ports.host import Host, HostError, Scrub, Tail

CONTEXT_LINES = 250
"""Read above the wanted lines, since a key or an argument list may begin there."""
_ROTATED_FILES = 2
_CANDIDATES = 40
_MAX_LINE = 20_000
# pm2-logrotate's NAME__DATE.log, then logrotate's NAME.log.1 and NAME.log-DATE
_ROTATED = r"(?:(.*)__\d[\w.:-]*?(\.(?!gz$)[a-zA-Z]\w*+|)|(.*?)(?:\.\d{1,2}|-\d[\d-]{5,}))(?:\.gz)?"


@frozen
class Piece:
    """Lines from one file. `modified` is when the last was written or, if `rotated`, some time after."""

    lines: list[str]
    modified: float
    rotated: bool
    complete: bool


def masking(mask: Callable[[str], str]) -> Scrub:
    """The scrub for a service's log: what a diagnosis would do to each line, done to all of them."""
    return lambda text: "\n".join(redact_lines([mask(line)[:_MAX_LINE] for line in text.split("\n")]))


def read_back(host: Host, path: str, *, limit: int, scrub: Scrub, warnings: list[str]) -> Iterator[Piece]:
    """Yield the file's end, then the ends of the files rotated out of it, while nothing lies between."""
    if is_discarded(path):
        return
    for name in _newest_first(host, path):
        try:
            tail = host.tail(name, limit=limit, scrub=scrub)
        except HostError as error:
            if error.kind != "missing":
                warnings.append(one_line(f"A log could not be read: {error}. Look at it by hand."))
            continue
        yield Piece(whole_lines(tail), tail.modified, name != path, tail.complete)
        if not tail.complete:
            return


def is_discarded(path: str) -> bool:
    """Whether output that is sent to `path` is kept in no file."""
    return path.startswith("/dev/") or path in ("", "NULL")


def rotated_from(name: str) -> str | None:
    """The name of the live log that the file called `name` was rotated out of, if it looks like such a file."""
    found = re.fullmatch(_ROTATED, name)
    return "".join(found.groups("")) if found else None


def whole_lines(tail: Tail) -> list[str]:
    """Its lines. One that the cap cut in two is left blank."""
    lines = tail.text.removesuffix("\n").split("\n") if tail.text else []
    if lines and not tail.complete:
        # The cap fell inside the first line, perhaps inside a secret that can no longer be recognised.
        lines[0] = "[a line too long to read]" if len(lines) == 1 else ""
    return lines


def _newest_first(host: Host, path: str) -> Iterator[str]:
    yield path
    folder, name = posixpath.split(path)
    stem = posixpath.splitext(name)[0]
    dated = []
    with suppress(HostError):
        others = [entry for entry in host.listdir(folder) if entry.startswith(stem) and rotated_from(entry) == name]
        for other in others[-_CANDIDATES:]:
            with suppress(HostError):
                dated.append((host.stat(posixpath.join(folder, other)).modified, other))
    for _, other in sorted(dated, reverse=True)[:_ROTATED_FILES]:
        yield posixpath.join(folder, other)
