"""Reads again and again what looks wrong, until it moves or the watch is over. The watches run side by side."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping
from typing import TypeVar

from ....domain.health.processes.hangs import PAUSES, accepted
from ....domain.health.processes.readings import Listening, Queue
from ....ports.processes import Processes

T = TypeVar("T")
LAST_TURN = len(PAUSES)


def turns(processes: Processes, suspects: Collection[object]) -> Iterator[int]:
    """The number of each further reading, after its pause, for as long as `suspects` is not empty."""
    for turn, seconds in enumerate(PAUSES, 1):
        if not suspects:
            return
        processes.pause(seconds)
        yield turn


def unmoved(
    processes: Processes, suspects: Collection[T], mark: Callable[[T, int], str | None], known: Container[str]
) -> dict[T, str]:
    """The suspects whose `mark` is the same at every turn, with that mark. None says that a suspect is well.

    A mark that is `known` was the same at an earlier look, which is as good as a watch.
    """
    marks = {suspect: first for suspect in suspects if (first := mark(suspect, 0)) is not None}
    watched = {suspect for suspect, first in marks.items() if first not in known}
    for turn in turns(processes, watched):
        for suspect in [one for one in watched if mark(one, turn) != marks[one]]:
            watched.remove(suspect)
            del marks[suspect]
    return marks


def queue_mark(name: str, queue: Queue) -> str:
    """Stays the same for as long as the same connection is first in line. A bare length proves nothing later."""
    return f"{name} {queue.waiting[0]}" if queue.waiting else ""


def stuck_queues(
    processes: Processes, sockets: Collection[Listening], known: Container[str], concerns: Callable[[str, Queue], bool]
) -> Mapping[str, Queue]:
    """The queues that `concerns` picks and from which nothing is accepted, by name. Raises HostError."""
    names = {one.name for one in sockets}
    first = processes.queues(sockets, 0) if sockets else {}
    queues = {name: one for name, one in first.items() if name in names and one.length and concerns(name, one)}
    watched = {name for name, one in queues.items() if queue_mark(name, one) not in known}
    for turn in turns(processes, watched):
        later = processes.queues([one for one in sockets if one.name in watched], turn)
        for name in list(watched):
            if accepted(queues[name], later.get(name)):
                watched.remove(name)
                del queues[name]
            else:
                queues[name] = later[name]
    return queues
