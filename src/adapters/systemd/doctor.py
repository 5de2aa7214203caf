"""What `nurse doctor` says of a manager: whether its journal can be read, and what a logout or a reboot would end."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ...domain.advice import argument
from ...domain.errors import NurseError
from ...domain.logs.systemd_dialect import advice_words
from ...domain.quantities import first_few
from ...domain.redaction import shown_name
from ...domain.reports import DoctorItem
from ...domain.services.identity import Scope
from ...ports import Host, HostError
from .client import Manager, unit_files
from .client.units import Unit
from .listing.census import CensusTaker
from .listing.user_managers import lingers

_NAMED = 8


def examine(manager: Manager) -> list[DoctorItem]:
    items = [_journal(manager)]
    with suppress(NurseError):
        units = CensusTaker(manager).everything().units.values()
        items += [_logout(manager.host, units)] if manager.scope == "user" else []
        items.append(_reboot(manager.scope, units))
    return items


def _journal(manager: Manager) -> DoctorItem:
    name = f"{manager.scope} journal"
    with suppress(HostError):
        if manager.journal.shows_the_manager():
            return DoctorItem(name, "ok", "Readable.")
    fault = f"The journal shows nothing of the {manager.scope} units, so they have no logs."
    return DoctorItem(name, "fail", f"{fault} {manager.journal.advice}")


def _logout(host: Host, units: Iterable[Unit]) -> DoctorItem:
    """Whether a user's services and timers go on when the user is not logged in."""
    if lingers(host, host.caller().user):
        return DoctorItem("linger", "ok", "User services survive a logout, and start at boot.")
    command = f"`loginctl enable-linger {host.caller().user}`"
    own = sorted(unit.Id for unit in units if unit.ActiveState == "active" and _is_the_operators(unit))
    if not own:
        return DoctorItem("linger", "off", f"User services would not survive a logout. To have any, run {command}.")
    lost = f"{_listed(own)} would not survive a logout, nor start at boot"
    return DoctorItem("linger", "fail", f"Linger is off, so {lost}. Run {command}.")


def _reboot(scope: Scope, units: Iterable[Unit]) -> DoctorItem:
    """Whether the daemons and timers that run now would be started again."""
    name = f"{scope} at boot"
    if not (lost := sorted(unit.Id for unit in units if _would_be_lost(unit))):
        return DoctorItem(name, "ok", "Whatever runs now is enabled, or is started by another unit.")
    names = " ".join(argument(shown_name(one)) for one in lost[:_NAMED])
    command = f"{advice_words(scope)['systemctl']} enable {names}"
    step = f"Run `{command}`; a unit's file needs an [Install] section with `WantedBy=` for that."
    return DoctorItem(name, "fail", f"Running but not enabled, and would not survive a reboot: {_listed(lost)}. {step}")


def _would_be_lost(unit: Unit) -> bool:
    runs = unit.SubState == ("waiting" if unit.Id.endswith(".timer") else "running")
    called_for = unit.WantedBy or unit.RequiredBy or unit.TriggeredBy or unit.BusName
    state = unit.UnitFileState
    left_off = state in ("disabled", "linked") or (state == "static" and _is_the_operators(unit))
    return runs and left_off and not called_for and not unit.Id.startswith("user@")


def _is_the_operators(unit: Unit) -> bool:
    """Whether it is no part of a login session, as the bus and a desktop's helpers are."""
    path = unit.FragmentPath
    has_a_socket = any(name.endswith(".socket") for name in unit.TriggeredBy)
    on_demand = unit.Id.endswith(".socket") or (has_a_socket and not unit.is_enabled)
    generated = unit.UnitFileState in ("transient", "generated")
    return bool(path) and not (unit_files.is_packaged(path) or on_demand or generated)


def _listed(names: Sequence[str]) -> str:
    return first_few(names, _NAMED, shown_name)
