"""The progress hash: equal for two results that show the same state of affairs.

Key order, timestamps, durations and request ids make no difference; everything else does. The hashes are
Python's own, so they mean nothing outside this process.
"""

import json
import re
from functools import lru_cache
from typing import Any

_WHOLE = 128 << 10
_PARSED = 2 << 20
_PARSED_QUOTES = 20_000
_EDGE = 16 << 10
_CONTAINERS = (dict, list)

_ID_WORDS = ("request", "req", "trace", "correlation", "span", "ray", "invocation")
_TIME_WORDS = ("duration", "elapsed", "took", "latency", "timestamp", "uptime", "time", "ts")
_VOLATILE_KEY = re.compile(
    rf"(?:.*_)?(?:(?:{'|'.join(_ID_WORDS)})_?id|cf_ray|(?:{'|'.join(_TIME_WORDS)})(?:_[a-z]{{1,12}})?(?<!_count)(?<!_zone))"
    r"|.*_(?:ms|seconds|secs|at)|now"
)
_TIMES = re.compile(
    r"[0-9](?<![\w.][0-9])(?:"
    r"[0-9]{3}[-/][0-9]{2}[-/][0-9]{2}[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]++)?)?"
    r"|[0-9]?:[0-9]{2}:[0-9]{2}(?:[.,][0-9]++)?"
    r"|(?<=1)[6-9][0-9]{8}\.[0-9]++"
    r"|[0-9]*+(?:[hm][0-9]++){0,2}(?:\.[0-9]++)? ?(?:[mnuµ]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?)\b)"
)
# Each starts with a literal, which the regex engine finds much faster than any alternation.
_LABELLED = {
    "req_": r"req_\w{8,}+",
    **{word: rf"{word}[_ -]?id\W{{1,6}}+[\w:.-]++" for word in _ID_WORDS if word != "req"},
    **{word: rf"{word}(?:_[a-z]{{1,12}})?\\?\"?[=:] ?[0-9][0-9.]*+" for word in _TIME_WORDS[:6]},
}
_WORDS = re.compile(r"(?:[^ ,\n]*+[ ,\n]){0,300}")
_CANONICAL = json.JSONEncoder(sort_keys=True, default=repr, ensure_ascii=False, check_circular=False)


@lru_cache(maxsize=1024)
def _volatile(key: str) -> bool:
    snake = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key[:64]).lower()
    return _VOLATILE_KEY.fullmatch(snake) is not None


def _steady(fields: dict[str, Any]) -> dict[str, Any]:
    for key in tuple(filter(_volatile, fields)):
        if not isinstance(fields[key], _CONTAINERS):
            del fields[key]
    return fields


_DECODER = json.JSONDecoder(object_hook=_steady)


@lru_cache(maxsize=32)
def _labelled(word: str) -> re.Pattern[str]:
    return re.compile(_LABELLED[word], re.IGNORECASE)


def _normal(text: str) -> str:
    lower = text.lower()
    for word in _LABELLED:
        if word in lower:
            text = _labelled(word).sub("", text)
    return _TIMES.sub("", text)


def result_hash(result: str) -> int:
    if len(result) <= _PARSED and result.lstrip()[:1] in ("{", "[") and result.count('"') <= _PARSED_QUOTES:
        try:  # noqa: SIM105  (contextlib.suppress is measurable here)
            result = _CANONICAL.encode(_DECODER.decode(result))
        except (ValueError, RecursionError):
            pass
    if len(result) <= _WHOLE:
        return hash(_normal(result))
    # Only the two ends of a huge result are normalised. A timestamp in its middle then reads as
    # progress, which errs towards silence. The ends are counted in words, which durations do not shift.
    head, tail = (found.end() if (found := _WORDS.match(end)) else 0 for end in (result[:_EDGE], result[:-_EDGE:-1]))
    middle = result[head : len(result) - tail]
    return hash((_normal(result[:head]), middle, _normal(result[len(result) - tail :])))


def call_hash(tool: str, args: object) -> int:
    """Every argument counts, a timestamp or a duration too."""
    try:
        return hash((tool, _CANONICAL.encode(args)))
    except (TypeError, ValueError, RecursionError):
        return hash((tool, repr(args)))
