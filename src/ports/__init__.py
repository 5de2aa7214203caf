"""What the core needs from outside, and the values that cross. Implement these to add a supervisor."""

from ..domain.logs.lines import Glimpse, Log, LogLine
from ..domain.repair.values import Effects, Footprint, Hazard, Plan, Refusal
from ..domain.services.facts import Fact
from ..domain.services.restarts import RestartHistory, RestartRate
from ..domain.services.service import Exit, Service
from .approver import Approver, AsyncApprover
from .clock import Clock
from .host import Caller, FileInfo, Host, HostError, Output, Space, Tail
from .ledger import Ledger
from .reviewer import AsyncReviewer, Reviewer
from .snapshots import Snapshots
from .supervisor import (
    ExaminesItself,
    ForeseesEffects,
    GlimpsesLogs,
    Listing,
    ListsTrouble,
    ReloadsDefinitions,
    RunsUnderOthers,
    Supervisor,
)

__all__ = [
    "Approver",
    "AsyncApprover",
    "AsyncReviewer",
    "Caller",
    "Clock",
    "Effects",
    "ExaminesItself",
    "Exit",
    "Fact",
    "FileInfo",
    "Footprint",
    "ForeseesEffects",
    "Glimpse",
    "GlimpsesLogs",
    "Hazard",
    "Host",
    "HostError",
    "Ledger",
    "Listing",
    "ListsTrouble",
    "Log",
    "LogLine",
    "Output",
    "Plan",
    "Refusal",
    "ReloadsDefinitions",
    "RestartHistory",
    "RestartRate",
    "Reviewer",
    "RunsUnderOthers",
    "Service",
    "Snapshots",
    "Space",
    "Supervisor",
    "Tail",
]
