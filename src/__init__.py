"""See, diagnose and safely repair the services on a machine."""

from .lazy import export_lazily
from .version import __version__ as __version__

TYPE_CHECKING = False  # Importing typing would add a quarter to the time that `nurse --version` takes.
if TYPE_CHECKING:
    from .application.second_opinion import AsyncSecondOpinion, Budget, SecondOpinion
    from .bootstrap import builtin_rules, builtin_supervisors
    from .domain.diagnosis.findings import Diagnosis, Finding
    from .domain.errors import NurseError
    from .domain.repair.guards import Policy
    from .domain.repair.values import Repair
    from .domain.services.service import Service
    from .domain.services.table import Table
    from .domain.stalls.calls import ToolCall
    from .domain.stalls.detector import Stall, StallDetector
    from .nurse import Nurse

__all__ = [
    "AsyncSecondOpinion",
    "Budget",
    "Diagnosis",
    "Finding",
    "Nurse",
    "NurseError",
    "Policy",
    "Repair",
    "SecondOpinion",
    "Service",
    "Stall",
    "StallDetector",
    "Table",
    "ToolCall",
    "builtin_rules",
    "builtin_supervisors",
]

# The Hermes plugin must be able to import this package in order to say that attrs is missing.
export_lazily(
    globals(),
    {
        ".application.second_opinion": "AsyncSecondOpinion Budget SecondOpinion",
        ".bootstrap": "builtin_rules builtin_supervisors",
        ".domain.diagnosis.findings": "Diagnosis Finding",
        ".domain.errors": "NurseError",
        ".domain.repair.guards": "Policy",
        ".domain.repair.values": "Repair",
        ".domain.services.service": "Service",
        ".domain.stalls.calls": "ToolCall",
        ".domain.stalls.detector": "Stall StallDetector",
        ".domain.services.table": "Table",
        ".nurse": "Nurse",
    },
)
