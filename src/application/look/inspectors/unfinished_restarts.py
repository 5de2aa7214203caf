"""The inspector that finds the services that were left stopped because nurse died in the middle of their restart."""

from collections.abc import Callable, Sequence

from ....domain.errors import NurseError
from ....domain.health.inspection import Inspection, Signs
from ....domain.repair.values import seems_stopped_on_request, unfinished_restart
from ....domain.services.facts import Fact
from ....domain.services.service import Service
from ....ports import Ledger
from ....ports.inspector import Inspector

_SYMPTOM = Fact(name="repair.unfinished", evidence=("`nurse history` holds a restart that was never finished",))


class UnfinishedRestarts(Inspector):
    """The `ledger` is opened only if a service is stopped. If it cannot be read, doctor says so and this does not."""

    def __init__(self, ledger: Callable[[], Ledger]) -> None:
        self._ledger = ledger

    def __call__(self, services: Sequence[Service], *, whole: bool) -> Inspection:
        stopped = list(filter(seems_stopped_on_request, services))
        try:
            records = self._ledger().history() if stopped else ()
        except NurseError:
            records = ()
        left = (one for one in stopped if unfinished_restart(one, records))
        return Inspection(signs={one.key: Signs(symptoms=(_SYMPTOM,)) for one in left})
