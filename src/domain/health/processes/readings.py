"""What is read of processes and sockets. These are named tuples, since a look makes thousands of them."""

from collections.abc import Mapping
from typing import NamedTuple


class Process(NamedTuple):
    """`state` is a letter as `ps` prints it. `started` and `age` are in seconds, and `started` never changes."""

    pid: int
    parent: int
    name: str
    state: str = "S"
    started: float = 0.0
    age: float = 0.0
    memory_bytes: int = 0
    cpu_seconds: float = 0.0
    session: int = 0
    job: bool = False
    """Whether an interactive shell started it on a terminal."""
    status: int = 0
    """A zombie's wait status."""
    group: str | None = None
    """The control group of the innermost unit that holds it."""
    command: str = ""
    """What `commands.summary` makes of its command line, or else of its name."""

    @property
    def alive(self) -> bool:
        return self.state != "Z"

    @property
    def label(self) -> str:
        return f"{self.command or self.name} (PID {self.pid})"


class ProcessTable(NamedTuple):
    """The processes by PID. `partial` is true if other users' are hidden."""

    processes: Mapping[int, Process]
    partial: bool = False


class Listening(NamedTuple):
    """A listening socket: a TCP `port`, or else a Unix socket's `path`. `queued` connections wait to be accepted.

    `name` is the same in every reading. Another user's socket has no `pids`, but may have a `group`.
    """

    name: str
    queued: int = 0
    port: int | None = None
    path: str = ""
    pids: tuple[int, ...] = ()
    group: str | None = None

    @property
    def label(self) -> str:
        return self.path or f"port {self.port}"


class Queue(NamedTuple):
    """The connections that wait on a socket. `waiting` names those that can be told apart, the oldest first.

    A connection that its client has reset still counts in `length`. `oldest_seconds` is known only for TCP.
    """

    length: int
    waiting: tuple[str, ...] = ()
    oldest_seconds: float | None = None
    group: str | None = None


class Activity(NamedTuple):
    """A closer reading of one process. `progress` changes whenever it has run at all."""

    state: str
    progress: str
    traced: bool = False
