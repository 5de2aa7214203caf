"""Gathers the values to mask in a unit's log: its variables and its secret arguments. None is ever recorded."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from ...domain.redaction import environment_mask, secret_arguments
from ...domain.redaction.settings_files import Variable, file_variables
from ...ports.host import Host, HostError
from ...ports.supervisor import Holding
from . import settings, syntax, unit_files
from .syntax import UNPRINTABLE
from .units import Unit, environment_files, number

# Linux gives a process 2 MB for its arguments and environment together. The rest is room for comments.
_ENVIRONMENT_LIMIT = 8 << 20
_MAX_MATCHES = 200
_COMMANDS = ("ExecStart", "ExecStartPre", "ExecStartPost")


class UnknownValuesError(Exception):
    """The unit has variables whose values cannot be had. The message says why, and what to do about it."""


def log_mask(host: Host, unit: Unit, inherited: list[str]) -> Callable[[str], str]:
    """The mask for a unit's log. `inherited` is the manager's own environment. Raises UnknownValuesError."""
    variables = [*syntax.manager_variables(inherited), *variables_of(host, unit)]
    names = (unit["Id"], unit["Id"].removesuffix(".service"))  # What `%n` and `%N` stand for is no secret.
    return environment_mask([one for one in variables if one[1] not in names], _arguments(host, unit))


def holdings(host: Host, search_path: Iterable[str]) -> Iterator[Holding]:
    """What each unit's files give it. Reading those is ten times faster than asking the manager, and finds more.

    The files that a package installs hold no secret, and its drop-ins are not packaged.
    """
    paths: defaultdict[str, list[str]] = defaultdict(list)
    for folder in (folder for folder in search_path if not unit_files.is_packaged(folder)):
        for entry in unit_files.listing(host, folder):
            if entry.endswith(".service"):
                paths[entry].append(f"{folder}/{entry}")
            elif entry.endswith(".service.d"):
                drop_ins = unit_files.listing(host, f"{folder}/{entry}")
                paths[entry.removesuffix(".d")] += [f"{folder}/{entry}/{name}" for name in drop_ins]
    return (_holding(host, name, own) for name, own in paths.items())


def _holding(host: Host, name: str, paths: Sequence[str]) -> Holding:
    unit = {"Id": name, "DropInPaths": " ".join(paths)}
    text = settings.expand(host, unit, "\n".join(settings.unit_files(host, unit)))

    def words(key: str) -> list[str]:
        found = syntax.unit_settings(text, rf"{key}\w*+" if key == "Exec" else key) if key in text else ()
        return [word for setting in found for word in setting]

    given = [word.partition(":") for word in words("SetCredential")]
    files = (path.lstrip("-") for path in words("EnvironmentFile"))
    return Holding(
        name=name,
        variables=[*syntax.variables(words("Environment")), *((f"{key}_SECRET", value) for key, _, value in given)],
        command=words("Exec"),
        directory=next((path.lstrip("!-") for path in reversed(words("WorkingDirectory"))), None),
        settings_files=[path for pattern in files for path in _matches(host, pattern)],
        secret_files=[word.partition(":")[2] for word in words("LoadCredential")],
    )


def variables_of(host: Host, unit: Unit) -> list[Variable]:
    """The unit's own variables; of two with one name, the later holds. Raises UnknownValuesError."""
    return [*_own_variables(host, unit), *_file_variables(host, unit)]


def _own_variables(host: Host, unit: Unit) -> list[Variable]:
    """Those of `Environment=`. What `systemctl show` would not print is taken from the unit's files or its process."""
    shown = syntax.shown_assignments(unit.get("Environment", ""))
    printed = syntax.variables(shown)
    if UNPRINTABLE not in shown:
        return printed
    written = [
        (name, settings.expand(host, unit, value))
        for text in settings.unit_files(host, unit)
        for words in syntax.unit_settings(text, "Environment")
        for name, value in syntax.variables(words)
    ]
    running = _process_variables(host, unit)
    found = {name for name, value in written if re.search(r"\s", value)} - {name for name, _ in printed}
    # A file that was edited after it was loaded may hold other values than the ones that the unit ran with.
    if not running and (len(found) < shown.count(UNPRINTABLE) or unit.get("NeedDaemonReload") == "yes"):
        raise UnknownValuesError(
            "this systemd does not print all of its environment, and its unit files do not supply the rest. "
            "Read the log with `journalctl`."
        )
    # Where a specifier could not be expanded, the text on each side of it is still known.
    pieces = [(name, piece) for name, value in written for piece in re.split(r"%[A-Za-z]", value)]
    return [*running, *pieces, *written, *printed]


def _process_variables(host: Host, unit: Unit) -> list[Variable]:
    with suppress(HostError):
        if pid := number(unit, "MainPID"):
            text = host.tail(f"/proc/{pid}/environ", limit=_ENVIRONMENT_LIMIT, scrub=_nothing).text
            return syntax.variables(text.split("\0"))
    return []


def _file_variables(host: Host, unit: Unit) -> list[Variable]:
    found: list[Variable] = []
    for path in (path for pattern, _ in environment_files(unit) for path in _matches(host, pattern)):
        try:
            file = host.tail(path, limit=_ENVIRONMENT_LIMIT, scrub=_nothing)
        except HostError:
            found += _process_variables(host, unit)  # The file may be gone, or readable by root alone.
            continue
        if not file.complete:
            raise UnknownValuesError(
                f"an environment file of its is over {_ENVIRONMENT_LIMIT >> 20} MB. Read the log with `journalctl`."
            )
        found += file_variables(file.text)
    return found


def _matches(host: Host, pattern: str) -> list[str]:
    """The paths that a pattern with wildcards stands for."""
    paths = ["/"]
    for part in pattern.split("/")[1:]:
        if not re.search(r"[*?[]", part):
            paths = [posixpath.join(path, part) for path in paths]
            continue
        folders, paths = paths, []
        for folder in folders:
            with suppress(HostError):
                paths += [posixpath.join(folder, name) for name in host.listdir(folder) if fnmatchcase(name, part)]
        del paths[_MAX_MATCHES:]
    return paths


def _arguments(host: Host, unit: Unit) -> list[str]:
    lines = re.findall(r"argv\[\]=(.*?)(?: ; ignore_errors=|$)", " ".join(unit.get(key, "") for key in _COMMANDS))
    found = [secret for line in lines for secret in secret_arguments(line.split())]
    # `systemctl show` joins arguments with spaces and stops at a line break; the unit's files keep them whole.
    if found or any(f"{line} ; ignore_errors=" not in " ".join(unit.values()) for line in lines):
        for text in settings.unit_files(host, unit):
            for words in syntax.unit_settings(text, r"Exec\w+"):
                found += secret_arguments([settings.expand(host, unit, word) for word in words])
    return found


def _nothing(_text: str) -> str:
    return ""
