"""The record of repairs, from which cooldowns are worked out."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ..domain.repair.values import Outcome, Record, Refusal, Stamp


class Ledger(Protocol):
    """Every method raises NurseError when the ledger cannot be used."""

    def attempts(self, key: str) -> Sequence[Stamp]:
        """When the service was last restarted, started or reloaded."""

    def reserve(
        self, record: Record, monotonic: float, guard: Callable[[Sequence[Stamp]], Refusal | None]
    ) -> int | Refusal:
        """Ask `guard` about the attempts so far and, unless it refuses, add this one: all in one transaction."""

    def settle(self, reservation: int, outcome: Outcome, reason: str) -> None:
        """Say what came of a reserved attempt."""

    def note(self, record: Record) -> None:
        """Record a refusal or a denial, which counts towards no limit."""

    def history(self) -> Sequence[Record]:
        """Newest first."""
