"""Where alerts wait, and where they go."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from ..domain.alerts.messages import Letter
from ..domain.alerts.reports import Alert
from ..domain.errors import NurseError
from .snapshots import Snapshots


class Channel(Protocol):
    """One way to reach the operator. Nothing that it gives or raises holds its address or its arguments."""

    @property
    def id(self) -> str:
        """Stays the same for as long as its setting does."""

    @property
    def label(self) -> str:
        """What people call it."""

    def send(self, letter: Letter) -> None:
        """Returns within its time limit. Raises NurseError unless the message was accepted."""

    def verify(self) -> None:
        """Raises NurseError if it can be told, without sending anything, that sending would fail."""


class AlertsLostError(NurseError):
    """The outbox was damaged, and starts anew."""


class Outbox(Protocol):
    """Raises NurseError when it cannot be used."""

    def update(self, keep: Sequence[Alert], drop: Collection[str]) -> bool:
        """Add or replace alerts and remove others by id, all or nothing. Returns whether any are left."""

    def alerts(self) -> Sequence[Alert]:
        """Oldest first."""

    def sending(self) -> AbstractContextManager[object]:
        """Keeps out other senders, until the block or the process ends."""


class LastingSnapshots(Snapshots, Protocol):
    """Snapshots that go on working, as well as they can, when their store does not."""

    @property
    def fault(self) -> NurseError | None:
        """Why the store could not be used, if that has happened."""
