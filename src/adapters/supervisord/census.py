"""Lists a daemon's processes, each with its settings and its runs."""

from collections import Counter
from contextlib import suppress

from ...ports import Clock, Host, HostError, Listing
from ...ports.host import reading
from .daemon import Daemon, find_daemon
from .main_log import read_record
from .presence import Places
from .rows import Surroundings, build_row


def listing(host: Host, clock: Clock, places: Places) -> Listing:
    """Raises NurseError if the daemon does not list its processes, and AbsentError if it is not running."""
    daemon, others = find_daemon(host, places)
    processes = daemon.processes()
    pid = daemon.pid()
    around = Surroundings(
        daemon=daemon,
        daemon_pid=pid if pid is not None and _is_ours(daemon, pid) else None,
        record=read_record(daemon, processes, clock.utc_offset()),
        now=clock.now(),
        shared_names=frozenset(name for name, count in Counter(one.name for one in processes).items() if count > 1),
    )
    return Listing(tuple(build_row(process, around) for process in processes), unseen=tuple(others))


def _is_ours(daemon: Daemon, pid: int) -> bool:
    """Whether the daemon's PIDs are this machine's. They are not if its socket was mounted from a container."""

    def mark(command: str) -> str:
        return "supervisor" if "supervisor" in command else ""

    with suppress(HostError):
        asked = reading(daemon.host, "supervisord", "command line", str(pid))
        return bool(mark(asked.tail(f"/proc/{pid}/cmdline", limit=4096, scrub=mark).text))
    return True  # There is no /proc, or it hides other users' processes. The look at processes says so.
