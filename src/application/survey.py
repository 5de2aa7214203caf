"""Reads the supervisors: all services, or the one that a name means."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from attrs import evolve, frozen

from ..domain import names
from ..domain.errors import AbsentError, NurseError
from ..domain.redaction import one_line
from ..domain.restarts import rate_from_counter, with_sample
from ..domain.service import Service, cluster, key_prefix, worst_first
from ..ports import Clock, Listing, Snapshots, Supervisor
from .concurrency import Background

COUNTERS = "counters"
_FORGET_AFTER = 7 * 86400


@frozen
class Unread:
    """A supervisor that gave no answer, by the prefix of its services' keys."""

    prefix: str
    why: str
    absent: bool = False


@frozen(kw_only=True)
class Table:
    """Services, problems first."""

    services: tuple[Service, ...]
    warnings: tuple[str, ...] = ()
    unread: tuple[Unread, ...] = ()


def prefix_of(supervisor: Supervisor) -> str:
    return key_prefix(supervisor.name, supervisor.scope)


@frozen
class Survey:
    supervisors: Sequence[Supervisor]
    clock: Clock
    snapshots: Snapshots

    def table(self, *, supervisor: str = "all", include_system: bool = False) -> Table:
        known = dict.fromkeys(["all", *(each.name for each in self.supervisors)])
        if supervisor not in known:
            raise NurseError(
                f"There is no supervisor called '{one_line(supervisor, 40)}'.", f"Use one of: {', '.join(known)}."
            )
        chosen = [each for each in self.supervisors if supervisor in ("all", each.name)]
        return self._read([each for each in chosen if include_system or each.scope != "system"], None)

    def find(self, name: str) -> tuple[Service, Table]:
        """The service called `name`, and the reading that it came from. Raises NurseError otherwise."""
        prefix, _, rest = name.partition(":")
        chosen = [each for each in self.supervisors if rest and prefix in (each.name, each.scope)]
        table = self._read(chosen, rest) if chosen else self._read(self.supervisors, name)
        if (service := names.find(name, table.services)) is None:
            # Whatever has just failed to answer is not waited for again.
            silent = {one.prefix for one in table.unread}
            others = [each for each in self.supervisors if prefix_of(each) not in silent]
            table = evolve(self._read(others, None), unread=table.unread)
            service = names.find(name, table.services)
        if service is None:
            raise names.unknown_name(name, table.services, list(dict.fromkeys(one.why for one in table.unread)))
        return service, table

    def unscoped(self) -> Sequence[Service]:
        """The services of every supervisor but systemd, which is slow to list and names its own in cgroups."""
        return self._read([each for each in self.supervisors if each.scope is None], None).services

    def again(self, service: Service) -> Service | None:
        """The service as it is now, or None if it is gone. Raises NurseError if its supervisor is unreadable."""
        listing = self.supervisor_of(service).services(service.name)
        return next((found for found in listing.services if found.key == service.key), None)

    def supervisor_of(self, service: Service) -> Supervisor:
        return next(each for each in self.supervisors if service.key.startswith(f"{prefix_of(each)}:"))

    def _read(self, supervisors: Sequence[Supervisor], named: str | None) -> Table:
        reads = [(each, Background(partial(each.services, named))) for each in supervisors]
        listings: list[Listing] = []
        unread = []
        for supervisor, read in reads:
            try:
                listings.append(read.result())
            except NurseError as error:
                unread.append(Unread(prefix_of(supervisor), str(error), isinstance(error, AbsentError)))
            except Exception as error:  # One adapter's bug must not hide the other supervisors' services.
                why = one_line(f"{supervisor.name} could not be read ({error!r}). Please report this.")
                unread.append(Unread(prefix_of(supervisor), why))
        warnings = [one.why for one in unread] + [warning for listing in listings for warning in listing.warnings]
        services = self._with_counted_rates([service for each in listings for service in each.services], warnings)
        return Table(
            services=tuple(worst_first(services)), warnings=tuple(dict.fromkeys(warnings)), unread=tuple(unread)
        )

    def _with_counted_rates(self, services: list[Service], warnings: list[str]) -> list[Service]:
        """Store each restart counter, and use the stored ones where a supervisor's events gave no rate."""
        now = self.clock.now()
        trouble = "Look again in a few minutes: the counter's change will give it."
        try:
            if services:
                with self.snapshots.edit(COUNTERS) as counters:
                    services = [_counted(service, counters, now) for service in services]
                    for key in [key for key, entry in counters.items() if _forgotten(entry, now)]:
                        del counters[key]
        except NurseError as error:
            trouble = str(error)
        if unknown := [service.name for service in services if service.rate is None]:
            listed = ", ".join(unknown[:5]) + (f" and {len(unknown) - 5} more" if len(unknown) > 5 else "")
            warnings.append(f"The restart rate of {listed} is unknown: no dated restart events can be read. {trouble}")
        return services


def _counted(service: Service, counters: dict[str, Any], now: float) -> Service:
    if service.instances:
        counted = cluster(service.name, [_counted(instance, counters, now) for instance in service.instances])
        return evolve(counted, actions=service.actions)
    if service.restarts is None:
        return service
    samples = _samples(counters.get(service.key))
    # pm2 forgets when a lifetime began at the moment that it gives up.
    if samples and service.lifetime not in ("", counters[service.key].get("lifetime")):
        samples = []
    counters[service.key] = {"lifetime": service.lifetime, "samples": with_sample(samples, service.restarts, now)}
    if service.rate is not None:
        return service
    return evolve(service, rate=rate_from_counter(samples, service.restarts, now))


def _samples(entry: Any) -> list[tuple[float, int]]:
    try:
        return [(float(at), int(count)) for at, count in entry["samples"]]
    except (KeyError, TypeError, ValueError):
        return []


def _forgotten(entry: Any, now: float) -> bool:
    return all(now - at > _FORGET_AFTER for at, _ in _samples(entry))
