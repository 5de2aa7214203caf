"""Where events come from, and where they are kept."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from ..domain.gaps import Gap
from ..domain.logs.lines import LogLine
from ..domain.timeline.occurrences import LogFile, Occurrence


class Past(Protocol):
    """One reading of a supervisor's own record. A log that cannot be read is left out, and is no error."""

    @property
    def occurrences(self) -> Sequence[Occurrence]:
        """Each service's oldest first. They may go beyond the time that was asked about."""

    @property
    def whole_since(self) -> float:
        """The moment from which nothing is known to be missing. It is infinite if nothing could be read."""

    @property
    def unseen(self) -> Sequence[Gap]:
        """Why the record, or part of it, could not be read. That it simply begins late is not said here."""

    @property
    def jobs(self) -> Collection[str]:
        """The names of the services that start and end as a matter of routine, and have no `Service.schedule`."""

    def last_words(self, crashes: Sequence[Occurrence]) -> Mapping[Occurrence, Sequence[LogLine]]:
        """The last lines of those runs whose output the supervisor files run by run."""

    def files(self, crashes: Sequence[Occurrence]) -> Sequence[LogFile]:
        """The files to which one service wrote in these runs, the likeliest to hold an error first."""

    def is_masked(self, crash: Occurrence) -> bool:
        """Whether the service's secrets were masked in its lines. A deleted service's are no longer known."""


class EventStore(Protocol):
    """What checks have seen. Both methods raise NurseError when the store cannot be used."""

    def since(self, moment: float) -> Sequence[Occurrence]:
        """Whatever lasted until `moment` or later, oldest first."""

    def add(self, occurrences: Sequence[Occurrence]) -> None:
        """Keep these, and forget the earliest if there are too many."""
