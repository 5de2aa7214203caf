"""Parses the three notations in which systemd writes or reads variables and command lines."""

import re
from collections.abc import Iterator

from ...domain.redaction.settings_files import Variable

UNPRINTABLE = "[unprintable]"
"""What `systemctl show` prints before version 246 in place of an assignment that holds a space or a line break."""

_LETTERS = dict(zip("abefnrstv", "\a\b\x1b\f\n\r \t\v", strict=True))
_ESCAPE = re.compile(rb"\\(?:x([0-9a-fA-F]{2})|([0-3][0-7]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|(.))", re.S)
_DOUBLE = r'"((?:[^"\\]|\\.)*+)'


def unescape(text: str) -> str:
    """Undo C escapes. A backslash before any other character stands for that character."""

    def plain(found: re.Match[bytes]) -> bytes:
        if found[1] or found[2]:
            return bytes([int(found[1], 16) if found[1] else int(found[2], 8)])
        if found[5] is None:
            return chr(int(found[3] or found[4], 16)).encode(errors="replace")
        letter = _LETTERS.get(found[5].decode("latin-1"))
        return letter.encode() if letter else found[5]

    return _ESCAPE.sub(plain, text.encode(errors="replace")).decode(errors="replace")


def variables(assignments: list[str]) -> list[Variable]:
    """Split each `NAME=value`, and drop whatever is not one."""
    return [(name, value) for name, equals, value in (one.partition("=") for one in assignments) if equals]


def shown_assignments(text: str) -> list[str]:
    """The items of `Environment=` as `systemctl show` prints it. One that is cut short counts as unprintable."""
    items = re.finditer(rf'{_DOUBLE}(")?|\S++', text)
    return [item[0] if item[1] is None else unescape(item[1]) if item[2] else UNPRINTABLE for item in items]


def manager_variables(lines: list[str]) -> list[Variable]:
    """The output of `systemctl show-environment`, which writes an awkward value as `$'...'`."""
    return [
        (name, unescape(value[2:-1]) if value.startswith("$'") and value.endswith("'") else value)
        for name, value in variables(lines)
    ]


def unit_settings(text: str, key: str) -> Iterator[list[str]]:
    """The words of each setting in a unit file whose name matches the pattern `key`. Specifiers are left in."""
    text = re.sub(r"(?m)^[ \t]*+[#;].*+\n?", "", text.replace("\r\n", "\n")).replace("\\\n", " ")
    quoted = rf"""{_DOUBLE}"?|'((?:[^'\\]|\\.)*+)'?"""
    for setting in re.finditer(rf"(?m)^[ \t]*+(?:{key})[ \t]*+=(.*)", text):
        words = re.finditer(rf"""(?:{quoted}|\\.|[^\s"'])++""", setting[1])
        yield [
            unescape(re.sub(rf"{quoted}|(\\.)", lambda part: part[1] or part[2] or part[3] or "", word[0]))
            for word in words
        ]
