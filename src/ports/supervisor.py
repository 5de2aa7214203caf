"""Something that keeps services running."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

from attrs import frozen

from ..domain.doctor import DoctorItem
from ..domain.logs.lines import Glimpse, Log
from ..domain.repair.values import Effects, Footprint, Orders
from ..domain.services.identity import Scope
from ..domain.services.service import Action, Service
from ..domain.unseen import Unseen


@frozen
class Listing:
    """A supervisor's services, and a warning for each thing about them that could not be read."""

    services: tuple[Service, ...]
    warnings: tuple[str, ...] = ()
    unseen: tuple[Unseen, ...] = ()


class Supervisor(Protocol):
    """Reading never changes a service, and never starts the supervisor. No two may share both name and scope."""

    @property
    def name(self) -> str:
        """The `supervisor` of its services, and the prefix of their qualified names."""

    @property
    def scope(self) -> Scope | None:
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


@runtime_checkable
class GlimpsesLogs(Protocol):
    """Optional for a Supervisor. Without it, a list reads each running service's log with `log`."""

    def glimpses(self, services: Sequence[Service], seconds: float) -> Mapping[str, Glimpse]:
        """The ends of these running services' logs by key, within `seconds`. One left out is read with `log`."""


@runtime_checkable
class ReadsLogsAhead(Protocol):
    """Optional for a Supervisor that can start on its logs before it knows all about its services."""

    def services_and_logs(self) -> tuple[Listing, GlimpsesLogs]:
        """As `services`, with what gives the glimpses of this one look."""


@runtime_checkable
class ListsTrouble(Protocol):
    """Optional for a Supervisor of system scope, whose problems are then told though it was not asked for."""

    def troubled(self, also: Sequence[str] = ()) -> Listing:
        """The services that may be down, found cheaply, and those named in `also`. Raises as `services` does."""


@runtime_checkable
class ForeseesEffects(Protocol):
    """Optional for a Supervisor. Without it, a plan knows only of `dependents`, for a stop or a restart."""

    def effects(self, service: Service, action: Action) -> Effects:
        """What else the action would do. Raises NurseError, which refuses the repair, if that cannot be told."""


@runtime_checkable
class ReloadsDefinitions(Protocol):
    """For a Supervisor whose `Effects` can say `reloads_definitions`."""

    def reload_definitions(self) -> None:
        """Read edited definitions again, and start or stop nothing. Raises NurseError if that is rejected."""


@runtime_checkable
class RunsUnderOthers(Protocol):
    """Optional for a Supervisor that may itself be another supervisor's service, as pm2 is under systemd."""

    def ended_with(self, footprint: Footprint) -> Sequence[Service]:
        """Its services that would go down with that one. Raises NurseError if some would, and cannot be named."""


@runtime_checkable
class TakesOrders(Protocol):
    """Optional for a Supervisor with a client, such as `systemctl`, that any service's commands may call."""

    def orders_in(self, footprint: Footprint) -> Orders:
        """What those commands ask of it. Raises NurseError if they would take services down that cannot be named."""


@runtime_checkable
class StartedByCommands(Protocol):
    """Optional for a Supervisor whose services another's may start, as a unit does with `docker run`."""

    def started_by(self, footprint: Footprint, services: Sequence[Service]) -> Sequence[Service]:
        """Those of its `services` that the footprint's commands start, or that its processes are attached to."""


@runtime_checkable
class YieldsNames(Protocol):
    """Optional for a Supervisor that must not take over the bare names by which others' services are known."""

    @property
    def yields_names(self) -> bool:
        """If true, a bare name means one of its services only where no other supervisor has one of that name."""


@runtime_checkable
class ExaminesItself(Protocol):
    """Optional for a Supervisor that has more to tell `nurse doctor` than whether it answers."""

    @property
    def label(self) -> str:
        """What doctor calls it."""

    def examine(self) -> Sequence[DoctorItem]:
        """The state of whatever else it depends on, such as access to its logs. Called only if it answered."""
