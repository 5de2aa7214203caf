"""What was seen last time."""

from contextlib import AbstractContextManager
from typing import Any, Protocol


class Snapshots(Protocol):
    def edit(self, name: str) -> AbstractContextManager[dict[str, Any]]:
        """Lend the JSON document `name` (empty at first) to one caller at a time, and store its changes.

        Nothing is stored if the block raises. Raises NurseError when the store cannot be used.
        """
