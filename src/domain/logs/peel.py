"""Takes the wrapping off a log line: collector prefixes, JSON and logfmt. What remains is the message."""

import json
import re
from collections.abc import Iterator
from typing import Literal

Level = Literal["fatal", "error", "warning", "info", ""]

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_ISO = rf"\d{{4}}-\d\d-\d\d[T ]{_CLOCK}(?: ?(?:Z|[+-]\d\d:?\d\d))?"
_PREFIXES = re.compile(
    # journalctl and syslog, with or without a host name
    rf"(?:(?:(?:[^\W\d]{{3,4}}\.? {{1,2}}\d\d? {_CLOCK} (?:[\w.-]{{1,64}} )?|{_ISO} [\w.-]{{1,64}} (?=\S{{1,64}}\[\d))"
    r"[\w.@/()-]{1,64}(?:\[\d{1,8}\])?:(?: |$))|[\w.@()-]{1,64}\[\d{1,8}\]: )?"
    # `pm2 logs` and Docker Compose
    r"(?:(?:\d{1,4}\|[^|]{1,40}|PM2 {1,20}|[a-z][\w.-]{0,60}(?:[_-]\d{1,3} {1,30}| {2,30}))\|(?: |$))?"
    # `pm2 --time`, `docker logs -t` and CRI
    rf"(?:{_ISO}(?::(?: |$)| std(?:out|err) [FP] |(?<=\d{{7}}Z) ))?"
)
_LEVEL_WORDS: dict[Level, str] = {
    "fatal": "fatal ftl panic emerg emergency crit critical alert severe f",
    "error": "error err eror fail e",
    "warning": "warn warning wrn w",
    "info": "info inf information notice note debug dbg trace verbose i d",
}
_LEVELS = {word: level for level, words in _LEVEL_WORDS.items() for word in words.split()}
_WORDS = "|".join(sorted((word for word in _LEVELS if len(word) > 1), key=len, reverse=True))
_LEVEL = re.compile(
    rf"\b({_WORDS.upper()})\b"
    rf"|(?i:(?:^|(?<=[\[<.])|(?<=[\]\d:] ))({_WORDS})(?=[\]>:])|\b(?:level|lvl)=\"?({_WORDS})\b)"
    r"|^([FEWI])\d{4} |(?<=\w)(Warning):"
)
_LEVEL_KEYS = ("level", "severity", "lvl", "levelname", "log.level", "s", "@l")
_NOT_THE_MESSAGE = frozenset({"time", "ts", "t", "timestamp", "pid", "hostname", "caller", "v", "stream", "app_name"})
_MAX_FIELDS = 40


def peel(line: str) -> list[tuple[str, Level]]:
    """The messages in one printable line, each with its level. Only JSON can hold more than one."""
    prefix = _PREFIXES.match(line)
    text = line[prefix.end() :] if prefix else line
    if text.startswith("{") and text.rstrip().endswith("}"):
        try:
            return _from_json(json.loads(text))
        except (ValueError, RecursionError):
            pass
    return [(text.replace('\\"', '"'), level_of(text))]


def level_of(text: str) -> Level:
    """The level that a logger put near the start of `text`, if any."""
    found = _LEVEL.search(text, 0, 100)
    return _LEVELS[found[found.lastindex or 0].lower()] if found else ""


def _from_json(record: dict[str, object]) -> list[tuple[str, Level]]:
    wrapped = record.get("log") if "stream" in record else record.get("message") if "app_name" in record else None
    if isinstance(wrapped := wrapped or record.get("MESSAGE"), str):  # Docker, pm2 and the journal
        return [message for part in wrapped.rstrip("\n").split("\n") for message in peel(part)]
    level = _json_level(next((record[key] for key in _LEVEL_KEYS if key in record), ""))
    fields = [field for _, field in zip(range(_MAX_FIELDS), _fields(record), strict=False)]
    first, *rest = " ".join(fields).split("\n")
    return [(first, level), *((f"  {part}", "") for part in rest)]


def _json_level(value: object) -> Level:
    if isinstance(value, int):  # pino and bunyan
        return "fatal" if value >= 60 else "error" if value >= 50 else "warning" if value >= 40 else "info"
    return _LEVELS.get(str(value).lower(), "")


def _fields(record: dict[str, object]) -> Iterator[str]:
    """The record as logfmt, its message first and multi-line values such as a stack last."""

    def order(item: tuple[str, object]) -> tuple[bool, bool]:
        return "\n" in str(item[1]), item[0] not in ("msg", "message")

    for key, value in sorted(record.items(), key=order):
        if key in _NOT_THE_MESSAGE or key in _LEVEL_KEYS:
            continue
        if isinstance(value, dict):
            yield from _fields(value)
        else:
            yield str(value) if key in ("msg", "message", "stack") else f"{key}={value}"
