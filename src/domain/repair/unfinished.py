"""A restart that ended after its stop, because the process that made it did. The service is then down by mistake."""

from collections.abc import Iterable

from ..services.service import Service
from .values import Record

NOT_FINISHED = "The process that made this repair did not live to finish it."
"""What the ledger says of an attempt until its supervisor has been told all of it."""
_LONGEST_STOP = 600.0


def seems_stopped_on_request(service: Service) -> bool:
    ending = service.last_exit
    return service.state == "stopped" and not service.finishes and ending is not None and ending.reason == "stopped"


def unfinished_restart(service: Service, records: Iterable[Record]) -> Record | None:
    """The restart that stopped it and never started it, if that is why it is down. `records` are newest first."""
    if not seems_stopped_on_request(service):
        return None
    made = (one for one in records if one.service == service.key and one.outcome not in ("refused", "denied"))
    last, stopped = next(made, None), service.last_exit.at if service.last_exit else None
    if last is None or (last.action, last.reason) != ("restart", NOT_FINISHED):
        return None
    return last if stopped is None or -1 <= stopped - last.at < _LONGEST_STOP else None
