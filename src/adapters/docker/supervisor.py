"""The Docker engine of this user, or else of this machine. Where there is none, only its socket is looked for."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from ...domain.doctor import DoctorItem
from ...domain.logs.lines import Glimpse, Log
from ...domain.repair.values import Effects, Footprint, Orders
from ...domain.services.observation import Action
from ...domain.services.service import Service
from ...ports import Clock, Host, Listing, Supervisor
from .presence import find_socket

if TYPE_CHECKING:
    from ...domain.logs.pages import Source
    from ...domain.moments import Span
    from ...ports.events import Past
    from ...ports.supervisor import Holding, Sources
    from .engine import Engine


class Docker(Supervisor):
    """`configured` gives the socket that config.toml names, if any."""

    name = "docker"
    yields_names = True
    is_started_by_others = True

    def __init__(self, host: Host, clock: Clock, configured: Callable[[], str | None] = lambda: None) -> None:
        self._host = host
        self._clock = clock
        self._configured = configured

    def services(self, named: str | None = None) -> Listing:
        engine = self._engine()
        from .census import listing

        return listing(engine, named)

    def log(self, service: Service, lines: int) -> Log:
        from .output import read_log

        return read_log(service, lines)

    def glimpses(self, services: Sequence[Service], seconds: float) -> Mapping[str, Glimpse]:
        if not services:
            return {}
        from .output import glimpses

        return glimpses(services, self._clock, seconds)

    def log_sources(self, service: Service, span: "Span") -> "Sequence[Source]":
        from .log_sources import log_sources

        return log_sources(service, span)

    def holdings(self) -> "Sequence[Holding]":
        engine = self._engine()
        from .census import described
        from .mounts import holding_of

        return list(map(holding_of, described(engine)))

    def past(self, since: float, until: float, named: str | None = None) -> "Past":
        engine = self._engine()
        from .past import DockerPast

        return DockerPast(engine)

    def sources(self, service: Service) -> "Sources":
        from ...ports.supervisor import Sources
        from .mounts import sources_of
        from .rows import Handle

        return sources_of(service.handle.container) if isinstance(service.handle, Handle) else Sources()

    def needs(self, service: Service) -> Sequence[str]:
        from .rows import handle_of

        return handle_of(service).needs

    def effects(self, service: Service, action: Action) -> Effects:
        from .effects import effects_of

        return effects_of(service, action)

    def started_by(self, footprint: Footprint, services: Sequence[Service]) -> Sequence[Service]:
        from .hosted import started_by

        return started_by(footprint, self._host, services)

    def orders_in(self, footprint: Footprint) -> Orders:
        from .hosted import orders_in

        return orders_in(footprint, self._host, self._clock, self._socket)

    def ended_with(self, footprint: Footprint) -> Sequence[Service]:
        from .hosted import containers_ended_with

        return containers_ended_with(footprint, self._host, self._clock, self._socket)

    def act(self, service: Service, action: Action) -> bool:
        from .control import act

        return act(service, action)

    def examine(self) -> Sequence[DoctorItem]:
        from .survival import examine

        return examine(self.services().services)

    def _engine(self) -> "Engine":
        socket = self._socket()
        from .engine import Engine

        return Engine.awake(self._host, self._clock, socket)

    def _socket(self) -> str:
        return find_socket(self._host, self._configured())
