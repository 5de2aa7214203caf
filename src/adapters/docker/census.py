"""Lists the containers, and asks about each of those that matter."""

from collections.abc import Sequence
from contextlib import suppress

from attrs import evolve

from ...domain.services.service import Service, cluster, with_each_part
from ...ports import Host, HostError, Listing
from ...ports.host import reading
from .containers import Details, Summary
from .engine import Engine, side_by_side
from .events import Record
from .naming import Group, groups_of, host_names
from .rows import ACTIONS, Surroundings, build_row, handle_of
from .sidecars import owners_of

_SECONDS = 12.0


def listing(engine: Engine, named: str | None = None) -> Listing:
    """Raises NurseError if the engine does not list its containers."""
    summaries = engine.summaries()
    everything = groups_of(summaries)
    groups = everything if named is None else _bearing_on(named, everything)
    members = [one for each in groups for one in each.members]
    owners = (owner for one in members for owner in owners_of(one.network, summaries))
    answers = side_by_side(engine.details, dict.fromkeys(one.id for one in (*members, *owners)), engine.clock, _SECONDS)
    found = [one for one in answers.values() if isinstance(one, Details)]
    record = Record()
    if any(one.restarts or (one.finished and one.status != "running") for one in found):
        with suppress(HostError):  # They are read last, so that they hold whatever the states tell of.
            record = engine.events()
    around = Surroundings(
        engine=engine,
        record=record,
        listed=summaries,
        described={one.id: one for one in found},
        now=engine.clock.now(),
        host_names=host_names(everything),
        shares_pids=_shares_pids(engine.host, found),
        jobs=frozenset(
            (each.place.project, name)
            for each in everything
            for name, condition in each.place.needs.items()
            if condition == "service_completed_successfully"
        ),
    )
    rows = []
    for group in groups:
        asked = ((one, answers.get(one.id, HostError("timeout", "time ran out"))) for one in group.members)
        parts = [
            _unread(one, answer) if isinstance(answer, HostError) else build_row(answer, around)
            for one, answer in asked
            if answer is not None
        ]
        if parts:
            whole = cluster(group.name, parts) if len(group.members) > 1 else parts[0]
            actions = ACTIONS if all(one.actions for one in parts) else ()
            rows.append(evolve(whole, aliases=group.aliases, actions=actions) if group.aliases else whole)
    return Listing(_with_failed_needs(rows))


def described(engine: Engine) -> list[Details]:
    """Every container that the engine describes in time. Raises NurseError if it does not list them."""
    answers = side_by_side(engine.details, [one.id for one in engine.summaries()], engine.clock, _SECONDS)
    return [one for one in answers.values() if isinstance(one, Details)]


def _bearing_on(name: str, groups: Sequence[Group]) -> list[Group]:
    """The rows of that name, and those on which they depend."""
    meant = [group for group in groups if name in (group.name, *group.aliases)]
    needed = {(group.place.project, service) for group in meant for service in group.place.needs}
    return [group for group in groups if group in meant or (group.place.project, group.place.service) in needed]


def _shares_pids(host: Host, containers: Sequence[Details]) -> bool:
    """Whether the engine's PIDs are ours. They are not if it runs in a virtual machine, or nurse in a container."""
    for one in sorted((one for one in containers if one.pid), key=lambda one: one.started or 0)[:3]:
        with suppress(HostError):
            asked = reading(host, "docker", "control group", one.id)
            if one.id in asked.tail(f"/proc/{one.pid}/cgroup", limit=16384, scrub=str).text:
                return True
    return False


def _unread(container: Summary, error: HostError) -> Service:
    return Service(name=container.name, supervisor="docker", state="unknown", handle=error)


def _with_failed_needs(rows: Sequence[Service]) -> tuple[Service, ...]:
    """Compose creates a container, and then does not start it if what it depends on fails."""
    failed = {row.key for row in rows if row.problem}

    def noted(row: Service) -> Service:
        if row.state == "unknown" or not (own := tuple(key for key in handle_of(row).needs if key in failed)):
            return row
        waits = handle_of(row).container.started is None and row.state == "stopped"
        return evolve(row, handle=evolve(handle_of(row), failed_needs=own), meant_to_run=row.meant_to_run or waits)

    return tuple((with_each_part(row, noted) for row in rows) if failed else rows)
