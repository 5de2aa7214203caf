"""One systemd manager: the user's or the system's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from threading import Lock
from typing import TYPE_CHECKING, cast

from ...domain.doctor import DoctorItem
from ...domain.errors import AbsentError, NurseError
from ...domain.gaps import Gap
from ...domain.logs.lines import Glimpse, Log
from ...domain.redaction import has_stand_in
from ...domain.repair.values import Effects, Footprint, Order, Orders, Refusal
from ...domain.services.identity import Scope
from ...domain.services.observation import Action
from ...domain.services.service import Service
from ...ports import Clock, Host, HostError, Listing, Supervisor
from ...ports.supervisor import Glimpses
from . import control, definitions, effects, secrets, survival, timers, units, user_managers
from .census import Census, CensusTaker
from .commands import Commands
from .conventions import key_of, with_unit_conventions
from .glimpses import Glimpser
from .logs import read_log
from .rows import rows
from .unit_files import UNIT_NAME
from .units import Moment, Unit

if TYPE_CHECKING:
    from ...domain.logs.pages import Source
    from ...domain.moments import Span
    from ...domain.repair.calls import Call
    from ...domain.services.runs import Run
    from ...ports.events import Past
    from ...ports.supervisor import Holding, Sources

# Long enough for the diagnoses of one table to share one reading of the manager's environment.
_ENVIRONMENT_SECONDS = 2.0
_MEND_THE_FILE = "Leave it running, and correct the file; `systemd-analyze verify` says what is wrong with it."


class Systemd(Supervisor):
    name = "systemd"
    optional_suffix = ".service"
    scope: Scope

    def __init__(self, host: Host, clock: Clock, scope: Scope) -> None:
        self._host = host
        self._clock = clock
        self._commands = Commands(host, clock, scope)
        self._user = host.caller().user if scope == "user" else "root"
        self.scope = scope
        self.label = f"{scope} units"
        self._environment: tuple[float, list[str]] | None = None
        self._reading_environment = Lock()

    def services(self, named: str | None = None) -> Listing:
        taker = self._census_taker()
        if named is None:
            return self._listing(taker.everything, whole=True)
        return self._listing(taker.everything if has_stand_in(named) else partial(taker.named, named), whole=False)

    def services_and_logs(self) -> tuple[Listing, Glimpses]:
        glimpser = Glimpser(self._commands, self._clock)
        return self._listing(
            partial(self._census_taker().everything, glimpser.read_ahead), whole=True
        ), glimpser.glimpses

    def _listing(self, take: Callable[[], Census], *, whole: bool) -> Listing:
        try:
            census = take()
        except AbsentError as error:
            if self.scope == "user" and (stopped := user_managers.own_is_stopped(self._host)):
                raise stopped from error
            raise
        return Listing(self._rows(census), unseen=self._unseen(census) if whole else census.unseen)

    def troubled(self, also: Sequence[str] = ()) -> Listing:
        census = self._census_taker().troubled(also)
        asked = {*also, *(f"{name}.service" for name in also)}
        found = (
            one
            for one in self._rows(census)
            if one.health not in ("ok", "idle") or one.seems_done or asked & {one.name, *one.aliases}
        )
        return Listing(tuple(found), unseen=self._unseen(census))

    def log(self, service: Service, lines: int) -> Log:
        return read_log(self._host, self._commands, service, lines, self._moment(), self._inherited)

    def log_sources(self, service: Service, span: "Span") -> "Sequence[Source]":
        from .log_sources import log_sources

        return log_sources(self._host, self._commands, service, span, self._inherited)

    def glimpses(self, services: Sequence[Service], seconds: float) -> Mapping[str, Glimpse]:
        return Glimpser(self._commands, self._clock).glimpses(services, seconds)

    def holdings(self) -> "Iterable[Holding]":
        return secrets.holdings(self._host, self._commands.search_path())

    def past(self, since: float, until: float, named: str | None = None) -> "Past":
        from .past import SystemdPast

        return SystemdPast(self._host, self._clock, self._commands, (since, until), named)

    def sources(self, service: Service) -> "Sources":
        from .earlier_runs import sources

        return sources(service)

    def recent_runs(self, service: Service) -> "Sequence[Run]":
        from .earlier_runs import past_runs

        return past_runs(self._commands, service)

    def needs(self, service: Service) -> Sequence[str]:
        from .links import needed_by

        return needed_by(self._commands, cast(Unit, service.handle))

    def effects(self, service: Service, action: Action) -> Effects:
        if action == "reset-failed":
            return Effects()
        unit = effects.read(self._commands, [cast(Unit, service.handle)["Id"]])[0]
        fault = definitions.fault(unit) if action in ("start", "restart") and service.active else None
        reloads = action != "stop" and definitions.has_changed(self._host, unit, self._commands.search_path())
        jobs = effects.jobs_with(self._commands, unit, action)
        others = [one for one, job in jobs if job != "start"]
        notes = effects.notes(self._commands, unit, action, others, reloads=reloads)
        return Effects(
            takes_down=tuple(map(self._bystander, others)),
            footprints=tuple(effects.footprint(self._host, self.scope, *job) for job in [(unit, action), *jobs]),
            notes=(*effects.notes_on_timers(service, action), *notes),
            reloads_definitions=reloads,
            stop_seconds=effects.stop_seconds(unit, action),
            refusal=Refusal(f"{service.key} could not be started again. {fault}", _MEND_THE_FILE) if fault else None,
        )

    def orders_in(self, footprint: Footprint) -> Orders:
        from ..machine.client_calls import orders_in
        from .systemctl_calls import CLIENTS, units_addressed

        everything = cache(self.services)

        def resolve(call: "Call") -> list[Order] | None:
            if (told := units_addressed(call, self.scope)) is None:
                return None
            found = filter(units.exists, effects.read(self._commands, told.names))
            return [Order(self._bystander(one), told.action) for one in found]

        return orders_in(self._host, footprint, CLIENTS, resolve, lambda _: everything().services)

    def ended_with(self, footprint: Footprint) -> Sequence[Service]:
        manager = key_of(f"user@{self._host.caller().uid}.service", "system")
        if self.scope == "user" and footprint.ends_processes and footprint.key == manager:
            return [service for service in self.services().services if service.active]
        return ()

    def reload_definitions(self) -> None:
        control.reload_definitions(self._commands)

    def act(self, service: Service, action: Action) -> bool:
        unit = cast(Unit, service.handle)
        stopped_timers = timers.to_start(service) if action in ("start", "restart") else []
        if not all(map(UNIT_NAME.fullmatch, (unit["Id"], *stopped_timers))):
            raise NurseError(f"systemctl would not read {service.name} as one unit.", "Act on it by hand.")
        if action in ("stop", "restart") and units.is_frozen(unit):
            control.thaw(self._commands, unit["Id"])
        for timer in stopped_timers:
            control.act(self._commands, timer, "start", transient=False)
        return control.act(self._commands, unit["Id"], action, transient=service.transient)

    def examine(self) -> Sequence[DoctorItem]:
        items = [self._examine_journal()]
        with suppress(NurseError):
            found = self._census_taker().everything().units.values()
            items += [survival.logout(self._host, found)] if self.scope == "user" else []
            items.append(survival.reboot(self.scope, found))
        return items

    def _examine_journal(self) -> DoctorItem:
        name = f"{self.scope} journal"
        with suppress(HostError):
            if self._commands.sees_the_manager():
                return DoctorItem(name, "ok", "Readable.")
        fault = f"The journal shows nothing of the {self.scope} units, so they have no logs."
        return DoctorItem(name, "fail", f"{fault} {self._commands.journal_advice}")

    def _bystander(self, unit: Unit) -> Service:
        """A unit that an action would take down, as far as a plan needs to know it."""
        return with_unit_conventions(units.build_service(unit, self.scope, self._moment(), (), self._user))

    def _census_taker(self) -> CensusTaker:
        return CensusTaker(self._host, self._clock, self._commands)

    def _rows(self, census: Census) -> tuple[Service, ...]:
        self._environment = None  # These units may have been started with variables that were set since.
        return rows(self._host, self._commands, census, self._moment())

    def _unseen(self, census: Census) -> tuple[Gap, ...]:
        stopped = user_managers.stopped_for_others(self._host, census.active) if self.scope == "system" else ()
        return (*census.unseen, *stopped)

    def _inherited(self) -> list[str]:
        with self._reading_environment:
            known, now = self._environment, self._clock.monotonic()
            if known is None or now - known[0] > _ENVIRONMENT_SECONDS:
                known = self._environment = now, self._commands.manager_environment()
            return known[1]

    def _moment(self) -> Moment:
        return Moment(self._clock.now(), self._clock.monotonic())
