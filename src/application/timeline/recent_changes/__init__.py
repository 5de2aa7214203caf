"""Finds what changed shortly before a service began to fail. Nothing more is loaded or read for a healthy one."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from ....domain.diagnosis.findings import Diagnosis
from ....domain.services.service import Service
from ....ports import Host
from ...look.survey import Survey

if TYPE_CHECKING:
    from ....domain.timeline.prior_changes import Trace
    from ....domain.timeline.values import Event

_LOG = logging.getLogger(__name__)


@frozen
class RecentChanges:
    """Without a `host`, nothing is found. What cannot be read is passed over, and no method raises."""

    survey: Survey
    host: Host | None

    def before(self, failures: Sequence[tuple[Service, float]]) -> "list[Event]":
        """The `changed` events shortly before each service's first failure, whose time is given with it."""
        failures = [(service, at) for service, at in failures if service.host is None]
        if self.host is None or not failures:
            return []
        from .search import Search

        try:
            return Search(self.survey, self.host).events_before(failures)
        except Exception:  # An observation must not cost the timeline.
            _LOG.debug("changes could not be looked for", exc_info=True)
            return []

    def noted(self, diagnoses: Sequence[Diagnosis]) -> list[Diagnosis]:
        """The diagnoses, each with what changed before its failure."""
        failed = [(one.service, one) for one in diagnoses if one.service and not one.service.host and _has_failed(one)]
        if self.host is None or not failed:
            return list(diagnoses)
        from .search import Search

        try:
            changes = Search(self.survey, self.host).changes_before(failed)
        except Exception:  # An observation must not cost the diagnosis.
            _LOG.debug("changes could not be looked for", exc_info=True)
            changes = {}
        return [evolve(one, changes=changes.get(one.service.key, ())) if one.service else one for one in diagnoses]

    def possible_fixes(self, diagnosis: Diagnosis) -> "tuple[list[Trace], float | None]":
        """The latest change to each thing that a service is made from, and `Sources.started`."""
        if self.host is None or diagnosis.service is None:
            return [], None
        from .search import Search
        from .traces import named_files

        search = Search(self.survey, self.host)
        sources = search.sources(diagnosis.service)
        named = named_files(self.host, diagnosis, sources, self.survey.clock.now())
        return [*search.traces(diagnosis.service), *named], sources.started


def _has_failed(diagnosis: Diagnosis) -> bool:
    came_back = diagnosis.last_failure is not None or any(one.course == "past" for one in diagnosis.findings)
    return came_back or (diagnosis.service is not None and diagnosis.service.problem)
