"""Judges, from one look after another, whether a service has come back."""

from typing import Literal

from ..diagnosis.findings import Diagnosis
from ..services.observation import Action
from ..services.service import Service

Sign = Literal["up", "pending", "finished", "down"]

_CLOCK_SLACK = 1.0
_PROBE_FAILED = "probe_failed"
# systemd's default is 90 s, which a unit with an `ExecStop=` can use up twice. A database's limit is often far longer.
_LONGEST_STOP = 300.0
# For the kill itself, on a busy machine.
_KILL_SECONDS = 5.0


def wait_for_stop(stop_seconds: float) -> float:
    """How long a repair waits for a service that is given `stop_seconds` to stop, before its usual wait begins.

    A service that is given longer than a repair can last gets the usual wait alone.
    """
    return stop_seconds + _KILL_SECONDS if 0 < stop_seconds < _LONGEST_STOP else 0


def sign_of(service: Service, first: Service, action: Action, *, elapsed: float, acknowledged: bool) -> Sign:
    """What one look shows, `elapsed` seconds after the action began. `first` is the first look after it.

    Until the supervisor has `acknowledged` the action, a stopped service may be between stop and start.
    """
    runs = {one.processes.run for one in (first, service) if one.processes and not one.instances}
    if ((service.restarts or 0) > (first.restarts or 0) or len(runs) > 1) and acknowledged:
        return "down"
    signs = {_instance(one, action, elapsed, acknowledged) for one in service.instances or (service,)}
    order: tuple[Sign, ...] = ("down", "pending", "up", "finished")
    return next(sign for sign in order if sign in signs)


def _instance(service: Service, action: Action, elapsed: float, acknowledged: bool) -> Sign:
    if service.state in ("errored", "restarting"):
        return "down"
    if service.state == "stopped" and acknowledged:
        return "finished" if service.finishes else "down"
    if service.state != "running":
        return "pending"
    uptime = service.uptime_seconds
    if uptime is not None and uptime <= elapsed and service.rate is not None and service.rate.count:
        return "down"  # It died and was brought back between two looks.
    still_the_old_run = action == "restart" and uptime is not None and uptime > elapsed + _CLOCK_SLACK
    return "pending" if still_the_old_run else "up"


def silent_ports(before: Diagnosis, after: Diagnosis) -> str:
    """In words, the ports on which a service listened before a repair and does not now. Empty if there are none."""
    usual = set(before.service.usual_ports if before.service else ())
    silent = sorted(usual.difference(after.service.ports if after.service else ()))
    return f"port{'s' * (len(silent) > 1)} {', '.join(map(str, silent))}" if silent else ""


def still_awaited(before: Diagnosis, after: Diagnosis) -> str | None:
    """What a service that has stayed up may yet do by itself to show that it has recovered, if anything."""
    if after.service is None:
        return None
    # A probe fails for want of a listener, which a slow start explains. Nothing else that is wrong passes by itself.
    if (silent := silent_ports(before, after)) and (not after.service.problem or after.headline == _PROBE_FAILED):
        return f"it to listen on {silent}"
    if after.service.problem:
        return None
    return "its probe to pass" if after.service.settling else None
