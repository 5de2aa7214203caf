"""Something that keeps services running."""

from collections.abc import Sequence
from typing import Literal, Protocol

from attrs import frozen

from ..domain.logs.lines import Log
from ..domain.service import Action, Service


@frozen
class Listing:
    services: tuple[Service, ...]
    warnings: tuple[str, ...] = ()


class Supervisor(Protocol):
    """Reading never changes a service, and never starts the supervisor."""

    @property
    def name(self) -> str:
        """The `supervisor` of its services, and the prefix of their qualified names."""

    @property
    def scope(self) -> Literal["user", "system"] | None:
        """A "system" supervisor is listed only on request."""

    def services(self, named: str | None = None) -> Listing:
        """Every service. Given a name, it may save time by leaving out those not called that.

        Raises NurseError when the supervisor is absent, hung or unreadable.
        """

    def log(self, service: Service, lines: int) -> Log:
        """About `lines` recent lines per stream. A log that cannot be read is a warning, not an error."""

    def dependents(self, service: Service) -> Sequence[Service]:
        """The running services that stop when `service` does. Raises NurseError if that cannot be told."""

    def act(self, service: Service, action: Action) -> bool:
        """Do one of `service.actions` to that service alone. Only the repair guards call this.

        Returns False if the supervisor was still at it when the wait ran out, and raises NurseError if it
        rejected the request. A service that starts and then dies is no rejection.
        """
