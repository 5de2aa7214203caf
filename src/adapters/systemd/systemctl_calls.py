"""Tells what a call of `systemctl`, `service` or an init script does to units."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...domain.repair.calls import Call, values_of
from ...domain.services.identity import Scope
from ...domain.services.observation import Action

CLIENTS = r"systemctl|deb-systemd-invoke|service|invoke-rc\.d|init\.d/[\w.@-]+"
_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("stop", "kill", "freeze", "force-stop", "condstop", "disable", "mask"), "stop"),
    **dict.fromkeys(("restart", "try-restart", "condrestart", "force-reload", "--full-restart"), "restart"),
    **dict.fromkeys(("reload-or-restart", "try-reload-or-restart", "reload-or-try-restart"), "restart"),
    **dict.fromkeys(("start", "enable"), "start"),
    "reload": "reload",
}
_ONLY_WITH_NOW = ("disable", "mask", "enable")
_OF_THE_MANAGER = (
    *("isolate", "default", "rescue", "emergency", "halt", "poweroff", "reboot", "soft-reboot", "kexec", "exit"),
    "switch-root",
)
_VALUED = (
    *("-t", "--type", "-p", "-P", "--property", "-s", "--signal", "--kill-who", "--kill-whom", "--state", "--job-mode"),
    *("-H", "--host", "-M", "--machine", "-n", "--lines", "-o", "--output", "--root"),
)
_KINDS = (".service", ".socket", ".timer", ".path", ".target", ".slice", ".scope", ".mount", ".automount", ".swap")
_NAME = r"[\w:.-]{1,200}(?:@[\w:.@-]{1,200})?"


class Addressed(NamedTuple):
    """The `action` that is asked for on the units with these `names`."""

    names: Sequence[str] = ()
    action: Action = "start"


def units_addressed(call: Call, scope: Scope) -> Addressed | None:
    """What it asks of the manager of this `scope`, or None if that cannot be resolved."""
    options, _ = call.parts(_VALUED)
    if call.is_running or (scope == "user") != bool(values_of(options, "--user")):
        return Addressed()
    if call.client in ("systemctl", "deb-systemd-invoke"):
        verb, _, rest = call.verb((*_ACTIONS, *_OF_THE_MANAGER), _VALUED)
        names = rest.parts(_VALUED)[1]
    else:  # The name comes first.
        names = [*call.client.split("/")[1:], *call.parts(())[1]][:1]
        verb = (call if "/" in call.client else call.verb((), ())[2]).verb(_ACTIONS, ())[0]
    if verb == "" or (verb in _ONLY_WITH_NOW and not values_of(options, "--now")):
        return Addressed()
    action = _ACTIONS.get(verb or "")
    units = [one if one.endswith(_KINDS) else f"{one}.service" for one in names]
    are_names = all(re.fullmatch(_NAME, one) and "@." not in one for one in units)
    if action and names and are_names and call.spells_out(names):
        return Addressed(units, action)
    # A start is followed for what its unit conflicts with or runs, but is itself no way to take anything down.
    return Addressed() if action == "start" else None
