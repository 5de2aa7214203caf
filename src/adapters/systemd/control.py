"""Changes a unit."""

from contextlib import suppress

from ...domain.errors import NurseError
from ...domain.redaction import one_line
from ...domain.services.observation import Action
from ...ports import HostError
from .commands import Commands

_ACT_TIMEOUT = 20.0


def reload_definitions(commands: Commands) -> None:
    try:
        output = commands.systemctl("daemon-reload", timeout=_ACT_TIMEOUT)
    except HostError as error:
        raise NurseError(one_line(f"The unit files were not reloaded: {error}."), "Run `nurse doctor`.") from error
    if output.code:
        raise _rejection("reload its unit files", output.stderr)


def act(commands: Commands, name: str, action: Action, *, transient: bool) -> bool:
    starting = action in ("start", "restart")
    try:
        if starting and not transient:
            # Otherwise the start limit that the last crashes used up would refuse this start.
            # A transient unit would not survive it.
            commands.systemctl("reset-failed", "--", name)
        output = commands.systemctl(action, "--", name, timeout=_ACT_TIMEOUT)
    except HostError as error:
        if error.kind == "timeout":
            return False  # The job goes on without its client.
        raise NurseError(one_line(f"systemctl could not be run: {error}."), "Run `nurse doctor`.") from error
    tried_and_died = starting and "job for" in output.stderr.lower()
    nothing_to_do = not starting and action != "reload" and "not loaded" in output.stderr
    if output.code == 0 or tried_and_died or nothing_to_do:
        return True
    raise _rejection(f"{action} it", output.stderr)


def thaw(commands: Commands, name: str) -> None:
    """Newer systemd refuses to stop a frozen unit. If this fails, so does the action, and says why."""
    with suppress(HostError):
        commands.systemctl("thaw", "--", name)


def _rejection(deed: str, stderr: str) -> NurseError:
    complaint = one_line(stderr.strip().split("\n")[0])
    if "denied" in complaint.lower() or "authentication" in complaint.lower():
        step = "nurse never raises its privilege: ask a user who may do this."
        return NurseError(f"systemd refused: {complaint}", step)
    return NurseError(
        f"systemd did not {deed}: {complaint}", "Triage the service, or run `nurse triage` for every problem."
    )
