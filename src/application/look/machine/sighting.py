"""The first reading of a look: each service's processes and sockets."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

from ....background import Background
from ....domain.gaps import Gap
from ....domain.health.processes.commands import may_be_a_launcher, script_summary, summary
from ....domain.health.processes.readings import Listening, Process, ProcessTable
from ....domain.health.processes.trees import Tree, groups_of, sockets_of, trees_of
from ....domain.services.service import Service
from ....ports import HostError
from ....ports.processes import Processes, Scopes

_SMALL_TREE = 16
"""Live processes. A service with more has not been reduced to its wrappers, so their names are enough."""
_COMMAND_SECONDS = 2.0
"""A command line is read from the process's own memory, which blocks if that process is stuck in a page fault."""
_by_name = lru_cache(maxsize=256)(summary)


class Sighting(NamedTuple):
    """`services`, `scopes`, `trees` and `sockets` are filed by key. `listening` is None if it could not be read."""

    services: Mapping[str, Service]
    scopes: Scopes
    table: ProcessTable
    trees: Mapping[str, Tree]
    listening: Sequence[Listening] | None
    sockets: Mapping[str, Sequence[Listening]]
    groups: Mapping[str, str]
    """The key of the service that each control group stands for."""
    unseen: tuple[Gap, ...]

    def ports(self, key: str) -> tuple[int, ...]:
        return tuple(sorted({one.port for one in self.sockets.get(key, ()) if one.port is not None}))


def sight(processes: Processes, services: Mapping[str, Service], remembered: Collection[str]) -> Sighting:
    """Raises HostError if the process table cannot be read. The services keyed in `remembered` had a worker."""
    scopes = {key: one.processes for key, one in services.items() if one.processes is not None}
    reading = Background(partial(processes.table, scopes))
    asking = Background(partial(processes.listening, scopes, reading.result))
    table = reading.result()
    trees = with_commands(processes, services, trees_of(scopes, table.processes), remembered)
    listening: Sequence[Listening] | None = None
    unseen: tuple[Gap, ...] = ()
    try:
        listening = asking.result()
    except HostError as error:
        with suppress(HostError):
            listening = processes.ports_alone(scopes, table)
        unseen = (_sockets_unseen(error),) if any(trees.values()) else ()
    groups = groups_of(scopes, trees)
    sockets = sockets_of(trees, groups, listening or ())
    return Sighting(services, scopes, table, trees, listening, sockets, groups, unseen)


def _sockets_unseen(error: HostError) -> Gap:
    missing = error.kind == "missing"
    return Gap(
        what="queues of listening sockets",
        why=f"A service that has stopped accepting connections would not be noticed: {error}.",
        next_step="Install it: `ss` comes with iproute2." if missing else "Try that command by hand.",
        fault=not missing,
    )


def with_commands(
    processes: Processes, services: Mapping[str, Service], trees: Mapping[str, Tree], remembered: Collection[str]
) -> dict[str, Tree]:
    """The trees with each process's `command`. A command line is read only where a name is not enough."""
    wanted: list[Process] = []
    for key, tree in trees.items():
        alive = [one for one in tree if one.alive]
        lone = len(tree) == 1 and key not in remembered and services[key].pid is not None
        if len(alive) <= _SMALL_TREE:
            wanted += [one for one in alive if one.state != "D" and (not lone or may_be_a_launcher(one.name))]
    commands: dict[int, str | None] = {}

    def read() -> None:
        for one in wanted:
            commands[one.pid] = processes.command(one)

    with suppress(TimeoutError):
        Background(read).result(_COMMAND_SECONDS)

    def named(process: Process, service: Service) -> Process:
        command = commands.get(process.pid)
        if command == "" and process.pid == service.pid and process.name.startswith("node"):
            command = script_summary(service.program.path or "")  # pm2 overwrites it with a title, which may be cut.
        command = _by_name(process.name) if command is None else command
        return process._replace(command=command) if command else process

    return {key: [named(one, services[key]) for one in tree] for key, tree in trees.items()}
