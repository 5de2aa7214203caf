"""Takes apart the engine's answer for a log, in which each character is one byte.

Each entry is a frame: a byte for the stream, three zeros, the length, and a timestamp before the text. A container with
a terminal has no frames. A line of over 16 kB comes as several entries, of which only the last ends in a line break.
"""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from ....domain.logs.lines import masked_by_stream
from ....domain.redaction import redact_lines

_STREAMS = {"\x01": "stdout", "\x02": "stderr", "\x03": "engine"}
_STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d) "
_HEADER = 8
_LONGEST_LINE = 20_000
_RUN_APART = 0.05
"""Seconds. The pieces of one line share a timestamp, or nearly; a run's unfinished last line is not continued."""


class EngineLine(NamedTuple):
    """One line. The stream "engine" holds the engine's own complaint, if it could not read on."""

    at: float
    stream: str
    text: str


def parse(body: str) -> tuple[list[EngineLine], int]:
    """The lines, oldest first, and how many entries they came in."""
    lines: list[EngineLine] = []
    unfinished: dict[str, tuple[int, list[str]]] = {}
    count, at = 0, 0.0
    for count, (stream, payload) in enumerate(_payloads(body), 1):  # noqa: B007
        stamp, _, text = payload.partition(" ")
        try:
            at = datetime.fromisoformat(stamp).timestamp()
        except (ValueError, OverflowError):
            text = payload
        if not unfinished and text.endswith("\n") and text.isascii():  # Nearly every line.
            lines.append(EngineLine(at, stream, text.rstrip("\r\n").replace("\n", " ")))
            continue
        begun = unfinished.pop(stream, None)
        if begun is not None and (len(begun[1][-1]) >= 1 << 13 or at - lines[begun[0]].at < _RUN_APART):
            begun[1].append(text)
        else:
            _finish(lines, begun)
            begun = len(lines), [text]
            lines.append(EngineLine(at, stream, ""))
        if text.endswith("\n"):
            _finish(lines, begun)
        else:
            unfinished[stream] = begun
    for begun in unfinished.values():
        _finish(lines, begun)
    return lines, count


def _finish(lines: list[EngineLine], begun: tuple[int, list[str]] | None) -> None:
    if begun is not None:
        text, (at, stream, _) = "".join(begun[1]).rstrip("\r\n").replace("\n", " "), lines[begun[0]]
        if not text.isascii():
            text = text.encode("latin-1", "replace").decode("utf-8", "replace")
        lines[begun[0]] = EngineLine(at, stream, text)


def _payloads(body: str) -> Iterator[tuple[str, str]]:
    if body[1:4] != "\0\0\0":
        yield from (("stdout", one) for one in re.split(rf"(?={_STAMP})", body) if one)
        return
    start = 0
    while start + _HEADER <= len(body):
        end = start + _HEADER + int.from_bytes(body[start + 4 : start + _HEADER].encode("latin-1", "replace"))
        if end > len(body):
            return  # The cap fell inside it, perhaps inside a secret.
        yield _STREAMS.get(body[start], "stdout"), body[start + _HEADER : end]
        start = end


def scrubbing(mask: Callable[[str], str]) -> Callable[[str], str]:
    """The scrub for a log: the same frames, masked and redacted."""

    def scrub(body: str) -> str:
        entries, _ = parse(body)
        streams = [one.stream for one in entries]
        texts = masked_by_stream(
            [one.text for one in entries],
            streams,
            lambda own: redact_lines([mask(text)[:_LONGEST_LINE] for text in own]),
        )
        return "".join(map(_frame, entries, texts))

    return scrub


def _frame(entry: EngineLine, text: str) -> str:
    payload = f"{datetime.fromtimestamp(entry.at, UTC).isoformat()} {text}\n".encode("utf-8", "replace")
    mark = next(mark for mark, name in _STREAMS.items() if name == entry.stream)
    return f"{mark}\0\0\0{(len(payload).to_bytes(4) + payload).decode('latin-1')}"
