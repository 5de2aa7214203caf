"""A service that is up, used to listen, and now listens nowhere."""

from collections.abc import Collection

from ...services.facts import Fact
from ...services.restarts import HOUR
from ...services.service import Service
from .history import Ports
from .trees import Tree

_RELAUNCH_SECONDS = 10
"""A process younger than this may be a watcher's new worker, on its way to listening."""
_START_SECONDS = 20
"""As long as a probe's grace."""


def closed_ports(service: Service, tree: Tree, known: Ports, served: Collection[int]) -> Fact | str | None:
    """A symptom if this run has given its ports up, or a doubt if it has yet to take them.

    `served` holds the ports on which anything listens, so one that has passed to a parent or a successor is no fault.
    A new run may have been meant not to listen, so that doubt ends after an hour.
    """
    ages = [one.age for one in tree if one.alive]
    if not (known.usual and ages) or any(port in served for port in known.usual):
        return None
    ports = f"port{'s' * (len(known.usual) > 1)} {', '.join(map(str, known.usual))}"
    if service.processes is not None and service.processes.run == known.run:
        if min(ages) < _RELAUNCH_SECONDS:
            return f"It no longer listens on {ports}."
        seen = f"it listened on {ports} earlier in this run, and nothing does now"
        return Fact(name="process.port_closed", evidence=(seen,), words={"ports": ports})
    if _START_SECONDS <= (service.uptime_seconds or 0) < HOUR:
        return f"It does not listen on {ports}, as it did before it was last started."
    return None
