"""Masks the secrets that only their neighbouring lines give away.

A journal or a log file hands over one line at a time, each perhaps behind a timestamp or inside JSON. A key,
a pretty-printed argument list and a value below its name all lose their meaning when read that way.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from .arguments import LIST_ITEM, is_secret_value, program_in, secrets_in_list
from .assignments import AUTH_COMMAND, PHP_KEY_END, PHP_STRING, strings_within
from .keys import mask_key_lines
from .text import QUOTED, Span, compiled, has_any, mask_spans, printable
from .vocabulary import HINTS, is_harmless_member, marking

_JSON_MESSAGE = r"\"(?:log|message|msg|MESSAGE)\": ?\"((?:[^\"\\]|\\[^n]|\\n(?!\"))*+)"
_OPEN_NAME = (
    rf"(?<![\w.-])(?P<name>[\w.-]{{2,128}}+)(?:{PHP_KEY_END}|\\?[\"'])?"
    r"(?: ?(?P<joint>:|=>|=) ?(?P<opener>[\[{(]|Array|[|>][+-]?)?| \\{1,2})?$"
)
_MEMBER = (
    r" ++(?:(?P<close>[\]})]),?|(?:\[?\\?[\"']?(?P<key>[\w.-]{1,64}+)\\?[\"']?\]? ?(?::|=>) ?|- |(?=[\"'(]))"
    rf"(?:(?P<open>[\[{{(])|Array|{QUOTED}|(?P<bare>[^\s\"'].*?))?,?)"
)
_MAX_LINE = 20_000
_MAX_VALUE_LINES = 60
_PROGRAM_LINES = 3  # How far above its arguments a program may be named.

_Found = Iterator[tuple[int, Span]]
"""Secrets, each as the number of its line and its place in that line."""


def mask_across_lines(texts: Sequence[str]) -> list[str]:
    """Return consecutive `texts` of one log, printable and with the secrets that span several of them masked.

    There is one result for each text, with as many lines. What one line alone gives away is left to `redact`.
    """
    lines = [printable(line) for text in texts for line in text.split("\n")]
    for number, line in mask_key_lines(lines).items():
        lines[number] = line
    spans = defaultdict(list)
    for number, span in (*_in_lists(lines), *_below_names(lines), *_in_auth_commands(lines)):
        spans[number].append(span)
    for number, found in spans.items():
        lines[number] = mask_spans(lines[number], found)
    if len(lines) == len(texts):
        return lines
    remaining = iter(lines)
    return ["\n".join(islice(remaining, text.count("\n") + 1)) for text in texts]


def _message(line: str) -> Span:
    """Where the program's own words are: all of the line, unless a collector has wrapped them in JSON."""
    wrapped = compiled(_JSON_MESSAGE).search(line) if line.endswith('"}') or line.startswith('{"') else None
    return wrapped.span(1) if wrapped else (0, len(line.rstrip()))


def _in_lists(lines: Sequence[str]) -> _Found:
    """Read the quoted strings of lines that end in a comma, and of the line after them, as one argument list."""
    items: list[re.Match[str]] = []
    numbers: list[int] = []
    for number, line in enumerate([*lines, ""]):
        if not items and "'," not in line and '",' not in line:
            continue
        start, end = _message(line)
        goes_on = line.endswith(",", start, end) and len(line) < _MAX_LINE
        if items or goes_on or "args" in line:
            found = list(compiled(LIST_ITEM).finditer(line, start, end))
            is_field = any(line.startswith(":", item.end()) for item in found[-2:]) and "[" not in line[start:end]
            found = [] if is_field else found
            items += found
            numbers += [number] * len(found)
        if items and not goes_on:
            above = " ".join(text[-300:] for text in lines[max(numbers[0] - _PROGRAM_LINES, 0) : numbers[0]])
            yield from ((numbers[index], span) for index, span in secrets_in_list(items, program_in(above)))
            items, numbers = [], []


