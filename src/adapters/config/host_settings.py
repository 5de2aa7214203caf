"""Reads `[hosts]` in config.toml. A mistake in one host's table, or in another section, leaves the others working."""

import re
from collections.abc import Mapping
from pathlib import Path

from attrs import field, fields_dict, frozen

from ...domain.errors import NurseError
from ...domain.loading import LoadError, Must, between, load
from ...domain.redaction import one_line
from ..store.files import read_toml

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}"
_RESERVED = ("all", "local")
# ssh's options that only say how to connect, without a value and with one. The others change what it does.
_FLAG, _WITH_A_VALUE = r"-[46ACKakqvx]+", r"-[BEFIJPSbcilmop]"


def _are_options(words: tuple[str, ...]) -> bool:
    """A word that is no option would be taken for the destination, and the destination for a command."""
    rest = iter(words)
    for word in rest:
        if re.fullmatch(_WITH_A_VALUE, word):
            if not next(rest, ""):
                return False
        elif not re.fullmatch(rf"{_FLAG}|{_WITH_A_VALUE}\S.*", word):
            return False
    return "".join(words).isprintable()


@frozen(kw_only=True)
class HostEntry:
    """How to reach one host. `timeout_seconds` is for a whole read, which on a troubled machine can take 20."""

    ssh: str = field(
        validator=Must(
            'a destination such as "deploy@web1", with any options in ssh_options',
            lambda text: re.fullmatch(r"[^\s-]\S{0,255}", text) and text.isprintable(),
        )
    )
    ssh_options: tuple[str, ...] = field(
        default=(),
        repr=False,
        validator=Must('a list of ssh\'s options for connecting, a word each, such as ["-p", "2222"]', _are_options),
    )
    command: str = field(
        default="nurse",
        repr=False,
        validator=Must(
            'one line that starts nurse, such as "/opt/venv/bin/nurse"; `serve` is added to it',
            lambda text: text.strip() and text.isprintable() and text.split()[-1] not in ("serve", "--read-only"),
        ),
    )
    timeout_seconds: float = field(default=30, validator=between(1, 600, "a number of seconds"))


def read_hosts(table: object) -> dict[str, HostEntry]:
    """Raises LoadError, whose message names the key and the fix."""
    return {name: _entry(name, entry) for name, entry in _tables(table).items()}


def usable_hosts(path: Path, error: NurseError) -> Mapping[str, HostEntry | NurseError] | None:
    """What can be told of the hosts in a file whose loading raised `error`. None if not even their names can."""
    try:
        document = read_toml(path)
        tables = _tables(document.get("hosts", {}))
    except (OSError, ValueError):
        return None
    if not tables and document.keys() & {"host", "Hosts", "ssh"}:
        return None
    hosts: dict[str, HostEntry | NurseError] = {}
    for name, table in tables.items():
        try:
            hosts[name] = _entry(name, table)
        except LoadError as fault:
            hosts[one_line(name, 64)] = NurseError(f"In {path}, {fault}.", error.next_step)
    return hosts


def _tables(table: object) -> dict[str, dict[str, object]]:
    if not isinstance(table, dict) or any(not isinstance(table[key], dict) for key in table):
        raise LoadError('must hold a table for each host, such as [hosts.web1] with ssh = "deploy@web1"', "hosts")
    return table


def _entry(name: str, table: dict[str, object]) -> HostEntry:
    if not re.fullmatch(_NAME, name) or name.lower() in _RESERVED:
        raise LoadError("needs a name of letters, digits, dots and dashes, other than all and local", "hosts", name)
    if any(isinstance(table[key], dict) for key in table.keys() - fields_dict(HostEntry)):
        raise LoadError('has a dot in its name, which needs quotes, as in [hosts."web1.example.org"]', "hosts", name)
    try:
        return load(HostEntry, table)
    except LoadError as error:
        raise error.under("hosts", name) from None
