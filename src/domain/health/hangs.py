"""When a process or a socket's queue counts as stuck.

One reading proves nothing: healthy processes stop, wait on disks and let connections queue all the time. What looks
wrong is watched, and is stuck only if it shows no movement at all from the first reading to the last.
"""

from collections.abc import Sequence

from ..quantities import duration
from ..services.facts import Fact
from .processes import AcceptQueue, Activity, Listening, Process

PAUSES = (0.05, 0.15, 0.3, 0.5, 1.0, 1.0)
"""Seconds between readings. The first are short, because nearly all that is healthy has moved by then."""
WATCH_SECONDS = sum(PAUSES)

_STARTING_SECONDS = 60
"""How long a program may take to load. systemd allows 90 s, and the slow frameworks take about half of that."""
_HANDED_OVER_SECONDS = 10
"""The same, where the only sign of loading is that its manager opened the socket before it began."""
_LOADED_BYTES = 256 << 10
"""A program that is loading its modules reads many times this in a watch. One that spins or waits reads nothing."""
_DISK_WAITS = ("io_schedule", "folio_wait", "wait_on_page", "jbd2", "xlog", "wb_wait", "rq_qos", "blk_", "submit_bio")


def stalled(activity: Activity) -> bool:
    """Whether it is stopped, though not by a debugger, or in uninterruptible sleep."""
    return activity.state == "D" or (activity.state == "T" and not activity.traced)


def waits_on_a_disk(kernel_function: str) -> bool:
    """Whether this is where a process waits for a disk. A loaded one can take longer than a watch to answer."""
    return any(word in kernel_function for word in _DISK_WAITS)


def stall_fact(process: Process, kernel_function: str) -> Fact:
    words = {"pid": str(process.pid)}
    if process.state == "T":
        return Fact(name="process.stopped", evidence=(f"{process.label} is stopped (state T)",), words=words)
    where = f" in {kernel_function}" if kernel_function else ""
    evidence = f"{process.label} is in uninterruptible sleep (state D){where}, and did not wake while it was watched"
    return Fact(name="process.blocked", evidence=(evidence,), words=words)


def handover_fact(process: Process) -> Fact:
    evidence = f"{process.label} was handed a connection by its daemon, and did not take it while it was watched"
    return Fact(name="process.not_taking", evidence=(evidence,), words={"pid": str(process.pid)})


def accepted(before: AcceptQueue, after: AcceptQueue | None) -> bool:
    """Whether a connection was accepted between two readings.

    A busy server's queue can keep its length while its members change. A connection that is reset vanishes too, but
    keeps its place: then the length has grown by every newcomer.
    """
    if after is None or after.length < before.length or not after.length:
        return True
    earlier, later = set(before.waiting), set(after.waiting)
    return bool(earlier - later) and after.length < before.length + len(later - earlier)


def worth_watching(socket: Listening, *, serves_tcp: bool) -> bool:
    """Abstract Unix sockets are often locks, which nobody accepts on. So may a TCP server's other sockets be."""
    return socket.queued > 0 and (socket.port is not None or (socket.path.startswith("/") and not serves_tcp))


def still_starting(holders: Sequence[Process], queue: AcceptQueue, *, handed_over: bool, bytes_read: int) -> bool:
    """Whether the processes that hold a socket may not have got as far as accepting.

    A socket is `handed_over` if a manager holds it too. `bytes_read` is what the youngest holder read in the watch.
    """
    age = min((one.age for one in holders), default=float("inf"))
    if age > _STARTING_SECONDS:
        return False
    woken_by_it = queue.oldest_seconds is None or queue.oldest_seconds >= age
    return bytes_read >= _LOADED_BYTES or (handed_over and (woken_by_it or age < _HANDED_OVER_SECONDS))


def queue_words(socket: Listening, queue: AcceptQueue) -> str:
    count = "1 connection waits" if queue.length == 1 else f"{queue.length} connections wait"
    oldest = f", the oldest for {duration(queue.oldest_seconds)}" if queue.oldest_seconds else ""
    return f"{count} on {socket.label}{oldest}, and none is being accepted"


def queue_fact(socket: Listening, queue: AcceptQueue, holder: Process) -> Fact:
    return Fact(name="socket.not_accepting", evidence=(queue_words(socket, queue),), words={"pid": str(holder.pid)})
