"""What the core needs from outside, and the values that cross. Implement these to add a supervisor."""

from ..domain.logs.lines import Log, LogLine
from ..domain.repair.values import Plan, Refusal
from ..domain.restarts import RestartRate
from ..domain.service import Exit, Service
from .approver import Approver
from .clock import Clock
from .host import Host, HostError
from .ledger import Ledger
from .reviewer import Reviewer
from .snapshots import Snapshots
from .supervisor import Listing, Supervisor

__all__ = [
    "Approver",
    "Clock",
    "Exit",
    "Host",
    "HostError",
    "Ledger",
    "Listing",
    "Log",
    "LogLine",
    "Plan",
    "Refusal",
    "RestartRate",
    "Reviewer",
    "Service",
    "Snapshots",
    "Supervisor",
]
