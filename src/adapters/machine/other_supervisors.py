"""Finds the pm2 daemons and user managers that are not the caller's, and words the command that looks at each."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...domain.advice import argument
from ...domain.gaps import Gap
from ...domain.health.processes import MANAGER, PM2_DAEMON, Listening, Process, ProcessTable
from ...domain.redaction import one_line
from ...ports import Host, HostError
from .pm2_home import daemon_pid, own_home

PM2_SOCKETS = ("/rpc.sock", "/pub.sock")


def manager_uid(process: Process) -> int | None:
    """Whose user manager this is, if it is one of this machine's and not a container's."""
    if process.name != MANAGER or process.parent != 1:
        return None
    found = re.search(r"/user@(\d+)\.service$", process.group or "")
    return int(found[1]) if found else None


def other_supervisors(host: Host, table: ProcessTable, sockets: Sequence[Listening]) -> Iterator[Gap]:
    caller = host.caller()
    for pid, home in sorted(_pm2_homes(host, table, sockets).items()):
        with suppress(HostError):  # It has ended, or its home is in a container.
            if not _is_callers(host, pid, home):
                host.stat(posixpath.join(home, "rpc.sock"))
                user = host.stat(f"/proc/{pid}").owner
                yield Gap(
                    what=f"pm2 of {_shown(user)} in {_shown(home)}",
                    why=f"A pm2 daemon runs as {_shown(user)} in {_shown(home)}, and its apps are not in this table.",
                    next_step=_look(None if user == caller.user else user, f"PM2_HOME={_shown(home)}", "pm2"),
                    fault=False,
                )
    for process in table.processes.values():
        if (uid := manager_uid(process)) not in (None, caller.uid):
            with suppress(HostError):
                user = host.stat(f"/proc/{process.pid}").owner
                yield Gap(
                    what=f"systemd user units of {_shown(user)}",
                    why=f"{_shown(user)} has a user manager, and its units are not in this table.",
                    next_step=_look(user, f"XDG_RUNTIME_DIR=/run/user/{uid}", "systemd"),
                    fault=False,
                )


def _pm2_homes(host: Host, table: ProcessTable, sockets: Sequence[Listening]) -> dict[int, str]:
    """By the daemon's PID. Its pair of sockets gives away pm2-runtime too, and a home too long for its title."""
    if any(one.path for one in sockets):  # Otherwise Unix sockets could not be read.
        paths = {one.path: one.pids[0] for one in sockets if one.pids and one.path.endswith(PM2_SOCKETS)}
        homes = {pid: posixpath.dirname(path) for path, pid in paths.items() if path.startswith("/")}
        return {pid: home for pid, home in homes.items() if all(paths.get(home + x) == pid for x in PM2_SOCKETS)}
    homes = {}
    for pid in (one.pid for one in table.processes.values() if one.name.startswith(PM2_DAEMON)):
        with suppress(HostError):
            if found := re.search(r"God Daemon \((/.*)\)", host.tail(f"/proc/{pid}/cmdline", limit=4096).text):
                homes[pid] = found[1]
    return homes


def _is_callers(host: Host, pid: int, home: str) -> bool:
    own_socket = host.caller().variables.get("PM2_DAEMON_RPC_PORT") or posixpath.join(own_home(host), "rpc.sock")
    same_name = posixpath.normpath(own_socket) == posixpath.join(home, "rpc.sock")
    return same_name or daemon_pid(host, own_home(host)) == pid  # One home can have two names.


def _look(user: str | None, variable: str, supervisor: str) -> str:
    look = f"env {variable} nurse list --supervisor {supervisor}"
    if user is None:
        return f"Look with `{look}`."
    # nurse may be installed where only root can run it.
    own = f"env {variable} pm2 list" if supervisor == "pm2" else f"env {variable} systemctl --user list-units"
    become = f"runuser -u {_shown(user)} --"
    return f"Look with `{become} {look}` or, if that user cannot run nurse, with `{become} {own}`."


def _shown(text: str) -> str:
    return argument(one_line(text))
