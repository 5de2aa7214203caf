"""Changes a unit, and finds the units that go down with it."""

from ...domain.errors import NurseError
from ...domain.redaction import one_line
from ...domain.service import Action
from ...ports import HostError
from .commands import Commands
from .units import PROPERTIES, Unit, linked

_ACT_TIMEOUT = 20.0
_FOLLOWERS = ("RequiredBy", "RequisiteOf", "BoundBy", "ConsistsOf", "PropagatesStopTo")


def dependents(commands: Commands, name: str) -> list[Unit]:
    """A stop spreads along these links, and on through targets, sockets and units that are themselves down."""
    seen, layer, found = {name}, [name], []
    while layer:
        shown = commands.show(layer, ",".join((PROPERTIES, *_FOLLOWERS)))
        found += [
            unit for unit in shown if unit["Id"] != name and unit.get("ActiveState") not in ("inactive", "failed")
        ]
        layer = sorted({other for unit in shown for other in linked(unit, _FOLLOWERS)} - seen)
        seen.update(layer)
    return found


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
    complaint = one_line(output.stderr.strip().split("\n")[0])
    if "denied" in complaint.lower() or "authentication" in complaint.lower():
        raise NurseError(
            f"systemd refused: {complaint}", "nurse never raises its privilege: ask a user who may do this."
        )
    raise NurseError(f"systemd did not {action} it: {complaint}", "Triage the service.")
