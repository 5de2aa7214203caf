"""The one place that wires adapters to ports."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from .adapters.config.file import load_config
from .adapters.host.clock import StoppedClock, SystemClock
from .adapters.host.local import LocalHost, user_name
from .adapters.ledger.sqlite import SqliteLedger
from .adapters.machine.lineage import own_lineage
from .adapters.machine.sockets import HostSockets
from .adapters.pm2.supervisor import Pm2
from .adapters.rules.files import Tables, load_rules, operator_tables
from .adapters.state.files import state_folder
from .adapters.state.snapshots import FileSnapshots, MemorySnapshots
from .adapters.systemd.supervisor import Systemd
from .application.repair import Repairs
from .application.survey import COUNTERS, Survey
from .application.triage import Triage
from .domain.errors import NurseError
from .domain.logs.lines import MAX_LINES
from .ports import Clock, Host, Ledger, Snapshots, Supervisor

if TYPE_CHECKING:
    from .adapters.host.recording import Recording


@frozen(kw_only=True)
class Wiring:
    """The ports that one Nurse uses. Without a `folder` it keeps nothing on disk."""

    supervisors: Sequence[Supervisor]
    host: Host | None
    clock: Clock
    snapshots: Snapshots
    folder: Path | None
    rule_tables: Callable[[], Tables]
    ledger: Ledger | None = None
    """None for a recording, on which nothing can be repaired."""

    @property
    def survey(self) -> Survey:
        return Survey(self.supervisors, self.clock, self.snapshots)

    @property
    def triage(self) -> Triage:
        return Triage(
            self.survey,
            lambda: load_rules(self.rule_tables()),
            None if self.host is None else (self.host, HostSockets(self.host)),
        )

    @property
    def repairs(self) -> Repairs:
        if self.ledger is None:
            raise NurseError("A recording cannot be repaired, and has no history.", "Use the machine itself.")
        return Repairs(
            triage=self.triage,
            ledger=self.ledger,
            load_policy=lambda: load_config(self.folder).policy,
            lineage=lambda: own_lineage(self.host or LocalHost()),
            user=user_name(os.getuid()),
        )


def custom(
    supervisors: Sequence[Supervisor],
    host: Host | None,
    clock: Clock | None,
    state_dir: str | os.PathLike[str] | None,
    ledger: Ledger | None = None,
) -> Wiring:
    folder = None if state_dir is None else Path(state_dir)
    snapshots = MemorySnapshots() if folder is None else FileSnapshots(folder)
    return Wiring(
        supervisors=tuple(supervisors),
        host=host,
        clock=clock or SystemClock(),
        snapshots=snapshots,
        folder=folder,
        rule_tables=lambda: operator_tables(folder),
        ledger=ledger or SqliteLedger(folder),
    )


def local(state_dir: str | os.PathLike[str] | None = None) -> Wiring:
    host, clock = LocalHost(), SystemClock()
    return custom(_supervisors(host, clock), host, clock, state_dir or state_folder(os.environ))


def replay(path: str | os.PathLike[str]) -> Wiring:
    from .adapters.host.recording import load
    from .adapters.host.replay import ReplayHost

    recording = load(path)
    return _recorded(ReplayHost(recording), recording)


def record(path: Path, *, include_system: bool, only: Sequence[str] = ()) -> tuple[int, tuple[str, ...]]:
    """Record the table and every service's triage, or that of `only`. Returns the count and the warnings."""
    from .adapters.host.recording import Recording, save
    from .adapters.host.replay import ReplayHost

    live = local()
    source, counters = LocalHost(), {}
    try:
        with live.snapshots.edit(COUNTERS) as stored:
            counters = dict(stored)
    except NurseError:
        pass  # Rates that needed them will be unknown, as they are live.
    recording = Recording(
        clock=StoppedClock.at(live.clock),
        caller=source.caller(),
        answers={},
        counters=counters,
        rules=dict(live.rule_tables()),
    )
    wiring = _recorded(ReplayHost(recording, source), recording)
    table = wiring.survey.table(include_system=include_system)
    services = [wiring.survey.find(name)[0] for name in only] or table.services
    wiring.triage.each(services, MAX_LINES)
    wiring.triage.each(services)  # Fewer lines can give other findings, which look at other things.
    save(recording, path)
    return len(services), table.warnings


def _supervisors(host: Host, clock: Clock) -> list[Supervisor]:
    return [Pm2(host, clock), Systemd(host, clock, "user"), Systemd(host, clock, "system")]


def _recorded(host: Host, recording: "Recording") -> Wiring:
    from .adapters.host.replay import RecordedSupervisor

    supervisors = [RecordedSupervisor(supervisor) for supervisor in _supervisors(host, recording.clock)]
    return Wiring(
        supervisors=supervisors,
        host=host,
        clock=recording.clock,
        snapshots=MemorySnapshots({COUNTERS: recording.counters}),
        folder=None,
        rule_tables=lambda: recording.rules,
    )
