"""The pm2 daemon of this user."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

from ...domain.doctor import DoctorItem
from ...domain.errors import AbsentError, NurseError
from ...domain.logs.lines import Glimpse, Log
from ...domain.repair.values import Effects, Footprint, Orders
from ...domain.services.observation import Action
from ...domain.services.service import Service
from ...ports import Clock, Host, Listing, Supervisor
from ...ports.supervisor import Holding
from ..machine.pm2_home import own_home
from . import control
from .daemon import Daemon
from .dump import SavedApp
from .output import Output
from .presence import look_for_pm2
from .saved import never_loaded
from .table import Handle

if TYPE_CHECKING:
    from ...domain.logs.pages import Source
    from ...domain.moments import Span
    from ...domain.services.runs import Run
    from ...ports.events import Past
    from ...ports.supervisor import Sources


class Pm2(Supervisor):
    name = "pm2"

    def __init__(self, host: Host, clock: Clock) -> None:
        self._host = host
        self._clock = clock
        self._daemon = Daemon(host, clock, own_home(host), host.caller().variables.get("PM2_DAEMON_RPC_PORT"))
        self._output = Output(host, clock, self._daemon)

    def services(self, named: str | None = None) -> Listing:
        try:
            found = self._daemon.processes()
        except AbsentError as error:
            look_for_pm2(self._host)
            from .absence import why_no_daemon

            if (why := why_no_daemon(self._host, self._clock, self._daemon)) is not None:
                raise why from error
            raise
        loaded, saved = self._daemon.services(found), never_loaded(self._host, self._daemon, found, self._clock.now())
        return Listing((*loaded.services, *saved.services), loaded.warnings, saved.unseen)

    def log(self, service: Service, lines: int) -> Log:
        """What an app that was never loaded once wrote has no bearing on why it is down."""
        return Log() if isinstance(service.handle, SavedApp) else self._output.log(service, lines)

    def log_sources(self, service: Service, span: "Span") -> "Sequence[Source]":
        from .log_sources import log_sources

        return log_sources(self._host, self._clock, self._output, self._daemon.home, service, span)

    def glimpses(self, services: Sequence[Service], seconds: float) -> Mapping[str, Glimpse]:
        return self._output.glimpses(services, seconds)

    def holdings(self) -> Sequence[Holding]:
        return [
            Holding(name=one.name, variables=[*one.environment.items()], command=one.command, directory=one.directory)
            for one in self._daemon.processes()
        ]

    def past(self, since: float, until: float, named: str | None = None) -> "Past":
        from .past import Pm2Past

        return Pm2Past(self._host, self._clock, self._daemon, since)

    def examine(self) -> Sequence[DoctorItem]:
        from .reboot import examine_reboot

        return examine_reboot(self._host, self._daemon)

    def sources(self, service: Service) -> "Sources":
        from .earlier_runs import sources

        is_down = isinstance(service.handle, Handle) and service.pid is None
        return sources(service)._replace(started=cast(Handle, service.handle).process.started if is_down else None)

    def recent_runs(self, service: Service) -> "Sequence[Run]":
        from .earlier_runs import past_runs

        return past_runs(service)

    def effects(self, service: Service, action: Action) -> Effects:
        _check_it_is_loaded(service)
        if action == "reload":
            control.check_no_reload_is_under_way(self._host, self._daemon, self._clock.now())
        return control.effects_of(service, action)

    def ended_with(self, footprint: Footprint) -> Sequence[Service]:
        from .hosted import apps_ended_with

        return apps_ended_with(footprint, self._daemon, self._host, self._clock)

    def orders_in(self, footprint: Footprint) -> Orders:
        from .hosted import orders_in

        return orders_in(footprint, self._daemon, self._host, self._clock)

    def act(self, service: Service, action: Action) -> bool:
        _check_it_is_loaded(service)
        return control.act(self._daemon, service, action)


def _check_it_is_loaded(service: Service) -> None:
    if isinstance(service.handle, SavedApp):
        raise NurseError(
            f"{service.key} is only in pm2's saved list: no daemon has loaded it, so pm2 cannot act on it.",
            "Run `pm2 resurrect`, which starts every saved app that is missing.",
        )
