"""Makes the table's rows from a census."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

from attrs import evolve

from ...domain.gaps import Gap
from ...domain.redaction import shown_name
from ...domain.services.facts import Fact
from ...domain.services.restarts import NO_RESTARTS
from ...domain.services.service import Service
from ...ports import Host, HostError
from . import daemons, definitions, excuses, journal, rates, relations, settings, stuck, timers, units
from .census import Census
from .commands import Commands
from .conventions import is_a_health_check, with_unit_conventions
from .units import Moment, Unit

_ONLY_LISTED = "systemd did not give its details in time."


def rows(host: Host, commands: Commands, census: Census, moment: Moment) -> tuple[Service, ...]:
    """A row for each service. Timers and sockets show on the rows of the services that they start."""
    triggers = relations.triggers_by_service(census.units.values())
    found = {
        name: excuses.excused(host, commands, unit)
        for name, unit in census.units.items()
        if name.endswith(".service")
        and not is_a_health_check(name)
        and (units.exists(unit) or _is_missed(triggers.get(name, ()), census))
    }
    user = host.caller().user if commands.scope == "user" else "root"
    cautions = definitions.cautions(host, commands.scope, found.values(), moment)
    services = {}
    for name, unit in found.items():
        service = units.build_service(unit, commands.scope, moment, census.active, user)
        files = tuple(settings.output_files(host, unit).values())
        service = evolve(
            service,
            rate=NO_RESTARTS if units.was_shown(unit) else None,
            doubts=() if units.was_shown(unit) else (_ONLY_LISTED,),
            gaps=tuple(Gap(why=why, rules_out_ok=False) for why in cautions.get(name, ())),
            log_paths=files,
        )
        service = _with_triggers(commands, service, unit, triggers.get(name, ()), census, moment)
        service = _with_symptoms(service, daemons.lost_daemon(host, commands, unit, moment))
        services[name] = with_unit_conventions(stuck.with_signs(service, unit, moment))
    services |= _with_restarts(commands, services, found, moment)
    for name, unit in found.items():
        if parts := [services[part] for part in relations.parts(unit) if part in services]:
            services[name] = _with_symptoms(services[name], relations.part_down(parts))
    return tuple(services.values())


def _is_missed(triggers: Iterable[Unit], census: Census) -> bool:
    """Whether a timer should be running a job that does not exist."""
    return any(one["Id"].endswith(".timer") and timers.needs_starting(one, census.active) for one in triggers)


def _with_triggers(
    commands: Commands, service: Service, unit: Unit, triggers: Sequence[Unit], census: Census, moment: Moment
) -> Service:
    service = _with_symptoms(service, relations.socket_failed(service, triggers))
    if not (own := [one for one in triggers if one["Id"].endswith(".timer")]):
        return service
    stalls = [timers.stall(timer, unit, census.active, moment, commands.calendar) for timer in own]
    in_use = any(units.is_enabled(timer) or timer.get("ActiveState") != "inactive" for timer in own)
    doubts = service.doubts if all(map(units.was_shown, own)) else (_ONLY_LISTED,)
    if service.active and unit.get("SubState") != "exited" and _last_run_failed(commands, unit):
        doubts += ("Its last run failed, and the present one has not finished.",)
    return evolve(
        _with_symptoms(service, *stalls),
        schedule=timers.schedule(unit, own, moment),
        aliases=(*service.aliases, *(shown_name(timer["Id"]) for timer in own)),
        finishes=service.finishes or in_use,
        meant_to_run=service.meant_to_run and not in_use,
        doubts=doubts,
    )


def _last_run_failed(commands: Commands, unit: Unit) -> bool:
    """systemd forgets a job's result as it starts the next run."""
    with suppress(HostError):
        runs = journal.split_runs(commands.last_runs(unit["Id"]))
        over = [run for run in runs if run[-1].invocation != unit.get("InvocationID")]
        return bool(over) and any(entry.kind == journal.UNIT_FAILED for entry in over[-1])
    return False


def _with_symptoms(service: Service, *facts: Fact | None) -> Service:
    return evolve(service, symptoms=(*service.symptoms, *filter(None, facts))) if any(facts) else service


def _with_restarts(
    commands: Commands, services: dict[str, Service], found: dict[str, Unit], moment: Moment
) -> dict[str, Service]:
    """Those that have restarted lately, with what the journal tells of that."""

    @cache
    def goes_back_an_hour() -> bool:
        """False after the journal was vacuumed, or has run over its size limit within the hour."""
        with suppress(HostError):
            return commands.sees_the_manager(older_than_an_hour=True)
        return False

    names = sorted(name for name, unit in found.items() if units.restarted_lately(unit, moment))
    events = rates.read_events(commands, names)
    return {
        name: rates.with_events(evolve(services[name], rate=None), events.get(name), moment.epoch, goes_back_an_hour)
        for name in names
    }
