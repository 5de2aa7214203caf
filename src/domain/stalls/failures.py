"""Picks from a failed call's output the few lines that a peer most needs."""

import json
import re
from typing import Any

from ..diagnosis.phrasing import complains, gives_a_reason, is_advice, is_boilerplate, substance
from ..redaction import redact, shorten
from ..redaction.guesses import mask_guesses
from ..redaction.text import both_ends
from .hashing import text_of
from .steps import MESSAGE_FIELDS, exit_code_of

_EACH_END = 32 << 10
"""Characters that are looked at, at each end of the output. Hermes' terminal returns at most 50,000 in all."""
_SEPARATOR = " | "
_RULE = re.compile(r"([-=_*~^#─━⎯])\1{3,}+")
_POINTS = (
    # An exception, or a test runner's or compiler's own mark for the error.
    (re.compile(r"^(?:E |[\w.$]*(?:Error|Exception)(?: \[\w+\])?: |Caused by: |panic: )|panicked at"), 5),
    (re.compile(r"(?i)(?:^|[ \]])(?:error|fatal)(?:\[\w+\]| [A-Z]+[0-9]+)?:"), 4),
    (re.compile(r"^(?:FAIL(?:ED)?|ERROR|--- FAIL:|●) |(?i:^(?:expected|received|actual|left|right|got|want):)"), 3),
    (re.compile(r"^\S+\.\w{1,5}:[0-9]+(?::[0-9]+)?: "), 1),
    (re.compile(r"(?i)\bwarn(?:ing)?\b|deprecat|\bPASSED\b|^(?:ok|✓|✔) "), -4),
    # Frames, and source that a traceback quotes.
    (re.compile(r"^(?:at |File \"|raise |throw |except\b|def |if |return |#|During handling|The above exception)"), -6),
)


def as_object(result: str) -> dict[str, Any] | None:
    try:
        value = json.loads(result) if result.lstrip()[:1] == "{" else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def failure_summary(result: object, limit: int) -> str:
    """What went wrong, redacted, on one line of at most `limit` characters."""
    text = text_of(result)
    fields = as_object(text) or {}
    code = exit_code_of(fields)
    said = "\n".join(text_of(fields[name]) for name in MESSAGE_FIELDS if fields.get(name))
    opening = f"exit code {code}: " if isinstance(code, int) and 0 < abs(code) < 1 << 32 else ""
    return (opening + _key_lines(said if said or opening else text, limit - len(opening))).strip()


def _key_lines(text: str, limit: int) -> str:
    # Redaction comes first, since some secrets are known only by the lines around them.
    tidied = (
        " ".join(_RULE.sub(" ", mask_guesses(line)).split()) for line in redact(both_ends(text, _EACH_END)).splitlines()
    )
    lines = list(dict.fromkeys(line for line in tidied if line))
    whole = _SEPARATOR.join(lines)
    if len(whole) <= limit:
        return whole
    # Of lines with equal points the last is taken, as a program's last words most often say why it ended.
    ranked = sorted(((_points(line), number) for number, line in enumerate(lines)), reverse=True)
    if ranked[0][0] <= 0:
        return shorten(whole, limit)
    chosen = {ranked[0][1]: shorten(lines[ranked[0][1]], limit)}
    for points, number in ranked[1:]:
        if points > 0 and len(_SEPARATOR.join([*chosen.values(), lines[number]])) <= limit:
            chosen[number] = lines[number]
    return _SEPARATOR.join(chosen[number] for number in sorted(chosen))


def _points(line: str) -> int:
    opening = line[:400]
    points = sum(points for pattern, points in _POINTS if pattern.search(opening))
    points += 2 * complains(line) + gives_a_reason(line) - 2 * (is_boilerplate(line) or is_advice(line))
    return points - 2 if points > 0 and not substance(line) else points
