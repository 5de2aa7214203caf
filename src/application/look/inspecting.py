"""Has every inspector look at the services, side by side."""

import logging
from collections.abc import Sequence
from functools import partial

from ...background import Background
from ...domain.gaps import Gap
from ...domain.health.inspection import Inspection, Signs, with_signs
from ...domain.redaction import one_line
from ...domain.services.service import Service
from ...ports.inspector import Inspector
from ...ports.probes import WatchesServices

_LOG = logging.getLogger(__name__)


def inspect(
    services: Sequence[Service], inspectors: Sequence[Inspector], *, whole: bool = False
) -> tuple[list[Service], list[Inspection]]:
    """The services with what was seen of them, and each inspector's answer. One with a verdict is passed over."""
    fresh = [service for service in services if service.verdict is None]
    looks = [Background(partial(_ask, inspector, fresh, whole)) for inspector in inspectors] if fresh or whole else []
    inspections = [look.result() for look in looks]

    def inspected(service: Service) -> Service:
        for inspection in inspections:
            service = with_signs(service, inspection.signs)
        return service

    return [service if service.verdict else inspected(service) for service in services], inspections


def watched_by(inspectors: Sequence[Inspector]) -> frozenset[str]:
    """The names of the system's services that are to be looked at although they are up and out of scope."""
    return frozenset(name for one in inspectors if isinstance(one, WatchesServices) for name in one.watched())


def _ask(inspector: Inspector, services: Sequence[Service], whole: bool) -> Inspection:
    try:
        return inspector(services, whole=whole)
    except Exception as error:  # One inspector's bug must neither hide the table nor pass for good news.
        _LOG.debug("an inspector failed", exc_info=True)
        doubt = Signs(gaps=(Gap(why=one_line(f"A look at it failed ({error!r}). Please report this.")),))
        return Inspection(signs={service.key: doubt for service in services if service.active})
