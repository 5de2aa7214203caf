"""Reading any part of a file."""

from typing import NamedTuple, Protocol, runtime_checkable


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
        """Read up to `limit` bytes of a regular file, as they are stored. Raises HostError.

        A negative `start` counts from the end.
        """
