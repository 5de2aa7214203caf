"""One supervisord. Where there is none, only its usual configuration files and its socket are looked for."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from ...domain.doctor import DoctorItem
from ...domain.logs.lines import Glimpse, Log
from ...domain.repair.values import Effects, Footprint, Orders
from ...domain.services.observation import Action
from ...domain.services.service import Service
from ...ports import Clock, Host, Listing, Supervisor
from .presence import Places, find_places

if TYPE_CHECKING:
    from ...domain.logs.pages import Source
    from ...domain.moments import Span
    from ...ports.events import Past
    from ...ports.supervisor import Holding, Sources


class Supervisord(Supervisor):
    """`configured` gives the configuration file that config.toml names, if any."""

    name = "supervisord"
    yields_names = True

    def __init__(self, host: Host, clock: Clock, configured: Callable[[], str | None] = lambda: None) -> None:
        self._host = host
        self._clock = clock
        self._configured = configured

    def services(self, named: str | None = None) -> Listing:
        places = self._places()
        from .census import listing

        return listing(self._host, self._clock, places)

    def log(self, service: Service, lines: int) -> Log:
        from .output import read_log

        return read_log(service, lines)

    def glimpses(self, services: Sequence[Service], seconds: float) -> Mapping[str, Glimpse]:
        if not services:
            return {}
        from .output import glimpses

        return glimpses(services, self._clock, seconds)

    def log_sources(self, service: Service, span: "Span") -> "Sequence[Source]":
        from .output import log_sources

        return log_sources(service, span)

    def holdings(self) -> "Sequence[Holding]":
        places = self._places()
        from .output import holdings

        return holdings(self._host, places)

    def past(self, since: float, until: float, named: str | None = None) -> "Past":
        places = self._places()
        from .past import SupervisordPast

        return SupervisordPast(self._host, self._clock, places, since)

    def sources(self, service: Service) -> "Sources":
        from ...ports.supervisor import Sources
        from .rows import handle_of

        section = handle_of(service).section
        return Sources(command=section.command, definition_files=[section.file] if section.file else [])

    def effects(self, service: Service, action: Action) -> Effects:
        from .control import effects_of

        return effects_of(service, action)

    def ended_with(self, footprint: Footprint) -> Sequence[Service]:
        from .hosted import programs_ended_with

        return programs_ended_with(footprint, self._host, self._clock, self._places)

    def orders_in(self, footprint: Footprint) -> Orders:
        from .hosted import orders_in

        return orders_in(footprint, self._host, self._clock, self._places)

    def act(self, service: Service, action: Action) -> bool:
        from .control import act

        return act(service, action, self._clock)

    def examine(self) -> Sequence[DoctorItem]:
        from .survival import examine

        return examine(self.services().services)

    def _places(self) -> Places:
        return find_places(self._host, self._configured())
