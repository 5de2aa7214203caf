"""Masks private keys in PEM and similar armour, on one line or spread over many.

A key's full lines are long runs of base64, and can be told alone. Its last line may be four characters, and
only its neighbours give it away. Loggers wrap every line alike (a timestamp before it, JSON around it), so the
key's part of a short line is the word at the place where the neighbouring line has its own part.
"""

import re
from collections.abc import Sequence

from .text import MARK, MASK, Span, alphanumerics_as_x, compiled, mask_spans
from .vocabulary import is_encoded

_LABEL = r"[A-Z\d ]{0,24}(?:PRIVATE KEY|Static key)[A-Z\d ]{0,8}-{4,5}"
_BEGIN, _END = rf"-{{4,5}} ?BEGIN {_LABEL}", rf"-{{4,5}} ?END {_LABEL}"
# JSON encoders may escape a slash or a plus sign.
_DIGIT = r"(?:[A-Za-z0-9+/]|\\/|\\u002[Bb])"
_PADDING = r"(?:=|\\u003[Dd]){0,2}+"
_BREAK = r"(?:[ \t,\"']|\\++[nrt\"]|#01[25]|%0[AD])"
_DIGITS_AS_X = alphanumerics_as_x(b"+/")
_FULL_WIDTH = range(60, 79)  # PEM wraps at 64 characters, OpenSSH at 70 and MIME at 76.
_MAX_LINES = 240  # An RSA key of 16,384 bits has 198.
_MAX_INTRUDERS = 3  # Lines that another writer may put between two of a key's.

_Place = tuple[int, int]
"""How many words stand before and after the key's part of a line."""


def mask_keys(text: str) -> str:
    """Mask the keys, and the parts of keys, that can be told within one line."""
    if "----" in text:
        whole = rf"{_BEGIN}(?:[^\n-]|-(?!---))*+(?=-{{4,5}} ?END )"
        cut_off = rf"{_BEGIN}(?:(?:{_BREAK}*+{_DIGIT}{{16,}}+{_PADDING})++(?:\\++n{_DIGIT}++{_PADDING})?)?"
        last_line = rf"(?<![A-Za-z0-9+/\\])(?:(?:\\++[nr])*+{_DIGIT}++{_PADDING})++(?P<footer>(?:\\++[nr])++{_END})?"
        text = compiled(f"{whole}|{cut_off}").sub(MASK, text)
        if compiled(_END).search(text):
            text = compiled(last_line).sub(lambda found: MASK + found["footer"] if found["footer"] else found[0], text)
    if not _has_long_run(text):
        return text
    ending = rf"(?:{_BREAK}++{_DIGIT}{{1,59}}+(?:==?|(?={_BREAK}*+-{{4}}))|\\++n{_DIGIT}{{1,59}}+(?=\\++n|[\"']|$))?"
    body = rf"(?:(?<=\\n)|(?<![\w+/\\.-]))(?P<run>{_DIGIT}{{60,}}+){_PADDING}(?:{_BREAK}++{_DIGIT}{{60,}}+{_PADDING})*+"
    return compiled(body + ending).sub(lambda found: MASK if _is_key_text(found) else found[0], text)


def may_hold_a_key(text: str) -> bool:
    """A quick test that passes every text that `mask_keys` could change."""
    return "----" in text or _has_long_run(text)


def _has_long_run(text: str) -> bool:
    """Whether 60 base64 digits stand in a row. Every line is asked, so this avoids a pattern."""
    return len(text) >= 60 and b"x" * 60 in text.encode(errors="replace").translate(_DIGITS_AS_X)


def _is_key_text(found: re.Match[str]) -> bool:
    run = found["run"]
    alone = found.string[found.end() : found.end() + 1] in ("", "\n") and not run.startswith("/") and len(run) >= 64
    return is_encoded(run) or (alone and run != run.lower())


def mask_key_lines(lines: Sequence[str]) -> dict[int, str]:
    """The lines that hold part of a key, by number, each with that part masked."""
    masked: dict[int, str] = {}
    place: _Place | None = None
    opened, latest = -_MAX_LINES, -_MAX_LINES
    for number, line in enumerate(lines):
        near = number - latest <= _MAX_INTRUDERS + 1
        if "----" in line and (marker := _last_marker(line)):
            if "BEGIN" in marker[0]:
                opened, latest, place = number, number, _place(line, marker.span())
                masked[number] = mask_keys(line)
            elif "BEGIN" not in line:
                first = opened + 1 if number - opened < _MAX_LINES else None
                _mask_before_footer(lines, number, first, _place(line, marker.span()), masked)
                opened = latest = -_MAX_LINES
        elif span := _full_line(line, expected=near):
            masked[number], latest, place = mask_spans(line, [span]), number, _place(line, span)
        elif near and place and (span := _short_line(line, place, enclosed=False)):
            masked[number] = mask_spans(line, [span])
            # Only the last line is short, unless the whole key is wrapped narrowly.
            latest = number if span[1] - span[0] >= 16 and line[span[1] - 1] != "=" else -_MAX_LINES
    return masked


def _last_marker(line: str) -> re.Match[str] | None:
    return next(reversed(list(compiled(f"{_BEGIN}|{_END}").finditer(line))), None)


def _mask_before_footer(
    lines: Sequence[str], footer: int, first: int | None, place: _Place, masked: dict[int, str]
) -> None:
    """Mask all that is left from line `first` to the footer or, if the header is lost, the key's last line."""
    for number in reversed(range(max(footer - _MAX_INTRUDERS - 1, 0) if first is None else first, footer)):
        done = number in masked or compiled(MARK).search(lines[number])
        span = None if done else _short_line(lines[number], place, enclosed=True)
        if span:
            masked[number] = mask_spans(lines[number], [span])
        if first is None and (done or span):
            return


def _words(line: str) -> list[Span]:
    found = compiled(rf"\\++[nrt]|(=?{_DIGIT}++{_PADDING})").finditer(line[:2000])
    return [word.span() for word in found if word[1] and word[1].strip("+/")]


def _place(line: str, part: Span) -> _Place:
    words = _words(line)
    return sum(end <= part[0] for _, end in words), sum(start >= part[1] for start, _ in words)


def _full_line(line: str, *, expected: bool) -> Span | None:
    """The key's part of a line of full width. Next to another such line, less proof is asked of it."""
    if not (_has_long_run(line) or (expected and "\\" in line)):
        return None
    for start, end in _words(line):
        word = line[start:end]
        wide = len(word) in _FULL_WIDTH or (expected and len(word) >= 60)
        if wide and (is_encoded(word) or (expected and word != word.lower() and word.count("/") < 6)):
            return start, end
    return None


def _short_line(line: str, place: _Place, *, enclosed: bool) -> Span | None:
    """The key's part of a shorter line, if it has one. `enclosed` says that the key's footer follows."""
    words = _words(line)
    before, after = place
    if len(words) <= after or compiled(MARK).search(line):
        return None
    start, end = words[-1 - after]
    word = line[start:end]
    fits = len(words) == before + 1 + after
    plain = re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+|\d+|(?:[A-Z][a-z]{2,})+|[a-z\d/]*/[a-z\d/]*", word) is not None
    padded = word.endswith("=") and len(word) % 2 == 0 and line[end : end + 1] in ("", " ", "\\", '"', "'")
    if fits and (enclosed or not plain):
        return start, end
    return (start, end) if not plain and is_encoded(word) and (padded or len(word) >= 16 or enclosed) else None
