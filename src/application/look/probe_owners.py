"""Finds the service that each entry of config.toml means, by the rules for a name on the command line.

A look may hold only some services, and a name such as `api` may better fit one that it lacks. So a supervisor that
the look does not cover is asked, if its answer could change what a name means.
"""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from attrs import frozen

from ...background import Background
from ...domain.errors import AbsentError, NurseError
from ...domain.services import names
from ...domain.services.identity import SupervisorId, split_key
from ...domain.services.service import Service
from .survey import Survey

_LOG = logging.getLogger(__name__)

_WAIT_SECONDS = 3.0
"""For the supervisors that are asked. One that hangs has probably held up this look once already."""
_ONE_BY_ONE = 8
"""Up to so many names are asked for singly, at about 20 ms each. For more, one listing costs less."""


@frozen
class Meaning:
    """The services that a name means: one if all is well. `certain` is false if a supervisor did not answer."""

    services: tuple[Service, ...]
    certain: bool = True


def meanings(
    wanted: Collection[str], services: Sequence[Service], survey: Survey, *, whole: bool
) -> dict[str, Meaning]:
    """What each name means. Unless `services` are a `whole` table, names that fit none of them are not followed up."""
    here = matches(wanted, services)
    listed = {service.id.owner for service in services} if whole else set()

    def matters(name: str, other: SupervisorId) -> bool:
        if here[name]:
            found = here[name][0]
            return other not in listed and other != found.id.owner and names.might_own(name, found, other)
        # A table holds only some of the system's services, unless it was asked for all.
        return whole and (other not in listed or other.scope == "system") and could_name(name, other, survey)

    questions = {other: [name for name in wanted if matters(name, other)] for other in survey.supervisors}
    reads = {other: Background(partial(_ask, survey, other, asked)) for other, asked in questions.items() if asked}
    deadline = survey.clock.monotonic() + _WAIT_SECONDS
    unsure: set[str] = set()
    for other, read in reads.items():
        try:
            for name, more in matches(questions[other], read.result(deadline - survey.clock.monotonic())).items():
                here[name] += more
        except AbsentError:
            continue
        except Exception:  # The name then means what it does among the services at hand.
            _LOG.debug("%s could not be asked for a name in config.toml", other.name, exc_info=True)
            unsure.update(questions[other])
    return {name: Meaning(best_matches(name, found), name not in unsure) for name, found in here.items()}


def matches(wanted: Iterable[str], services: Iterable[Service]) -> dict[str, list[Service]]:
    """The services that each name is a way to spell."""
    found: dict[str, list[Service]] = {name: [] for name in wanted}
    for service in services:
        for name in names.spellings(service) & found.keys():
            found[name].append(service)
    return found


def best_matches(name: str, candidates: Sequence[Service]) -> tuple[Service, ...]:
    """Those of the candidates between which the command line could not choose."""
    try:
        found = names.find(name, candidates)
    except NurseError as error:
        return tuple(service for service in candidates if service.key in error.candidates)
    return () if found is None else (found,)


def could_name(name: str, owner: SupervisorId, survey: Survey) -> bool:
    """Whether `name` leaves it open that its service is that supervisor's."""
    qualifier, _ = split_key(name)
    return qualifier in owner.qualifiers or not any(qualifier in each.qualifiers for each in survey.supervisors)


def unqualified(name: str, owner: SupervisorId) -> str:
    """The name as that supervisor knows it."""
    qualifier, rest = split_key(name)
    return rest if qualifier in owner.qualifiers else name


def ambiguity(name: str, services: Sequence[Service]) -> str:
    keys = " or ".join(f'[services."{service.key}"]' for service in services)
    return f'[services."{name}"] in config.toml fits {len(services)} services, so it is not used. Write {keys}.'


def _ask(survey: Survey, owner: SupervisorId, wanted: Sequence[str]) -> Iterable[Service]:
    asked = [unqualified(name, owner) for name in wanted] if len(wanted) <= _ONE_BY_ONE else [None]
    found: Mapping[str, Service] = {
        service.name: service for name in asked for service in survey.supervisors[owner].services(name).services
    }
    return [survey.adopt(service, owner) for service in found.values()]
