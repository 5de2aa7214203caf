"""The inspector that finds the services which a restart stopped and did not live to start."""

from collections.abc import Callable, Sequence

from attrs import frozen

from ...domain.errors import NurseError
from ...domain.health.inspection import Inspection, Signs
from ...domain.repair.unfinished import seems_stopped_on_request, unfinished_restart
from ...domain.services.facts import Fact
from ...domain.services.service import Service
from ...ports import Ledger

_SYMPTOM = Fact(name="repair.unfinished", evidence=("`nurse history` holds a restart that was never finished",))


@frozen
class UnfinishedRestarts:
    """`ledger` is opened only if a service is stopped. One that cannot be read is doctor's to tell of."""

    ledger: Callable[[], Ledger]

    def __call__(self, services: Sequence[Service], *, whole: bool) -> Inspection:
        stopped = list(filter(seems_stopped_on_request, services))
        try:
            records = self.ledger().history() if stopped else ()
        except NurseError:
            records = ()
        left = (one for one in stopped if unfinished_restart(one, records))
        return Inspection(signs={one.key: Signs(symptoms=(_SYMPTOM,)) for one in left})
