"""Diagnoses services."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import Protocol

from attrs import evolve, frozen

from ...background import Background, side_by_side
from ...domain.diagnosis import dependencies
from ...domain.diagnosis.burial import may_be_buried, with_buried_crash
from ...domain.diagnosis.diagnose import diagnose, diagnose_log
from ...domain.diagnosis.findings import Diagnosis, Finding
from ...domain.diagnosis.guessed_secrets import without_guessed_secrets
from ...domain.diagnosis.judging import judged
from ...domain.diagnosis.rivals import may_have_a_rival, with_rival
from ...domain.diagnosis.rules import Rule
from ...domain.logs.lines import BURIED_LINES, DEFAULT_LINES, MAX_LINES, SAVED_LOG_LINES, Log, LogLine
from ...domain.redaction import mask_across_lines
from ...domain.services.service import Service
from ...ports import Clock, Host
from ...ports.inspector import Inspector
from ...ports.processes import Sockets
from .checks import CheckContext, checked
from .inspectors import inspect
from .other_logs import with_other_logs
from .peers import peer_in, possible_rivals, with_peer
from .secrets import Secrets, masked_log
from .survey import Survey, warnings_about

_LOG = logging.getLogger(__name__)
_AT_ONCE = 8


class Rulebook(Protocol):
    """The rules for one request. An operator's rule that proves too slow drops out of it along the way."""

    def rules(self) -> Sequence[Rule]:
        """The rules now in use. The first call loads them."""

    def finish_diagnosis(self) -> Sequence[str]:
        """Note that a diagnosis is done, and return warnings that name the rule files left out so far."""

    def examine(self) -> Sequence[str]:
        """Try the operator's rules on awkward lines as well, and return a warning for each fault found."""

    def close(self) -> None:
        """Release whatever runs the rules."""


@frozen
class Triage:
    survey: Survey
    clock: Clock
    open_rules: Callable[[], Rulebook]
    machine: tuple[Host, Sockets] | None
    """Without one, findings are not checked."""
    secrets: Secrets
    inspectors: Sequence[Inspector] = ()

    def named(self, name: str, lines: int = DEFAULT_LINES) -> Diagnosis:
        with closing(self.open_rules()) as book:
            Background(book.rules)  # They load while the supervisors are read.
            self.secrets.gather()
            service, table = self.survey.find(name)
            (service,), inspections = inspect([service], self.inspectors)
            diagnosis = self.diagnose(service, lines, book)
        # That some other supervisor is absent says nothing about this service.
        relevant = [warning for warning in table.warnings if service.name in warning and service.rate is None]
        relevant += warnings_about(name, service, table)
        relevant += [str(one) for inspection in inspections for one in inspection.gaps]
        return evolve(diagnosis, warnings=(*relevant, *diagnosis.warnings))

    def each(self, services: Sequence[Service], lines: int = DEFAULT_LINES) -> list[Diagnosis]:
        services, _ = inspect(services, self.inspectors)
        with closing(self.open_rules()) as book:
            done = side_by_side(partial(self.diagnose, lines=lines, book=book), services, at_once=_AT_ONCE)
        return [diagnosis for _, diagnosis in done]

    def saved_log(self, text: str, lines: int, *, running: bool, exit_code: int | None) -> Diagnosis:
        """Nothing is checked, since the log may be another machine's."""
        # A progress bar's carriage returns end lines too; form feeds and the like do not.
        count = min(max(lines, 1), SAVED_LOG_LINES)
        kept = re.sub(r"\r+\n?", "\n", text).rstrip().rsplit("\n", count)[-count:]
        kept = mask_across_lines(kept)
        _LOG.debug("diagnosing the last %d lines of a saved log", len(kept))
        with closing(self.open_rules()) as book:
            diagnosis = diagnose_log(list(map(LogLine, kept)), book.rules(), running=running, exit_code=exit_code)
            return evolve(diagnosis, warnings=(*diagnosis.warnings, *book.finish_diagnosis()))

    def diagnose(self, service: Service, lines: int, book: Rulebook) -> Diagnosis:
        """The diagnosis of a service that has been inspected. Its `service` carries the verdict."""
        rules = book.rules()
        diagnosis, log = self._worst_instance(evolve(service, verdict=None), lines, rules)
        if (key := peer_in(diagnosis)) and (peer := self.survey.with_key(key)):
            diagnosis = with_peer(diagnosis, self._alone(peer, lines, rules)[0])
        elif dependencies.concerns(diagnosis, log):
            needed = self.survey.with_key(log.failed_needs[0]) if log.failed_needs else None
            culprit = None if needed is None else self._alone(needed, lines, rules)[0]
            diagnosis = dependencies.point_to(diagnosis, log, culprit)
        if may_have_a_rival(diagnosis):
            diagnosis = with_rival(diagnosis, possible_rivals(diagnosis, self._all_services), rules)
        if self.machine is not None:
            diagnosis = with_other_logs(diagnosis, self.machine[0], self.clock.now())
        warnings = (*diagnosis.warnings, *service.warnings, *book.finish_diagnosis())
        return without_guessed_secrets(judged(evolve(diagnosis, warnings=warnings)))

    @cached_property
    def _all_services(self) -> Sequence[Service]:
        return self.survey.table(include_system=True).services

    def _worst_instance(self, service: Service, lines: int, rules: Sequence[Rule]) -> tuple[Diagnosis, Log]:
        """A cluster's log is that of one instance. While all are up, the others' logs may show more."""
        first = self._alone(service, lines, rules)
        if first[0].up and not judged(first[0]).findings:
            logs = {(one.log_paths, one.log_command): one for one in service.instances}
            for instance in (
                one for log, one in logs.items() if any(log) and log != (service.log_paths, service.log_command)
            ):
                as_that = evolve(service, handle=instance.handle, uptime_seconds=instance.uptime_seconds)
                if judged((other := self._alone(as_that, lines, rules))[0]).findings:
                    return evolve(other[0], service=service), other[1]
        return first

    def _alone(self, service: Service, lines: int, rules: Sequence[Rule]) -> tuple[Diagnosis, Log]:
        supervisor = self.survey.supervisors[service.id.owner]
        log = supervisor.log(service, min(max(lines, 1), MAX_LINES))
        mask = self.secrets.mask_for(service) if log.lines or service.symptoms else str
        symptoms = tuple(evolve(fact, evidence=tuple(map(mask, fact.evidence))) for fact in service.symptoms)
        service, log = evolve(service, symptoms=symptoms), masked_log(log, mask)
        _LOG.debug("diagnosing %s from %d lines with %d rules", service.key, len(log.lines), len(rules))
        diagnosis = diagnose(service, log, rules, self.clock.now())
        if lines >= DEFAULT_LINES and may_be_buried(diagnosis, log, min(lines, MAX_LINES)):
            longer = masked_log(supervisor.log(service, BURIED_LINES), mask)
            diagnosis = with_buried_crash(diagnosis, diagnose(service, longer, rules, self.clock.now()), longer)
        if self.machine is None:
            return diagnosis, log
        host, sockets = self.machine

        def check(finding: Finding) -> Finding:
            return checked(
                CheckContext(
                    finding=finding, service=service, host=host, sockets=sockets, neighbours=self.survey.unscoped
                )
            )

        last_failure = diagnosis.last_failure and check(diagnosis.last_failure)
        return evolve(diagnosis, findings=tuple(map(check, diagnosis.findings)), last_failure=last_failure), log
