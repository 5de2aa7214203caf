"""Reads the supervisors' own records, and fills their gaps from the rows of the table."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from math import inf

from attrs import evolve, frozen

from ...background import Background
from ...domain.errors import AbsentError, NurseError
from ...domain.gaps import Gap
from ...domain.redaction import one_line
from ...domain.services.identity import SupervisorId
from ...domain.services.service import Service
from ...domain.timeline.folding import by_service, not_stored
from ...domain.timeline.inference import inferred
from ...domain.timeline.occurrences import Occurrence
from ...ports.events import Past
from ..look.survey import Survey
from .recorded_runs import RecordedRuns

_LOG = logging.getLogger(__name__)


@frozen(kw_only=True)
class Account:
    """One supervisor's record, with its services under their keys. `past` is None if it keeps none or gave none."""

    owner: SupervisorId
    past: Past | None = None
    occurrences: Sequence[Occurrence] = ()
    whole_since: float = inf
    unseen: Sequence[Gap] = ()

    def jobs(self, services: Iterable[Service]) -> set[str]:
        """The keys of the services whose starts and ends are routine."""
        named = {f"{self.owner.prefix}:{name}" for name in (self.past.jobs if self.past else ())}
        return named | {service.key for service in services if service.schedule is not None}

    def beyond(self, stored: Sequence[Occurrence], services: Iterable[Service], now: float) -> list[Occurrence]:
        """What the record, and the rows of its supervisor's `services`, tell that is not `stored`."""
        logged = not_stored(self.occurrences, stored)
        known = by_service(one for one in (*stored, *logged) if one.kind != "failing")
        own = (service for service in services if service.id.owner == self.owner)
        return [*(one for row in own for one in inferred(row, known.get(row.key, ()), self.whole_since, now)), *logged]


def start_reading(
    survey: Survey, since: Mapping[SupervisorId, float], until: float, named: str | None = None
) -> Callable[[], list[Account]]:
    """Read these supervisors' records side by side. What is returned waits for those that are in use here."""
    reads = [Background(partial(_account, survey, owner, moment, until, named)) for owner, moment in since.items()]
    return lambda: [account for read in reads if (account := read.result()) is not None]


def _account(survey: Survey, owner: SupervisorId, since: float, until: float, named: str | None) -> Account | None:
    supervisor, what = survey.supervisors[owner], f"record of {survey.label(owner)}"
    try:
        record = supervisor.runs(since, until, named)
        past = (
            RecordedRuns(record, supervisor)
            if record
            else getattr(supervisor, "past", lambda *_: None)(since, until, named)
        )
    except AbsentError:
        return None
    except NurseError as error:
        return Account(owner=owner, unseen=[Gap(what=what, why=error.problem, next_step=error.next_step)])
    except Exception as error:  # One adapter's bug must not hide what happened under the others.
        _LOG.debug("the %s could not be read", what, exc_info=True)
        why = one_line(f"The {what} could not be read ({error!r}).")
        return Account(owner=owner, unseen=[Gap(what=what, why=why, next_step="Please report this.")])
    if past is None:
        return Account(owner=owner)
    keyed = [evolve(one, service=f"{owner.prefix}:{one.service}") if one.service else one for one in past.occurrences]
    return Account(owner=owner, past=past, occurrences=keyed, whole_since=past.whole_since, unseen=past.unseen)


def without_routine(occurrences: Iterable[Occurrence], jobs: Collection[str]) -> list[Occurrence]:
    """Leave out the starts and ends of `jobs`."""
    return [one for one in occurrences if one.service not in jobs or one.kind not in ("started", "stopped")]
