"""Loads rules from TOML files: the built-in ones, and the operator's in the state folder."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ...domain.diagnosis.diagnose import diagnose_log
from ...domain.diagnosis.rules import Rule, RuleError, parse_rule
from ...domain.logs.lines import LogLine
from ...domain.redaction import one_line
from ..state.files import read_toml

Tables = Mapping[str, Any]
"""Each rule file's name, with its table or else what was wrong with the file."""

_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]")
_NESTED_REPEAT = re.compile(r"(?:[+*]|,\d*\})\??[^()]*\)+(?:[+*]|\{\d*,\})")


@cache
def builtin_rules() -> tuple[Rule, ...]:
    files = sorted(Path(__file__).with_name("builtin").glob("*.toml"))
    return tuple(parse_rule(tomllib.loads(file.read_text(encoding="utf-8"))) for file in files)


def operator_tables(folder: Path | None) -> dict[str, Any]:
    """The files in `rules/`, and any beside config.toml."""
    tables: dict[str, Any] = {}
    try:
        paths = [] if folder is None else sorted([*folder.glob("rules/*.toml"), *folder.glob("*.toml")])
    except OSError as error:
        return {str(folder): str(error.strerror)}
    for path in paths:
        if folder is not None and path != folder / "config.toml" and not path.name.startswith("."):
            try:
                tables[str(path)] = read_toml(path)
            except (OSError, ValueError) as error:
                tables[str(path)] = str(getattr(error, "strerror", None) or error)
    return tables


def load_rules(tables: Tables) -> tuple[Sequence[Rule], Sequence[str]]:
    """All usable rules, and a warning for each file that is left out."""
    rules, warnings = list(builtin_rules()), []
    for name, table in tables.items():
        try:
            if not isinstance(table, dict):
                raise RuleError(str(table))
            rules.append(_proved(parse_rule(table)))
        except RuleError as error:
            warnings.append(one_line(f"The rule file {name} is not used: {error}. Correct it or remove it.", 600))
    return rules, warnings


def _proved(rule: Rule) -> Rule:
    """The tests hold built-in rules to their samples; an operator's are held to theirs here."""
    if not rule.patterns:
        raise RuleError("it has no [[patterns]]")
    for number, pattern in enumerate(rule.patterns, 1):
        for key in ("match", "unless", "only_if"):
            if (expression := getattr(pattern, key)) is not None:
                _check_expression(expression, f"patterns[{number}].{key}")
    for expression in rule.subject.find if rule.subject else ():
        _check_expression(expression, "subject.find")

    def matches(text: str) -> bool:
        lines = [LogLine(line) for line in text.splitlines()]
        return diagnose_log(lines, [rule], running=False, exit_code=None).headline == rule.cause

    for number, pattern in enumerate(rule.patterns, 1):
        if missed := [sample for sample in pattern.samples if not matches(sample)]:
            raise RuleError(f"patterns[{number}] does not match its sample {missed[0][:80]!r}")
    if caught := [text for text in rule.near_misses if matches(text)]:
        raise RuleError(f"it matches its near miss {caught[0][:80]!r}")
    return rule


def _check_expression(expression: str, key: str) -> None:
    try:
        compiled = re.compile(expression)
    except (re.error, OverflowError, RecursionError) as error:
        raise RuleError(f"{key} is not a regular expression: {error}") from error
    if compiled.search(""):
        raise RuleError(f"{key} matches every line")
    if _NESTED_REPEAT.search(_ESCAPE_OR_CLASS.sub("x", expression)):
        raise RuleError(f"{key} repeats a group that itself repeats, which can take for ever on a long line")
