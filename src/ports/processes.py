"""What runs on the machine, and who listens where."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol

from ..domain.gaps import Gap
from ..domain.health.processes import AcceptQueue, Activity, Listening, Process, ProcessTable
from ..domain.repair.values import Lineage
from ..domain.services.observation import ProcessScope

Scopes = Mapping[str, ProcessScope]
"""Where the processes of interest are, by key. A recording keeps nothing of the others."""


class Processes(Protocol):
    """The process table and the listening sockets.

    A read that is repeated takes its `turn`, counted from 0, under which a recording files it.
    """

    @property
    def pause(self) -> Callable[[float], None]:
        """Waits so many seconds between two readings."""

    def table(self, scopes: Scopes, turn: int = 0) -> ProcessTable:
        """Every process that can be seen. Raises HostError."""

    def command(self, process: Process) -> str | None:
        """The summary of its command line, or None if that cannot be read."""

    def activity(self, pid: int, turn: int) -> Activity | None:
        """None if it has ended."""

    def bytes_read(self, pid: int, turn: int) -> int:
        """How much it has read since it began, or 0 if that is not known."""

    def kernel_function(self, pid: int) -> str:
        """Where in the kernel it sleeps, or "" if that is not known."""

    def untaken_connection(self, pid: int, turn: int) -> str | None:
        """If a connection waits on this cluster worker's channel, a text that changes whenever it takes one."""

    def listening(self, scopes: Scopes, table: Callable[[], ProcessTable]) -> Sequence[Listening]:
        """The listening sockets, with their queues on Linux. `table` waits for the table. Raises HostError."""

    def ports_alone(self, scopes: Scopes, table: ProcessTable) -> Sequence[Listening]:
        """The TCP listeners without their queues, for where `listening` fails. Raises HostError."""

    def queues(self, sockets: Collection[Listening], turn: int) -> Mapping[str, AcceptQueue]:
        """What waits on these sockets, by name. Raises HostError."""

    def ephemeral_ports(self) -> range:
        """The ports that the kernel picks from, for a program that asks for any."""

    def other_supervisors(self, table: ProcessTable, sockets: Sequence[Listening]) -> Sequence[Gap]:
        """The supervisors that run here and are not the caller's, each with the command that looks at it."""


class Sockets(Protocol):
    """Who holds one port, for the check of a finding."""

    def listeners(self, port: int) -> Sequence[Listening]:
        """Who listens on a local port, found without connecting to it. Raises HostError if that is not known."""

    def lineage(self, pid: int) -> Lineage:
        """What a process runs under, as far as can be told. A supervisor's own unit is left out."""
