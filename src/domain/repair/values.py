"""The words of a repair."""

from typing import Literal

from attrs import frozen

from ..diagnosis.findings import Diagnosis
from ..service import Action, Service

Outcome = Literal["planned", "refused", "denied", "recovered", "relapsed", "done", "unverified", "failed"]


@frozen
class Request:
    service: str
    action: str
    asked_by: str


@frozen
class Refusal:
    """A no, from a guard or in place of a person's yes."""

    reason: str
    next_step: str


@frozen(kw_only=True)
class Plan:
    """What a person is asked to approve. `takes_down` holds the other services that would stop too."""

    service: Service
    action: Action
    diagnosis: Diagnosis
    takes_down: tuple[Service, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        """Everything that the person needs, for a prompt that shows only text."""
        parts = [f"{self.action} {self.service.key} (now {self.service.state}: {self.diagnosis.headline})."]
        if self.takes_down:
            parts.append(f"This also takes down {', '.join(other.name for other in self.takes_down)}.")
        return " ".join([*parts, *self.warnings])


@frozen(kw_only=True)
class Repair:
    """What came of a request. `after` is a fresh diagnosis, made when the service did not simply recover."""

    service: str
    action: str
    outcome: Outcome
    reason: str
    next_step: str | None = None
    plan: Plan | None = None
    after: Diagnosis | None = None
    warnings: tuple[str, ...] = ()

    @property
    def success(self) -> bool:
        return self.outcome in ("planned", "recovered", "done")


@frozen(kw_only=True)
class Record:
    """One line of history. `service` is a qualified name; the diagnosis is from before anything was done."""

    at: float
    service: str
    action: str
    outcome: Outcome
    reason: str
    asked_by: str
    headline: str | None = None
    summary: str | None = None
    evidence: tuple[str, ...] = ()


@frozen
class Stamp:
    """A moment on the wall clock and, where known, on the clock that counts from boot."""

    epoch: float
    monotonic: float | None = None


@frozen(kw_only=True)
class Lineage:
    """What a process runs under: its own and its ancestors' ids, and the keys of its units, outermost first."""

    pids: frozenset[int]
    units: tuple[str, ...] = ()