def _below_names(lines: Sequence[str]) -> _Found:
    """Find values that begin on the line below their name or their option."""
    done = 0
    for number, line in enumerate(lines[:-1]):
        if number < done or not _may_be_open(line):
            continue
        start, end = _message(line)
        found = compiled(_OPEN_NAME).search(line, max(start, end - 140), end)
        if found is None or marking(found["name"]) != "secret":
            continue
        below = range(number + 1, min(number + 1 + _MAX_VALUE_LINES, len(lines)))
        opener = found["opener"] or ""
        if opener in ("[", "(") or (opener == "{" and "cookie" in found["name"].lower()):
            values = list(_in_brackets(lines, below))
        elif found["joint"] or found["name"].startswith("--"):
            lone = () if opener in ("{", "Array") else list(_indented(lines, below if opener else below[:1], found))
            values = list(lone or _members(lines, below, found))
        else:
            continue
        yield from values
        done = values[-1][0] if values else done


def _in_auth_commands(lines: Sequence[str]) -> _Found:
    for number, line in enumerate(lines):
        args = compiled(r"args\\?[\"']?: ?\[").search(line) if number and "args" in line else None
        if args and compiled(rf"{AUTH_COMMAND}\s*$").search(lines[number - 1][-80:]):
            spans, _, closed = strings_within(line, args.end())
            yield from ((number, span) for span in spans)
            yield from () if closed else _in_brackets(lines, range(number + 1, len(lines))[:_MAX_VALUE_LINES])


def _may_be_open(line: str) -> bool:
    """A quick test that passes every line whose message ends in a secret's name."""
    ends_open = line.rstrip().endswith((*":=>[{(|+-\\}", "Array")) or "- --" in line
    return ends_open and has_any(line[-300:].lower(), HINTS)


def _in_brackets(lines: Sequence[str], below: range) -> _Found:
    for number in below:
        line = lines[number]
        start, end = _message(line)
        first = compiled(r"\\?[\"']").search(line, start, end)
        if first is None or compiled(r"(?<!\S)[\]})]").search(line, start, first.start()):
            return
        spans, _, closed = strings_within(line[:end], first.start())
        yield from ((number, span) for span in spans)
        if closed or not line.endswith((",", "'", '"'), start, end):
            return


def _members(lines: Sequence[str], below: range, name: re.Match[str]) -> _Found:
    """The values of a table that is printed under `name`, a member to a line and indented."""
    column = len(name.string[: name.start()].rstrip("\"'[\\"))
    is_bracketed, depth = name["opener"] in ("{", "Array"), 0
    for number in below:
        line = lines[number]
        start, end = _message(line)
        # Words may stand before a bracket's name, and then its members are indented less than that is.
        indent = compiled("  ").search(line, start, end) if is_bracketed else None
        member = compiled(_MEMBER).fullmatch(line, indent.start() if indent else column, end)
        if member is None or (member["close"] and not depth):
            return
        depth += bool(member["open"] and (member["key"] or name["opener"] == "{")) - bool(member["close"])
        group, key = "bare" if member["inside"] is None else "inside", member["key"] or ""
        if member[group] and is_secret_value(member[group]) and not is_harmless_member(key, name["name"]):
            yield number, member.span(group)


def _indented(lines: Sequence[str], below: range, name: re.Match[str]) -> _Found:
    """The value on the lines that are indented under `name`, or that stand in a YAML list after the option."""
    column = name.start()
    for number in below:
        line = lines[number]
        start, end = _message(line)
        if name["opener"]:  # A YAML block: every indented line is the value.
            value = compiled(r" +(?P<inside>\S.*)").fullmatch(line, column, end)
        else:
            lone = rf"(?:(?={QUOTED},?$)|(?P<bare>[^\s\"']*[^\s\"':])(?: \\)?$)"
            if name[0].endswith("]=>"):  # `var_dump` does not indent a value.
                value = compiled(PHP_STRING + QUOTED).search(line, start, end)
            elif name["joint"]:
                value = compiled(rf" +{lone}").match(line, column, end)
            elif name[0].endswith("\\"):
                value = compiled(rf"(?<!\S){lone}").search(line, max(start, end - 400), end)
            else:
                listed = line[max(column - 2, 0) : column] == "- "
                value = compiled(lone).match(line, column, end) if listed else None
        if value is None:
            return
        group = "bare" if value["inside"] is None else "inside"
        if is_secret_value(value[group]) and not value[group].startswith("--"):
            yield number, value.span(group)
