"""What the core needs from outside, and the values that cross. Implement these to add a supervisor."""

from ..domain.logs.lines import Log, LogLine
from ..domain.restarts import RestartRate
from ..domain.service import Exit, Service
from .clock import Clock
from .host import Host, HostError
from .snapshots import Snapshots
from .supervisor import Listing, Supervisor

__all__ = [
    "Clock",
    "Exit",
    "Host",
    "HostError",
    "Listing",
    "Log",
    "LogLine",
    "RestartRate",
    "Service",
    "Snapshots",
    "Supervisor",
]
