"""The library's front door."""

import os
from collections.abc import Sequence
from typing import Self

from attrs import evolve

from . import bootstrap
from .application.survey import Table
from .domain.diagnosis.findings import Diagnosis
from .domain.logs.lines import DEFAULT_LINES
from .ports import Clock, Host, Supervisor


class Nurse:
    """Lists, diagnoses and repairs services. A request that cannot be served raises NurseError."""

    def __init__(
        self,
        supervisors: Sequence[Supervisor],
        *,
        host: Host | None = None,
        clock: Clock | None = None,
        state_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        """Use your own ports. Without a `state_dir`, nothing is kept on disk."""
        self._wiring = bootstrap.custom(supervisors, host, clock, state_dir)

    @classmethod
    def local(cls, *, state_dir: str | os.PathLike[str] | None = None) -> Self:
        """This machine's pm2 and systemd, with the state folder that the command and the plugin share."""
        return cls._wired(bootstrap.local(state_dir))

    @classmethod
    def replay(cls, path: str | os.PathLike[str]) -> Self:
        """The machine that `nurse record` saw. Nothing on this one is read or changed."""
        return cls._wired(bootstrap.replay(path))

    @classmethod
    def _wired(cls, wiring: bootstrap.Wiring) -> Self:
        nurse = cls.__new__(cls)
        nurse._wiring = wiring
        return nurse

    def list(
        self, *, only_problems: bool = False, supervisor: str = "all", include_system_units: bool = False
    ) -> Table:
        """Every service, problems first. A supervisor that cannot be read is a warning, not an error."""
        table = self._wiring.survey.table(supervisor=supervisor, include_system=include_system_units)
        if only_problems:
            return evolve(table, services=tuple(service for service in table.services if service.problem))
        return table

    def triage(self, service: str, *, log_lines: int = DEFAULT_LINES) -> Diagnosis:
        """Why `service` is down, or that it is healthy. At most 1,000 lines of each log are read."""
        return self._wiring.triage.named(service, log_lines)

    def triage_all(self, table: Table, *, log_lines: int = DEFAULT_LINES) -> tuple[Diagnosis, ...]:
        """A diagnosis of each service in a table that `list` returned."""
        return tuple(self._wiring.triage.each(table.services, log_lines))
