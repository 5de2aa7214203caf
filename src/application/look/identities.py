"""Gives each supervisor the identity by which requests are routed to it."""

from collections.abc import Sequence

from attrs import evolve

from ...domain.errors import NurseError
from ...domain.services.identity import SupervisorId
from ...ports import Supervisor
from ...ports.supervisor import YieldsNames


def by_identity(supervisors: Sequence[Supervisor], *, system_is: str) -> dict[SupervisorId, Supervisor]:
    """Each supervisor under an identity whose keys are its own. Raises NurseError if two cannot be told apart.

    Keys that begin with `system:` belong to one supervisor: the one called `system_is`, or else the first of that
    scope. Any other's begin with its name. One that yields names is left out if another has its own.
    """
    claimed = {each.name for each in supervisors if not _yields(each)}
    supervisors = [each for each in supervisors if not (_yields(each) and each.name in claimed)]
    of_system = [each.name for each in supervisors if each.scope == "system"]
    keeper = system_is if system_is in of_system else next(iter(of_system), None)
    others = {each.name for each in supervisors if each.scope != "system"}
    known: dict[SupervisorId, Supervisor] = {}
    for supervisor in supervisors:
        name = supervisor.name
        identity = SupervisorId(name=name, scope=supervisor.scope, yields_names=_yields(supervisor))
        if supervisor.scope == "system" and name != keeper:
            identity = evolve(identity, key_prefix=f"{name}-system" if name in others else name)
        if any(identity.prefix == each.prefix for each in known):
            raise NurseError(f"Two supervisors are called '{identity.prefix}'.", "Give each a name of its own.")
        known[identity] = supervisor
    return known


def _yields(supervisor: Supervisor) -> bool:
    return isinstance(supervisor, YieldsNames) and supervisor.yields_names
