"""Follows an action to everything that goes down with it, under every supervisor.

Whatever is stopped or started has a footprint: processes that end, and commands that are run. Each supervisor says
what that does to its own services, which have footprints in turn, until no more is found.
"""

from collections.abc import Iterator, Sequence

from attrs import evolve

from ...domain.errors import NurseError
from ...domain.repair.values import Effects, Footprint, Hazard, Order, Orders, pids_of
from ...domain.services.identity import ServiceId
from ...domain.services.observation import Action
from ...domain.services.service import Service
from ...ports import Supervisor
from ..look.survey import Survey


def effects_of(survey: Survey, service: Service, action: Action) -> Effects:
    """What else an action does. Raises NurseError if a supervisor cannot tell."""
    reach = _Reach(survey, service, action)
    own = reach.follow(Order(service, action))
    takes_down = tuple(reach.down.values())
    stopped = [service, *takes_down] if action in ("stop", "restart") else takes_down
    managers = _Managers(survey, service, stopped)
    # A service that is attached to a container loses its process when the container stops.
    for manager, held in managers.attached():
        if manager.id not in reach.down and manager.id != service.id:
            known = set(reach.down)
            reach.follow(Order(manager, "stop"))
            more = [manager, *(one for key, one in reach.down.items() if key not in known)]
            why = f"{manager.key} is attached to {held.key}, and may go down with it."
            reach.hazards.append(Hazard(why=why, services=tuple(more)))
    return evolve(own, takes_down=takes_down, hazards=tuple(reach.hazards), notes=(*own.notes, *managers.notes()))


class _Reach:
    """What has been found so far to follow from one `action` on one `service`."""

    def __init__(self, survey: Survey, service: Service, action: Action) -> None:
        self._survey, self._service, self._action = survey, service, action
        self._followed: set[tuple[str, Action]] = set()
        self.down: dict[ServiceId, Service] = {}
        self.hazards: list[Hazard] = []

    def follow(self, first: Order) -> Effects:
        """Add all that `first` leads to, and return what its own supervisor says of it."""
        waiting, answers = [first], list[Effects]()
        for service, action in waiting:  # It grows along the way.
            if answers and (service.key, action) in self._followed:
                continue
            self._followed.add((service.key, action))
            supervisor = self._survey.supervisors.get(service.id.owner)
            answers.append(effects := _own_effects(supervisor, service, action) if supervisor else Effects())
            # The supervisor has already followed those of its services for which it gives a footprint.
            told = {one.key for one in effects.footprints}
            passed_on: Action = "restart" if action == "restart" else "stop"
            for other in map(self._adopted, effects.takes_down):
                self._note_it_goes_down(other)
                waiting += [] if other.key in told else [Order(other, passed_on)]
            for footprint in effects.footprints:
                waiting += filter(self._note, self._orders(footprint, supervisor, passed_on))
        return answers[0]

    def _orders(self, footprint: Footprint, own: Supervisor | None, passed_on: Action) -> Iterator[Order]:
        for owner, supervisor in self._survey.supervisors.items():
            if supervisor is not own and footprint.ends_processes:
                for guest in supervisor.ended_with(footprint):
                    self._note(Order(guest := self._survey.adopt(guest, owner), "stop"))
                    yield Order(guest, passed_on)
            orders = self._given(supervisor, footprint)
            yield from (Order(self._survey.adopt(one, owner), action) for one, action in orders.given)
            for hazard in orders.hazards:
                at_stake = {one.key: self._survey.adopt(one, owner) for one in hazard.services}
                others = (one for one in at_stake.values() if one.id != self._service.id)
                self.hazards.append(evolve(hazard, services=tuple(others)))

    def _given(self, supervisor: Supervisor, footprint: Footprint) -> Orders:
        """What a footprint's commands ask of a supervisor. A silent one bars no start, which may bring it back."""
        try:
            return supervisor.orders_in(footprint)
        except NurseError as error:
            if self._action != "start":
                raise
            return Orders(hazards=(Hazard(why=error.problem, unlisted=True),))

    def _note(self, order: Order) -> bool:
        """Note what it takes down. Returns whether it does anything at all."""
        service, action = order
        is_up = service.active or service.state == "unknown"
        if action == "start":
            return not is_up
        if is_up:
            self._note_it_goes_down(service)
        return is_up or action == "restart"

    def _note_it_goes_down(self, service: Service) -> None:
        if service.id != self._service.id:
            self.down.setdefault(service.id, service)

    def _adopted(self, service: Service) -> Service:
        """The service with its own supervisor's identity, since a dependent may be another supervisor's."""
        owner = next((one for one in self._survey.supervisors if one == service.id.owner), service.id.owner)
        return self._survey.adopt(service, owner)


def _own_effects(supervisor: Supervisor, service: Service, action: Action) -> Effects:
    stops, effects = action in ("stop", "restart"), supervisor.effects(service, action)
    if effects.footprints or not stops or service.container is not None or not (pids := pids_of(service)):
        return effects
    return evolve(effects, footprints=(Footprint(key=service.key, pids=pids, directory=service.program.directory),))


class _Managers:
    """The services of other supervisors that start one `service`, or are attached to any that are `stopped`."""

    def __init__(self, survey: Survey, service: Service, stopped: Sequence[Service]) -> None:
        self._survey, self._service, self._stopped = survey, service, stopped
        owners = {one.id.owner for one in (service, *stopped)}
        self._others = {
            owner: (supervisor, survey.outside(owner))
            for owner, supervisor in survey.supervisors.items()
            if owner in owners and supervisor.is_started_by_others
        }

    def attached(self) -> Iterator[tuple[Service, Service]]:
        """Each service that is attached to a stopped one, paired with that one."""
        for owner, (supervisor, others) in self._others.items():
            own = [one for one in self._stopped if one.id.owner == owner and one.active]
            for other in others if own else ():
                held = supervisor.started_by(Footprint(key=other.key, pids=pids_of(other)), own)
                yield from ((other, one) for one in held[:1])

    def notes(self) -> Iterator[str]:
        if self._service.id.owner not in self._others:
            return
        own, others = self._others[self._service.id.owner]
        for other in (one for one in others if one.active or one.problem):
            command = self._survey.supervisors[other.id.owner].sources(other).command
            footprint = Footprint(
                key=other.key, pids=pids_of(other), commands=(" ".join(command),), directory=other.program.directory
            )
            if own.started_by(footprint, [self._service]):
                yield f"It is managed by {other.key}, which may undo this or fail because of it. Prefer repairing that."
