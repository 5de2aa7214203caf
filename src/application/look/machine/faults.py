"""Finds what looks wrong in a sighting, watches it, and says what stayed wrong."""

from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from ....domain.health.processes import hangs, losses
from ....domain.health.processes.closed_ports import closed_ports
from ....domain.health.processes.history import History
from ....domain.health.processes.readings import Listening, Process, Queue
from ....domain.health.processes.trees import MANAGER, Tree, cluster_workers, trees_of
from ....domain.services.facts import Fact
from ....ports import HostError
from ....ports.processes import Processes
from .sighting import Sighting, with_commands
from .watching import LAST_TURN, queue_mark, stuck_queues, turns, unmoved

NOBODY = ""
"""The key for a fault that belongs to no known service."""


class Fault(NamedTuple):
    """A `symptom`, or else a `doubt`. A later look that finds the same `mark` need not watch it again."""

    key: str
    mark: str = ""
    symptom: Fact | None = None
    doubt: str = ""


def stalled_processes(processes: Processes, seen: Sighting, known: Container[str]) -> Iterator[Fault]:
    """Processes that are stopped, or that sleep uninterruptibly and never wake."""
    keys = {one: key for key, tree in seen.trees.items() for one in tree if one.state in "TD"}

    def mark(process: Process, turn: int) -> str | None:
        now = processes.activity(process.pid, turn)
        same = now is not None and now.state == process.state and hangs.stalled(now)
        return f"{process.pid} {process.state} {now.progress}" if now and same else None

    for process, found in unmoved(processes, keys, mark, known).items():
        where = processes.kernel_function(process.pid) if process.state == "D" else ""
        if hangs.waits_on_a_disk(where) and found not in known:
            doubt = (
                f"{process.label} has waited on a disk for {hangs.WATCH_SECONDS:.0f} s. Look again to see if it wakes."
            )
            yield Fault(keys[process], found, doubt=doubt)
        else:
            yield Fault(keys[process], found, hangs.stall_fact(process, where))


def deaf_workers(processes: Processes, seen: Sighting, known: Container[str]) -> Iterator[Fault]:
    """Cluster workers that do not take the connections which their daemon accepts for them."""
    workers = cluster_workers(seen.table.processes)
    keys = {one: key for key, tree in seen.trees.items() for one in tree if one.pid in workers and one.state != "t"}

    def mark(process: Process, turn: int) -> str | None:
        progress = processes.untaken_connection(process.pid, turn)
        return progress and f"{process.pid} {progress}"

    for process, found in unmoved(processes, keys, mark, known).items():
        yield Fault(keys[process], found, hangs.handover_fact(process))


def unserved_sockets(processes: Processes, seen: Sighting, known: Container[str], *, whole: bool) -> Iterator[Fault]:
    """Listening sockets from whose queue nothing is accepted."""
    suspects = [
        (key, socket)
        for key, sockets in seen.sockets.items()
        if seen.services[key].state == "running" and not any(one.state == "t" for one in seen.trees[key])
        for socket in sockets
        if socket.queued and hangs.worth_watching(socket, serves_tcp=bool(seen.ports(key)))
    ]
    strays = {
        one.name: one
        for one in seen.listening or ()
        if one.queued and one.port and not one.pids and one.group not in seen.groups
    }

    def concerns(name: str, queue: Queue) -> bool:
        return whole or name not in strays or queue.group in seen.groups

    youngest_holders = {one.pid for suspect in suspects for one in _holders(seen, *suspect)[-1:]}
    read_before = {pid: processes.bytes_read(pid, 0) for pid in youngest_holders}
    try:
        queues = stuck_queues(processes, [*(socket for _, socket in suspects), *strays.values()], known, concerns)
    except HostError as error:
        for key, socket in suspects:
            yield Fault(key, doubt=f"Connections wait on {socket.label}, and could not be watched: {error}.")
        return
    suspects += [(seen.groups.get(queues[name].group or "", NOBODY), strays[name]) for name in strays.keys() & queues]
    for key, socket in (one for one in suspects if one[1].name in queues):
        queue, holders = queues[socket.name], _holders(seen, key, socket)
        mark = queue_mark(socket.name, queue)
        if not holders:
            words = f"{hangs.queue_words(socket, queue)}. This user cannot see whose port that is"
            yield Fault(NOBODY, mark, doubt=f"{words}: as root, run `ss -ltnp 'sport = :{socket.port}'`.")
            continue
        youngest = holders[-1].pid
        read = processes.bytes_read(youngest, LAST_TURN) - read_before.get(youngest, 0)
        handed_over = any(one and one.name == MANAGER for one in map(seen.table.processes.get, socket.pids))
        starting = hangs.still_starting(holders, queue, handed_over=handed_over, bytes_read=read)
        if seen.services[key].state == "running" and not starting:
            yield Fault(key, mark, hangs.queue_fact(socket, queue, holders[-1]))


def _holders(seen: Sighting, key: str, socket: Listening) -> list[Process]:
    """The service's processes that hold the socket, the oldest first. All may, if that cannot be seen."""
    return [one for one in seen.trees.get(key, ()) if one.alive and (one.pid in socket.pids or not socket.pids)]


def silent_listeners(seen: Sighting, histories: Mapping[str, History]) -> Iterator[Fault]:
    """Services that used to listen, and now listen nowhere."""
    served = {one.port for one in seen.listening or () if one.port is not None}
    for key, tree in seen.trees.items() if seen.listening is not None else ():
        service, known = seen.services[key], histories[key].ports
        if known.usual and service.state == "running" and not (service.finishes or seen.ports(key)):
            found = closed_ports(service, tree, known, served)
            if found is not None:
                yield Fault(key, doubt=found) if isinstance(found, str) else Fault(key, symptom=found)


def lost_workers(processes: Processes, seen: Sighting, histories: Mapping[str, History]) -> Iterator[Fault]:
    """Services whose worker is gone, and is not replaced during the watch."""

    def loss(key: str, tree: Tree) -> Fault | None:
        # A container's sockets are in a network of its own, where they are not seen.
        ports = None if seen.listening is None or seen.services[key].container else seen.ports(key)
        fact = losses.loss(seen.services[key], tree, ports, histories[key].worker)
        return Fault(key, f"lost {fact.evidence[0]}", fact) if fact else None

    running = (key for key in seen.trees if seen.services[key].state == "running" and not is_hidden(seen, key))
    faults = {key: fault for key in running if (fault := loss(key, seen.trees[key]))}
    # Nothing is left in an empty unit that could start another process.
    watched = {key: seen.trees[key] for key, one in faults.items() if one.mark not in histories[key].stuck}
    watched = {key: tree for key, tree in watched.items() if tree}
    with suppress(HostError):  # The first reading then stands.
        for turn in turns(processes, watched):
            trees = trees_of(seen.scopes, processes.table(seen.scopes, turn).processes)
            trees = with_commands(processes, seen.services, {key: trees[key] for key in watched}, watched)
            for key, tree in trees.items():
                later = loss(key, tree)
                launching = turn == LAST_TURN and losses.still_launching(watched[key], tree)
                if later is None or later.mark != faults[key].mark or launching:
                    del watched[key], faults[key]
                else:
                    watched[key], faults[key] = tree, later
    yield from faults.values()


def is_hidden(seen: Sighting, key: str) -> bool:
    """Whether it may have processes that this user is not shown."""
    scope = seen.scopes[key]
    absent = scope.root not in seen.table.processes if scope.root else bool(scope.group) and not seen.trees[key]
    return seen.table.partial and absent
