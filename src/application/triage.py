"""Diagnoses services."""

from collections.abc import Callable, Sequence
from functools import partial

from attrs import evolve, frozen

from ..domain.diagnosis.diagnose import diagnose
from ..domain.diagnosis.findings import Diagnosis
from ..domain.diagnosis.rules import Rule
from ..domain.logs.lines import DEFAULT_LINES, MAX_LINES
from ..domain.service import Service
from .concurrency import Background
from .survey import Survey

_AT_ONCE = 8

LoadRules = Callable[[], tuple[Sequence[Rule], Sequence[str]]]
"""Returns the rules, and a warning for each rule file that could not be used."""


@frozen
class Triage:
    survey: Survey
    load_rules: LoadRules

    def named(self, name: str, lines: int = DEFAULT_LINES) -> Diagnosis:
        rules = Background(self.load_rules)
        service, table = self.survey.find(name)
        diagnosis = self._diagnose(service, lines, *rules.result())
        # That some other supervisor is absent says nothing about this service.
        relevant = [warning for warning in table.warnings if service.name in warning and service.rate is None]
        return evolve(diagnosis, warnings=(*relevant, *diagnosis.warnings))

    def each(self, services: Sequence[Service], lines: int = DEFAULT_LINES) -> list[Diagnosis]:
        rules = self.load_rules() if services else ((), ())
        diagnoses = []
        for start in range(0, len(services), _AT_ONCE):
            batch = services[start : start + _AT_ONCE]
            running = [Background(partial(self._diagnose, service, lines, *rules)) for service in batch]
            diagnoses += [job.result() for job in running]
        return diagnoses

    def _diagnose(self, service: Service, lines: int, rules: Sequence[Rule], warnings: Sequence[str]) -> Diagnosis:
        log = self.survey.supervisor_of(service).log(service, min(max(lines, 1), MAX_LINES))
        diagnosis = diagnose(service, log, rules, self.survey.clock.now())
        return evolve(diagnosis, warnings=(*diagnosis.warnings, *warnings))
