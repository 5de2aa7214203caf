"""Reads `config.toml`. A mistake in it is an error, since a misspelt `protected` would protect nothing."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import Factory, evolve, field, fields_dict, frozen

from ...domain.errors import NurseError
from ...domain.loading import LoadError, Must, between, load
from ...domain.redaction import one_line
from ...domain.repair.guards import Policy
from ..store.documents import parse_toml
from ..store.files import MAX_TOML_BYTES, read_file, why_unreadable
from ..store.streams import as_text

if TYPE_CHECKING:
    from ...domain.health.probes.values import Entry
    from .host_settings import HostEntry

FORMAT = 1
_SERVICE_KEYS = frozenset(("probe", "heartbeat", "logs"))
_NOTIFY_KEYS = frozenset(("command", "urls"))
_HOST_KEYS = frozenset(("ssh", "ssh_options"))
_MOST_URLS = 10
"""Each is sent to by a process of its own, all at once."""
_SECTION = r"(?ms)^[ \t]*\[{name}\](.*?)(?=^[ \t]*\[[^\n,]*$|\Z)"
_UNQUOTED_HEADING = r"(?m)^ *\[services\.([\w.-]*[:@][\w.:@-]*)\]"


def _is_a_command(words: tuple[str, ...]) -> bool:
    """A program has no space in its name, unless it is given by its full path. A whole command line has."""
    return not words or (bool(re.fullmatch(r"[^\s=:]+|/(?:\S| (?!-))*", words[0])) and "\0" not in "".join(words))


@frozen(kw_only=True, repr=False)
class Notify:
    """The operator's channels. `timeout_seconds` is for one message; `hermes send` alone can take ten to start."""

    command: tuple[str, ...] = field(
        default=(),
        validator=Must('a list of a program and its arguments, such as ["mail", "-s", "nurse", "me"]', _is_a_command),
    )
    urls: tuple[str, ...] = field(
        default=(),
        validator=Must(
            f'a list of up to {_MOST_URLS} URLs, such as ["ntfy://my-topic"]', lambda urls: not urls[_MOST_URLS:]
        ),
    )
    timeout_seconds: float = field(default=30, validator=between(0.1, 60, "a number of seconds"))


@frozen(kw_only=True)
class Config:
    """The operator's settings."""

    policy: Policy = Factory(Policy)
    session_briefing: bool = True
    services: "tuple[Entry, ...]" = ()
    notify: Notify = Factory(Notify)
    locations: dict[str, str] = Factory(dict)
    """The path at which a supervisor is to be found, by its name."""
    hosts: "dict[str, HostEntry]" = Factory(dict)


@frozen(kw_only=True)
class _Notice:
    session_briefing: bool = True


def _is_a_full_path(path: str) -> bool:
    return not path or (path.startswith("/") and path.isprintable())


@frozen(kw_only=True)
class _Docker:
    socket: str = field(
        default="",
        validator=Must(
            'the full path of a Unix socket, such as "/run/docker.sock"',
            lambda path: _is_a_full_path(path.removeprefix("unix://")),
        ),
    )


@frozen(kw_only=True)
class _Supervisord:
    config: str = field(default="", validator=Must('a full path, such as "/etc/supervisord.conf"', _is_a_full_path))


@frozen(kw_only=True)
class _Sections:
    repair: Policy = Factory(Policy)
    notice: _Notice = Factory(_Notice)
    services: dict[str, Any] = field(factory=dict, validator=Must('tables such as [services."NAME"]', lambda _: True))
    notify: Any = Factory(dict)
    hosts: Any = Factory(dict)
    docker: _Docker = Factory(_Docker)
    supervisord: _Supervisord = Factory(_Supervisord)


def load_config(folder: Path | None) -> Config:
    """The defaults if there is no file. Raises NurseError if one is there, or may be, and cannot be used."""
    if folder is None:
        return Config()
    path = folder / "config.toml"
    try:
        return _parse(_read(path))
    except (FileNotFoundError, NotADirectoryError):
        return Config()
    except (OSError, ValueError) as error:
        why = one_line(why_unreadable(error))
        raise NurseError(f"{path} cannot be used: {why}.", "Have a person correct it.") from error


def usable_section(folder: Path | None, name: str) -> Config:
    """The settings, or if the file has a mistake those of the section `name` alone, which is then still in force.

    Raises the file's NurseError if that section cannot be found, or is itself at fault.
    """
    try:
        return load_config(folder)
    except NurseError as error:
        with suppress(OSError, ValueError):
            data = read_file(Path(folder or "") / "config.toml", MAX_TOML_BYTES)
            # People add a second section of one name, as with their next channel.
            if bodies := re.findall(_SECTION.format(name=name), as_text(data)):
                return _parse({name: parse_toml("\n".join(bodies).encode())})
            if name in (table := parse_toml(data)):
                return _parse({name: table[name]})
        raise error from None


def _read_notify(table: object) -> Notify:
    """Raises LoadError, whose message names the key and the fix. It quotes nothing that may be a secret."""
    if isinstance(table, dict) and not all(re.fullmatch(r"[a-z_]{1,20}", key) for key in table):
        raise LoadError(f"has a key that is not known (known: {', '.join(fields_dict(Notify))})", "notify")
    try:
        return load(Notify, table)
    except LoadError as error:
        raise error.under("notify") from None


def _read(path: Path) -> dict[str, Any]:
    data = read_file(path, MAX_TOML_BYTES)
    try:
        return parse_toml(data)
    except ValueError as error:
        if heading := re.search(_UNQUOTED_HEADING, as_text(data)):
            raise ValueError(f'[services.{heading[1]}] needs quotes: write [services."{heading[1]}"]') from error
        raise


def _parse(table: dict[str, Any]) -> Config:
    if table.pop("format", FORMAT) != FORMAT:
        raise ValueError(f"this release reads format {FORMAT}, written as `format = {FORMAT}`")
    for section, kind in (("repair", Policy), ("notice", _Notice), ("docker", _Docker), ("supervisord", _Supervisord)):
        if misplaced := table.keys() & fields_dict(kind):
            raise ValueError(f"{min(misplaced)} belongs under [{section}]")
    if misplaced := table.keys() & _SERVICE_KEYS:
        raise ValueError(f'{min(misplaced)} belongs under [services."NAME"]')
    if misplaced := table.keys() & _NOTIFY_KEYS:
        raise ValueError(f"{min(misplaced)} belongs under [notify]")
    if misplaced := table.keys() & _HOST_KEYS:
        raise ValueError(f"{min(misplaced)} belongs under [hosts.NAME]")
    sections = load(_Sections, table)
    if any("\ufffd" in name for name in sections.repair.protected):  # Such a name would match no service.
        raise ValueError("repair.protected holds a name that is not valid UTF-8; save the file as UTF-8")
    locations = {"docker": sections.docker.socket.removeprefix("unix://"), "supervisord": sections.supervisord.config}
    config = Config(
        policy=sections.repair,
        session_briefing=sections.notice.session_briefing,
        notify=_read_notify(sections.notify),
        locations={name: path for name, path in locations.items() if path},
    )
    if sections.hosts != {}:
        from .host_settings import read_hosts

        config = evolve(config, hosts=read_hosts(sections.hosts))
    if not sections.services:
        return config
    from .service_entries import read_entry

    return evolve(config, services=tuple(read_entry(name, entry) for name, entry in sections.services.items()))
