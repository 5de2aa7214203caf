"""Reads dump.pm2, the list that `pm2 save` writes and `pm2 resurrect` loads. It holds whole environments."""

import json
import posixpath
from contextlib import suppress
from typing import Any, NamedTuple

from ...domain.errors import NurseError
from ...domain.redaction import one_line, shown_name
from ...domain.services.observation import Program
from ...ports import Host, HostError
from ...ports.host import NOT_RECORDED
from .processes import kept

# As much as the process list may take. An app takes 3 to 20 kB, most of it its environment twice over.
_LIMIT = 32 << 20
_READ = ("name", "status", "pm_uptime", "cron_restart", "pm_exec_path", "exec_interpreter", "pm_cwd", "pm_pid_path")


class SavedApp(NamedTuple):
    """`started` is when the run that was saved had begun, in epoch seconds."""

    name: str
    meant_to_run: bool
    started: float
    program: Program
    pid_file: str | None


class Dump(NamedTuple):
    """The saved apps by the name that is shown, and when they were saved."""

    apps: dict[str, SavedApp]
    saved: float


def read_dump(host: Host, home: str) -> Dump | None:
    """None if nothing was ever saved. Raises NurseError if the file cannot be used."""
    path = posixpath.join(home, "dump.pm2")
    try:
        tail = host.tail(path, limit=_LIMIT, scrub=scrub)
    except HostError as error:
        if error.kind == "missing" or NOT_RECORDED in str(error):
            return None
        raise NurseError(
            one_line(f"pm2's saved list could not be read: {error}."), "Run as the user who owns the daemon."
        ) from error
    if not tail.complete:
        problem = one_line(f"pm2's saved list, {path}, is over {_LIMIT >> 20} MB and was not read.")
        raise NurseError(problem, "Check with `pm2 list` that no app is missing.")
    try:
        return Dump(parse_dump(tail.text), tail.modified)
    except ValueError as error:
        raise NurseError(
            one_line(f"pm2's saved list, {path}, is damaged."),
            "If apps are missing, `pm2 resurrect` falls back on the list saved before it. Then run `pm2 save`.",
        ) from error


def parse_dump(text: str) -> dict[str, SavedApp]:
    """Raises ValueError if `text` is no saved list. A cluster is meant to run if any of its instances is."""
    apps = sorted(map(_app, _entries(text)), key=lambda app: app.meant_to_run)
    return {app.name: app for app in apps}


def scrub(text: str) -> str:
    """The list with only the fields that are read. Nothing is kept of a damaged one."""
    try:
        return json.dumps([kept(entry, _READ) for entry in _entries(text)])
    except ValueError:
        return ""


def _entries(text: str) -> list[dict[str, Any]]:
    entries = None
    with suppress(RecursionError):
        entries = json.loads(text)
    if not (isinstance(entries, list) and all(isinstance(entry, dict) and "name" in entry for entry in entries)):
        raise ValueError("no saved list")
    return [{key: one[key] for key in _READ if isinstance(one.get(key), str | int | float)} for one in entries]


def _app(entry: dict[str, Any]) -> SavedApp:
    def text(key: str) -> str | None:
        return value if isinstance(value := entry.get(key), str) and value != "none" else None

    started = entry.get("pm_uptime")
    # An app with a schedule is stopped between its runs, and pm2 starts it at the next even after `pm2 stop`.
    scheduled = text("cron_restart") not in (None, "", "0")
    return SavedApp(
        name=shown_name(str(entry.get("name"))),
        meant_to_run=entry.get("status") != "stopped" or scheduled,
        started=started / 1000 if isinstance(started, int | float) and 0 < started < 1e15 else 0.0,
        program=Program(path=text("pm_exec_path"), interpreter=text("exec_interpreter"), directory=text("pm_cwd")),
        pid_file=text("pm_pid_path"),
    )
