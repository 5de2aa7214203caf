"""Where the events that checks see are kept."""

from collections.abc import Sequence
from typing import Protocol

from ..domain.timeline.occurrences import Occurrence


class EventStore(Protocol):
    """What checks have seen. Both methods raise NurseError when the store cannot be used."""

    def since(self, moment: float) -> Sequence[Occurrence]:
        """Whatever lasted until `moment` or later, oldest first."""

    def add(self, occurrences: Sequence[Occurrence]) -> None:
        """Keep these, and forget the earliest if there are too many."""
