"""What an action on one container does to others."""

from collections.abc import Iterator, Sequence

from ...domain.quantities import first_few
from ...domain.repair.values import Effects
from ...domain.services.observation import Action
from ...domain.services.service import Service
from .census import listing
from .containers import Details
from .naming import Group, groups_of
from .rows import handle_of

_NAMED = 5


def effects_of(service: Service, action: Action) -> Effects:
    """A sidecar is left in the old network when its owner stops, and so counts as taken down. Raises NurseError."""
    handles = [handle_of(one) for one in service.instances or (service,)]
    engine, own = handles[0].engine, [handle.container for handle in handles]
    others = [group for group in groups_of(engine.summaries()) if group.key != service.key]
    sidecars = _sidecars(own, others)
    # A start renews the network too, but its sidecars lost theirs when it stopped.
    cut_off = sidecars if action != "start" and service.active else []
    rows = (row for group in cut_off for row in listing(engine, group.name).services if row.name == group.name)
    return Effects(takes_down=tuple(rows), notes=tuple(_notes(own, action, sidecars, others)))


def _sidecars(own: Sequence[Details], others: Sequence[Group]) -> list[Group]:
    """The running containers that use the network of one of these, or that of such a container."""
    found: list[Group] = []
    owners = [(one.id, one.name) for one in own]
    for key, name in owners:  # It grows along the way.
        for group in (group for group in others if group not in found):
            shared = (one.network[10:] for one in group.members if one.running and one.network[:10] == "container:")
            if any(owner.lstrip("/") == name or (owner and key.startswith(owner)) for owner in shared):
                found.append(group)
                owners += [(one.id, one.name) for one in group.members]
    return found


def _notes(own: Sequence[Details], action: Action, sidecars: Sequence[Group], others: Sequence[Group]) -> Iterator[str]:
    first = own[0]
    if len(own) > 1:
        yield f"It acts on all {len(own)} replicas."
    if sidecars:
        names = first_few([group.name for group in sidecars], _NAMED)
        yield f"Its network is shared by {names}, which will have none until restarted after it."
    running = (group for group in others if group not in sidecars and any(one.running for one in group.members))
    users = [x.name for x in running if x.place.project == first.place.project and first.place.service in x.place.needs]
    if users and action != "start":
        yield f"It is depended on by {first_few(users, _NAMED)}, which will keep running without it."
    if action == "stop" and first.error and not first.pid:
        yield "It failed to start, so a stop changes nothing: it counts as down until it starts or is removed."
    elif action == "stop" and first.removes_itself:
        yield "It was run with --rm: once it is stopped Docker removes it, and it cannot be started again."
    elif action == "stop" and first.policy == "always":
        yield "Its restart policy is `always`, so it will start again when the engine next does."
    if action != "stop" and first.place.service:
        yield "It keeps the settings and the image that it was made with. Only `docker compose up -d` applies new ones."
