"""Loads rules from TOML files."""

import tomllib
from functools import cache
from pathlib import Path

from ...domain.diagnosis.rules import Rule, parse_rule


@cache
def builtin_rules() -> tuple[Rule, ...]:
    files = sorted(Path(__file__).with_name("builtin").glob("*.toml"))
    return tuple(parse_rule(tomllib.loads(file.read_text(encoding="utf-8"))) for file in files)
