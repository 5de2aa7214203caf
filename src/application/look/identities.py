"""Gives each supervisor the identity by which requests are routed to it."""

from collections.abc import Sequence

from attrs import evolve

from ...domain.errors import NurseError
from ...domain.services.identity import Naming, SupervisorId
from ...ports import Supervisor


def by_identity(supervisors: Sequence[Supervisor], *, system_is: str) -> dict[SupervisorId, Supervisor]:
    """Each supervisor under an identity whose keys are its own. Raises NurseError if two cannot be told apart.

    Keys that begin with `system:` belong to one supervisor: the one called `system_is`, or else the first of that
    scope. Any other's begin with its name. One that yields names is left out if another has its own.
    """
    for each in supervisors:
        _check(each)
    claimed = {each.name for each in supervisors if not each.yields_names}
    supervisors = [each for each in supervisors if not (each.yields_names and each.name in claimed)]
    of_system = [each.name for each in supervisors if each.scope == "system"]
    keeper = system_is if system_is in of_system else next(iter(of_system), None)
    others = {each.name for each in supervisors if each.scope != "system"}
    known: dict[SupervisorId, Supervisor] = {}
    for supervisor in supervisors:
        name = supervisor.name
        naming = Naming(optional_suffix=supervisor.optional_suffix, yields_names=supervisor.yields_names)
        if supervisor.scope == "system" and name != keeper:
            naming = evolve(naming, key_prefix=f"{name}-system" if name in others else name)
        identity = SupervisorId(name=name, scope=supervisor.scope, naming=naming)
        if any(identity.prefix == each.prefix for each in known):
            raise NurseError(f"Two supervisors are called '{identity.prefix}'.", "Give each a name of its own.")
        known[identity] = supervisor
    return known


def _check(given: object) -> None:
    kind = given.__name__ if isinstance(given, type) else type(given).__name__
    if isinstance(given, type):
        raise NurseError(f"{kind} is a class, and not a supervisor.", f"Pass an instance, as in `{kind}()`.")
    if not isinstance(given, Supervisor):
        step = f"Declare it as `class {kind}(agent_nurse.ports.Supervisor)`."
        raise NurseError(f"{kind} does not inherit from Supervisor.", step)
    if not getattr(given, "name", ""):
        raise NurseError(f"{kind} has no name.", 'Give it one, as in `name = "runit"`.')
