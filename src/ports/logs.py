"""Reading a log further back than a diagnosis does."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from ..domain.logs.pages import Source
from ..domain.moments import Span
from ..domain.services.service import Service


@runtime_checkable
class PagesLogs(Protocol):
    """Optional for a Supervisor. Without it, a search covers only the recent lines that `log` gives."""

    def log_sources(self, service: Service, span: Span) -> Sequence[Source]:
        """Every stream of the service's log, its `extra_logs` included. Pages outside `span` may be left out.

        What cannot be read is a page's `gap`. Raises NurseError if the service's secrets cannot be masked.
        """


class FilePart(NamedTuple):
    """Some of a file's bytes. `size` is that of the whole, and `identity` changes when another file takes its name."""

    data: bytes
    size: int
    modified: float
    identity: int


@runtime_checkable
class ReadsFileParts(Protocol):
    """Optional for a Host that records nothing. Without it, only the end of each log file is searched."""

    def part(self, path: str, *, start: int, limit: int) -> FilePart:
        """Read up to `limit` bytes of a regular file, as they are stored. Raises HostError."""
