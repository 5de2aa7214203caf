"""Finds the engine's socket, and tells without connecting whether a connection would have systemd start the engine."""

import posixpath
import re
from contextlib import suppress
from functools import partial

from ...background import side_by_side
from ...domain.advice import argument
from ...domain.errors import NoTraceError, NurseError
from ...domain.redaction import one_line
from ...ports import Host, HostError
from ...ports.host import Request, ask, dates_of, reading

SYSTEM_SOCKET = "/var/run/docker.sock"
_IN_A_HOME = (".docker/run/docker.sock", ".docker/desktop/docker.sock", ".colima/default/docker.sock")
_SET_IT = "set `socket` under [docker] in config.toml"
_PING_SECONDS = 1.0
_TIMEOUT = 5.0
_LIMIT = 1 << 20


def find_socket(host: Host, configured: str | None) -> str:
    """The socket that is named, or else the first of the usual ones that is of use, or else the first that is there.

    It connects only to choose among several. Raises NoTraceError if there is none, and NurseError if that is not known
    or the one in config.toml is missing.
    """
    caller = host.caller()
    named = configured or caller.variables.get("DOCKER_HOST", "").removeprefix("unix://")
    runtime = caller.variables.get("XDG_RUNTIME_DIR") or f"/run/user/{caller.uid}"
    usual = [f"{runtime}/docker.sock", SYSTEM_SOCKET, *(posixpath.join(caller.home, one) for one in _IN_A_HOME)]
    found, unread = [], None
    for path in [named] if named else usual:
        try:
            host.stat(path)
            found.append(path)
        except HostError as error:
            if error.kind == "timeout":
                unread = error
                break
            if named and error.kind == "denied":  # Otherwise a folder that is closed to this user may be anybody's.
                found.append(path)
    if found:
        return next((path for path in found if len(found) == 1 or not _is_of_no_use(host, path)), found[0])
    if unread:
        raise NurseError(one_line(f"Docker's socket could not be looked for: {unread}."), "Look again.")
    if configured:
        raise NurseError(
            one_line(f"Docker's socket, {configured}, does not exist."), f"Start the engine, or {_SET_IT}."
        )
    raise NoTraceError("No Docker engine is running.", f"If yours is elsewhere, {_SET_IT}.")


def _is_of_no_use(host: Host, path: str) -> bool:
    """Whether its engine is asleep, has ended or is closed to this user. One that hangs is still the one in use."""
    try:
        check_it_is_awake(host, path)
        asked = reading(host, "docker", path, "ping")
        ask(asked, path, Request("GET", "/_ping"), timeout=_PING_SECONDS, limit=64, scrub=lambda _: "")
    except NurseError:
        return True
    except HostError as error:
        return error.kind in ("refused", "missing", "denied")
    return False


def check_it_is_awake(host: Host, socket: str) -> None:
    """Raises NurseError if systemd holds the socket for an engine that is not running, or if that cannot be told."""
    paths = {_plain(socket), _plain(_target(host, socket))}
    if paths == {"/run/docker.sock"} and _usual_daemon_runs(host):
        return
    side_by_side(partial(_check_manager, host, paths), ("system", "user"), at_once=2)


def _plain(path: str) -> str:
    return re.sub(r"^/var/run/", "/run/", re.sub("/+", "/", path))


def _target(host: Host, socket: str) -> str:
    """Podman's package makes Docker's socket a link to its own."""
    with suppress(HostError, KeyError):
        return dates_of(reading(host, "docker", "socket"), {"socket": socket}).found["socket"].target
    return socket


def _usual_daemon_runs(host: Host) -> bool:
    with suppress(HostError, ValueError):
        pid = int(host.tail("/run/docker.pid", limit=32).text)
        return host.tail(f"/proc/{pid}/comm", limit=32).text.startswith("dockerd")
    return False


def _check_manager(host: Host, paths: set[str], scope: str) -> None:
    def ours(listing: str) -> str:
        return "\n".join(line for line in listing.split("\n") if _plain(line.partition(" ")[0]) in paths)

    systemctl = ["systemctl", f"--{scope}", "--no-pager"]
    try:
        argv = [*systemctl, "list-sockets", "--no-legend", "--full"]
        held = reading(host, "docker", scope, "sockets").run(argv, timeout=_TIMEOUT, limit=_LIMIT, scrub=ours)
        if held.code and scope == "system" and _has_systemd(host) and not _an_engine_runs(host):
            raise HostError("failed", "systemctl failed, and no engine's process is to be seen")
        units = re.findall(r"[\w@:.\\-]+\.service\b", ours(held.stdout))[:1]
        argv = [*systemctl, "is-active", "--", *units]
        asked = reading(host, "docker", scope, "state")
        state = asked.run(argv, timeout=_TIMEOUT, limit=256).stdout.strip() if units else "active"
    except HostError as error:
        if error.kind == "missing":
            return
        raise NurseError(
            one_line(f"Docker was not asked, since asking might start it: {error}."), "Try `systemctl list-sockets`."
        ) from error
    if state not in ("active", "reloading"):
        unit, command = argument(units[0]), "systemctl --user" if scope == "user" else "systemctl"
        raise NurseError(
            one_line(f"Docker is not running ({unit} is {state}), and asking its socket would start it."),
            f"If it should run, see `{command} status {unit}`, and start it.",
        )


def _has_systemd(host: Host) -> bool:
    with suppress(HostError):
        return bool(host.stat("/run/systemd/system"))
    return False


def _an_engine_runs(host: Host) -> bool:
    """For a user who cannot ask systemd, as on a machine without D-Bus."""
    with suppress(HostError):
        argv = ["pgrep", "-x", "dockerd"]
        return reading(host, "docker", "process").run(argv, timeout=_TIMEOUT, limit=256).code == 0
    return False
