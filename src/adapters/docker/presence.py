"""Finds the engine's socket. It connects only to choose among several, and never to one that would start an engine."""

import posixpath

from ...domain.errors import NoTraceError, NurseError
from ...domain.redaction import one_line
from ...ports import Host, HostError
from ...ports.host import Request, ask, reading

SYSTEM_SOCKET = "/var/run/docker.sock"
_IN_A_HOME = (".docker/run/docker.sock", ".docker/desktop/docker.sock", ".colima/default/docker.sock")
_SET_IT = "set `socket` under [docker] in config.toml"
_PING_SECONDS = 1.0


def find_socket(host: Host, configured: str | None) -> str:
    """The socket that is named, or else the first of the usual ones that is of use, or else the first that is there.

    Raises NoTraceError if there is none, and NurseError if that is not known or the one in config.toml is missing.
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
    from .activation import check_it_is_awake

    try:
        check_it_is_awake(host, path)
        asked = reading(host, "docker", path, "ping")
        ask(asked, path, Request("GET", "/_ping"), timeout=_PING_SECONDS, limit=64, scrub=lambda _: "")
    except NurseError:
        return True
    except HostError as error:
        return error.kind in ("refused", "missing", "denied")
    return False
