"""Named JSON documents that keep what one look saw for the next."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any, Protocol

from ..domain.errors import NurseError


class Snapshots(Protocol):
    def edit(self, name: str) -> AbstractContextManager[dict[str, Any]]:
        """Lend the JSON document `name` (empty at first) to one caller at a time, and store its changes.

        Nothing is stored if the block raises. Raises NurseError when the store cannot be used.
        """

    def peek(self, name: str) -> Mapping[str, Any]:
        """The document as last stored, or an empty one. A store that can read it with no lock or write should."""
        with suppress(NurseError), self.edit(name) as document:
            return dict(document)
        return {}
