"""See, diagnose and safely repair pm2 and systemd services."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .application.second_opinion import SecondOpinion
    from .application.survey import Table
    from .domain.diagnosis.findings import Diagnosis, Finding
    from .domain.errors import NurseError
    from .domain.repair.values import Repair
    from .domain.service import Service
    from .domain.stalls.calls import ToolCall
    from .domain.stalls.detector import Stall, StallDetector
    from .nurse import Nurse

__version__ = "0.1.0"
__all__ = [
    "Diagnosis",
    "Finding",
    "Nurse",
    "NurseError",
    "Repair",
    "SecondOpinion",
    "Service",
    "Stall",
    "StallDetector",
    "Table",
    "ToolCall",
]

# Loaded on first use: the Hermes plugin must import this package in order to say that attrs is missing.
_HOMES = {
    "Diagnosis": ".domain.diagnosis.findings",
    "Finding": ".domain.diagnosis.findings",
    "Nurse": ".nurse",
    "NurseError": ".domain.errors",
    "Repair": ".domain.repair.values",
    "Service": ".domain.service",
    "SecondOpinion": ".application.second_opinion",
    "Stall": ".domain.stalls.detector",
    "StallDetector": ".domain.stalls.detector",
    "ToolCall": ".domain.stalls.calls",
    "Table": ".application.survey",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
