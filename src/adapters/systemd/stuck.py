"""A unit that is frozen, or that does not get through starting or stopping."""

from attrs import evolve

from ...domain.quantities import duration
from ...domain.services.facts import Fact
from ...domain.services.service import Service
from .units import Moment, Unit, is_frozen, number

# Docker gives a program this long to stop, and pm2 less.
_STOPPING_SECONDS = 10
# systemd's own default for TimeoutStartSec=. A unit that has a limit is failed by systemd when it is reached.
_STARTING_SECONDS = 90


def with_signs(service: Service, unit: Unit, moment: Moment) -> Service:
    state = f"ActiveState={unit.get('ActiveState')}, SubState={unit.get('SubState')}"
    if unit.get("ActiveState") == "deactivating":
        service = evolve(service, stopping=True)
    if service.active and is_frozen(unit):
        return _with(service, "frozen", f"FreezerState={unit['FreezerState']}", 0)
    if service.state == "running" and service.stopping:
        left, began = (number(unit, f"{stamp}TimestampMonotonic") or 0 for stamp in ("ActiveExit", "InactiveExit"))
        seconds = moment.since(unit, "ActiveExit" if left > began else "StateChange") or 0
        if seconds >= _STOPPING_SECONDS:
            return _with(service, "stuck_stopping", state, seconds)
        return service if service.finishes else evolve(service, doubts=(*service.doubts, "It is still stopping."))
    if service.state == "starting" and unit.get("Type") != "oneshot" and unit.get("TimeoutStartUSec") == "infinity":
        seconds = moment.since(unit, "StateChange") or 0
        if seconds >= _STARTING_SECONDS:
            return _with(service, "stuck_starting", state, seconds)
    return service


def _with(service: Service, name: str, evidence: str, seconds: float) -> Service:
    fact = Fact(name=f"systemd.{name}", evidence=(evidence,), words={"lasted": duration(seconds)})
    return evolve(service, symptoms=(*service.symptoms, fact))
