"""What a look can use of a config.toml that has a mistake.

A mistake in one service's table, or in another section, leaves the other probes working. Where the file cannot
even be parsed, its headings still tell which services the operator meant to have probed.
"""

import re
from pathlib import Path

from ...domain.errors import NurseError
from ...domain.gaps import Gap
from ...domain.health.probes.values import Entry, Settings
from ..store.documents import parse_toml
from ..store.files import MAX_TOML_BYTES, read_file
from ..store.streams import as_text
from .file import FORMAT
from .service_entries import KEYS, dotted_name, read_entry, safe_name

_HEADING = r"""(?im)^[^\w#\n\[]*+\[[\[ ]*+services? ?\.[^\w\n]*+([^\]\n=#"'”’]*\w)"""
"""`[services."NAME"]`, with whatever quotes or none. It captures the name."""
_ANY_SETTING = r"(?im)^[^#\n]*?\b(?:probe|heartbeat|logs)\b"


def usable_settings(path: Path, error: NurseError) -> Settings:
    """`error` is what loading the file at `path` raised."""
    fault = Gap(what="config.toml", why=error.problem, next_step="Correct it, then run `nurse doctor`.")
    try:
        data = read_file(path, MAX_TOML_BYTES)
    except (OSError, ValueError):
        return Settings(fault=fault, names_known=False)
    try:
        document = parse_toml(data)
    except ValueError:
        document = {}
    tables = document.get("services") if document.get("format", FORMAT) == FORMAT else None
    read = [_entry(name, table) for name, table in tables.items()] if isinstance(tables, dict) else []
    text = as_text(data).replace("\r", "\n")
    headed = [Entry(name=safe_name(name), unusable=True) for name in re.findall(_HEADING, text)]
    entries = {entry.name: entry for entry in (*headed, *read) if entry.name not in KEYS or not entry.unusable}
    hidden = not entries and re.search(_ANY_SETTING, text)
    return Settings(entries=tuple(entries.values()), fault=fault, names_known=not hidden)


def _entry(name: str, table: object) -> Entry:
    try:
        return read_entry(name, table)
    except ValueError:
        return Entry(name=safe_name(dotted_name(name, table)), unusable=True)
