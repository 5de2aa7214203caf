"""Parses JSON and TOML within limits. Whoever reads the bytes limits their number."""

import json
import re
from collections.abc import Iterable
from typing import Any

from .streams import LimitError

MAX_DEPTH = 32
"""No format of ours nests deeper than 6, and Python's parsers and printers give up near 1,000."""

_MAX_NUMBER = 1 << 64
"""The largest counter that the kernel or systemd reports."""
_MAX_JSON_VALUES = 5_000_000
"""`[],` takes 3 bytes of text and 64 of memory. Real recordings have a value in 25 bytes, so the largest fits."""
_MAX_TOML_VALUES = 100_000
"""Each can be a table, which costs the parser 1 kB. All the built-in rules together have under 10,000."""
_MAX_DOTS = 2000
"""In one line. The parser's time and memory grow with the square of the number of parts in a dotted key."""
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def parse_json(chunks: Iterable[bytes]) -> Any:
    """Parse JSON in any Unicode encoding. Raises ValueError, which is a LimitError if a limit is the reason."""
    data = b"".join(chunks)
    # Those within strings count too, since a replay splits or parses a recording's strings in their turn.
    if sum(map(data.count, (b",", b"[", b"{", b"\\n"))) > _MAX_JSON_VALUES:
        raise LimitError(f"it has more than {_MAX_JSON_VALUES:,} commas, brackets and lines")
    try:
        document = json.loads(data)
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    check_numbers(document)
    return document


def toml_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace").replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(data: bytes) -> dict[str, Any]:
    """Parse TOML in whatever encoding and line ends an editor chose. Raises ValueError, as `parse_json` does.

    An invalid byte becomes U+FFFD, so that one in a comment does not cost the whole file.
    """
    import tomllib  # It takes 4 ms to load, and most machines have no TOML file to read.

    text = toml_text(data)
    if sum(map(text.count, ".,=[{")) > _MAX_TOML_VALUES:
        raise LimitError(f"it has more than {_MAX_TOML_VALUES:,} keys, values and dots")
    if sum(line.count(".") ** 2 for line in text.split("\n")) > _MAX_DOTS**2:
        raise LimitError("it has lines with hundreds of dots")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{error}{_likely_cause(str(error), text)}") from error
    _numbers_in(table)  # For its check of the depth. A wrong number is left to the caller, who can name its key.
    return table


def check_numbers(document: object) -> None:
    """Raise ValueError if a parsed document holds NaN, infinity or a huge number, or is nested too deeply."""
    if not all(abs(number) <= _MAX_NUMBER for number in _numbers_in(document)):
        raise ValueError("it holds a number that is too large, or is not a number")


def _likely_cause(error: str, text: str) -> str:
    """A clause about the character at a syntax error, if it is one that people often type or paste by mistake."""
    if not (place := re.search(r"line (\d+), column (\d+)\)$", error)):
        return ""
    character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    if character == "`":
        return ", where it has a backtick; remove any Markdown fence"
    if character in (":", "@") and "table declaration" in error:
        return f'; a name with {character} in it needs quotes, as in [services."pm2:api"]'
    return "" if character.isascii() else f", where it has the character {_name_of(character)}"


def _name_of(character: str) -> str:
    return character.encode("ascii", "namereplace").decode().removeprefix("\\N{").removesuffix("}")


def _numbers_in(document: object) -> list[float]:
    """Every number in a document, gathered a level at a time. Raises LimitError below MAX_DEPTH."""
    numbers: list[float] = []
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        below: list[object] = []
        for value in level:
            if isinstance(value, dict):
                below += value.values()
            elif isinstance(value, list):
                below += value
            elif isinstance(value, int | float):
                numbers.append(value)
        if not (level := below):
            return numbers
    raise LimitError(_TOO_DEEP)
