"""Reads the end of a saved or piped log, however it was encoded or packed."""

import gzip
import io
import re
import sys
import zlib

from ...domain.encoding import decode, encoding_of
from ...domain.errors import NurseError
from ...domain.redaction import one_line

_KEPT = 4 << 20
_CHUNK = 1 << 20
_HEAD = 2000
_CONTROL = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f]")


def read_saved_log(name: str) -> tuple[str, list[str]]:
    """The text of the file, or of standard input for "-", and any warnings about it."""
    shown = "Standard input" if name == "-" else one_line(name)
    warnings: list[str] = []
    try:
        with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as file:
            text = _read(file, warnings)
    except OSError as error:
        raise NurseError(f"{shown} cannot be read: {error.strerror or error}.", "Check the path.") from error
    # Rotation by copy and truncate leaves runs of NULs in a perfectly good log.
    solid = text.replace("\0", "")
    if len(_CONTROL.findall(solid[-65536:])) > max(0.03 * len(solid[-65536:]), 2) or (text and not solid):
        raise NurseError(
            f"{shown} is binary, not a text log.", "Unpack or export it first, as with `journalctl --file`."
        )
    if not solid.strip():
        problem = "is a damaged gzip file" if warnings else "is empty"
        raise NurseError(
            f"{shown} {problem}.", "Give the log that holds the error; it may be on standard error, or rotated."
        )
    return solid, warnings


def _read(file: io.BufferedReader, warnings: list[str]) -> str:
    packed = file.peek(2)[:2] == b"\x1f\x8b"
    source: io.BufferedIOBase = gzip.GzipFile(fileobj=file) if packed else file
    head, data, skipped = b"", b"", 0
    if not packed and file.seekable():
        head = file.peek(_HEAD)[:_HEAD]
        start = file.tell()
        skipped = max(file.seek(0, io.SEEK_END) - start - _KEPT, 0) // 4 * 4
        file.seek(start + skipped)
    try:
        while chunk := source.read1(_CHUNK):
            data += chunk
            head = head if skipped else data[:_HEAD]
            if len(data) > 2 * _KEPT:
                cut = (len(data) - _KEPT) // 4 * 4  # whole code units, whichever the encoding
                data, skipped = data[cut:], skipped + cut
    except (EOFError, zlib.error, gzip.BadGzipFile):
        warnings.append("The gzip data is cut short or damaged, so the log's real end may be missing.")
    text = decode(data, encoding_of(head))
    return text.partition("\n")[2] or "[a line too long to read]" if skipped else text
