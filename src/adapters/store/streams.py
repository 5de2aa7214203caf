"""Reads files, pipes and gzip data a chunk at a time, up to a limit."""

import os
import select
import time
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

GZIP_MARK = b"\x1f\x8b"
PIPE_SECONDS = 60
"""How long a pipe may stay open. A command that prints a log ends well within it; `tail -f` never ends."""
_MAX_MEMBERS = 250_000
"""`gzip >> FILE` adds a member each time, and this is one a minute for half a year. Even an empty one takes time."""
CHUNK = 1 << 16
"""What a pipe holds on Linux."""


class LimitError(ValueError):
    """The input is past a limit. The message says which, as a clause that begins with "it"."""


def open_without_waiting(path: str | os.PathLike[str], flags: int) -> int:
    """An `opener` for `open`. The usual one waits for ever on a named pipe that has no writer."""
    return os.open(path, flags | os.O_NONBLOCK)


def read_chunks(descriptor: int) -> Iterator[bytes]:
    """Yield the rest of an open file. Raises LimitError if it has not ended after PIPE_SECONDS.

    A terminal has no deadline, since a person is typing or pasting there.
    """
    deadline, typed = time.monotonic() + PIPE_SECONDS, os.isatty(descriptor)
    waiting = select.poll()
    waiting.register(descriptor, select.POLLIN)
    while True:
        left = deadline - time.monotonic()
        if typed:
            select.select([descriptor], [], [])
        elif left <= 0 or not waiting.poll(left * 1000):
            raise LimitError(f"it has not ended after {PIPE_SECONDS} s")
        if not (chunk := os.read(descriptor, CHUNK)):
            return
        yield chunk


def limited(chunks: Iterable[bytes], limit: int, verb: str = "holds") -> Iterator[bytes]:
    """Pass chunks on, and raise LimitError once they come to more than `limit` bytes."""
    total = 0
    for chunk in chunks:
        total += len(chunk)
        if total > limit:
            raise LimitError(f"it {verb} more than {limit >> 20:,} MB")
        yield chunk


def peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Return the first `size` bytes, or as many as there are, and the chunks with nothing taken from them."""
    head = b""
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head[:size], chain([head], chunks)


def read_content(descriptor: int, limit: int) -> Iterator[bytes]:
    """Yield what an open file holds, unpacked if it is gzip. Raises as `read_chunks` and `gunzip` do."""
    mark, chunks = peek(read_chunks(descriptor), len(GZIP_MARK))
    return gunzip(chunks, limit) if mark == GZIP_MARK else limited(chunks, limit)


def gunzip(chunks: Iterable[bytes], limit: int) -> Iterator[bytes]:
    """Unpack gzip data of at most `limit` bytes, packed or unpacked.

    Raises LimitError past that, EOFError if the data is cut short, and zlib.error if it is damaged. The gzip
    module is not used because it reads headers, padding and empty members without yielding, and so without a limit.
    """
    return limited(_members(limited(chunks, limit)), limit, "unpacks to")


def _members(chunks: Iterable[bytes]) -> Iterator[bytes]:
    member, count = None, 0
    for chunk in chunks:
        packed = chunk
        while packed:
            if member is None:
                if not (packed := packed.lstrip(b"\0")):  # Zeros may pad the end of a member.
                    break
                member, count = zlib.decompressobj(wbits=zlib.MAX_WBITS + 16), count + 1
                if count > _MAX_MEMBERS:
                    raise LimitError(f"it is made of more than {_MAX_MEMBERS:,} gzip members")
            yield member.decompress(packed, CHUNK)
            packed = member.unused_data if member.eof else member.unconsumed_tail
            member = None if member.eof else member
    if member is not None:
        yield member.flush()
        raise EOFError("the gzip data is cut short")
