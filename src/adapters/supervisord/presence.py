"""Finds supervisord's configuration: where the operator says, where a running daemon has it, or in the usual places."""

from ...domain.errors import NoTraceError, NurseError
from ...domain.redaction import one_line
from ...ports import Host, HostError
from .client.sockets import SET_IT, bound_sockets

USUAL = (
    "/etc/supervisor/supervisord.conf",
    "/etc/supervisord.conf",
    "/usr/local/etc/supervisord.conf",
    "/opt/homebrew/etc/supervisord.conf",
)

Places = tuple[str, ...]
"""Configuration files, the likeliest first."""


def find_places(host: Host, configured: str | None) -> Places:
    """Raises NoTraceError if there is none, and NurseError if one is named or in use, and is not found."""
    if named := configured or host.caller().variables.get("SUPERVISORD_CONFIG"):
        if _may_exist(host, named):
            return (named,)
        if configured:
            problem = one_line(f"supervisord's configuration, {named}, does not exist.")
            raise NurseError(problem, f"If it has moved, {SET_IT}.")
    else:
        running, unknown = dict[int, str](), None
        if sockets := bound_sockets(host):
            from .client.discovery import running_daemons  # A machine with no such socket never needs it.

            running, unknown = running_daemons(host, sockets)
        if files := dict.fromkeys([*(path for path in USUAL if _may_exist(host, path)), *running.values()]):
            return tuple(files)
        if unknown:
            raise unknown
    raise NoTraceError(
        "No supervisord is running, and none is set up in a usual place.", f"If yours is elsewhere, {SET_IT}."
    )


def _may_exist(host: Host, path: str) -> bool:
    try:
        host.stat(path)
    except HostError as error:
        return error.kind in ("denied", "timeout")
    return True
