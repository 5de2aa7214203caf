"""Finds what a process runs under: whose port it is, or what a repair must not take down."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from zlib import crc32

from attrs import evolve

from ...domain.errors import NurseError
from ...domain.health.processes.commands import AS_ANOTHER_USER, role_of, summary
from ...domain.repair.values import Lineage
from ...domain.services.identity import Scope, ServiceId
from ...ports import Host, HostError
from ...ports.host import reading, real_path
from .presence import is_linux

_MAX_DEPTH = 128
_MOST_PROCESSES = 1000
_AROUND_A_CONTAINER = ("containerd-shim", "conmon")
_CONTAINER_IDS = {
    "cgroup": r"[/-]([\da-f]{64})\b",
    "mountinfo": r"/([\da-f]{64})/(?:userdata/)?[\w.]+ /etc/(?:hostname|hosts|resolv\.conf) ",
}


def own_lineage(host: Host) -> Lineage:
    pid = host.caller().pid
    lineage = lineage_of(host, pid)
    if pid > 1 and len(lineage.pids) == 1:
        raise NurseError(
            "It is not known what this process runs under, so it cannot be protected.", "Mount /proc, or install `ps`."
        )
    return evolve(lineage, containers=_containers_around(host, pid), machine=_machine(host, pid))


def _machine(host: Host, pid: int) -> str | None:
    """This boot, and the namespace that PIDs are counted in."""
    with suppress(HostError):
        boot = host.tail("/proc/sys/kernel/random/boot_id", limit=64).text
        return f"{crc32((boot + posixpath.basename(real_path(host, f'/proc/{pid}/ns/pid'))).encode()):08x}"
    return None


def _containers_around(host: Host, pid: int) -> frozenset[str]:
    """A private cgroup namespace hides the id, but the engine mounts /etc/hostname from a folder named after it."""
    ids: set[str] = set()
    for name, pattern in _CONTAINER_IDS.items():
        with suppress(HostError):
            ids.update(re.findall(pattern, host.tail(f"/proc/{pid}/{name}", limit=1 << 20, scrub=lambda _: "").text))
    return frozenset(ids)


def command_lines(host: Host, pids: Iterable[int], *, wrapped_only: bool = False) -> dict[int, list[str]]:
    """The words of these processes and of those under them, outside containers. They are secret, and never recorded.

    With `wrapped_only`, it goes on only through shells and the like, which wait for what they have started.
    """
    found, waiting = dict[int, list[str]](), sorted(pids)
    for pid in waiting:  # It grows along the way.
        if pid in found or len(found) >= _MOST_PROCESSES or not (words := _words_of(host, pid)):
            continue
        found[pid], program = words, posixpath.basename(words[0])
        is_wrapper = re.fullmatch(AS_ANOTHER_USER, program) or role_of(summary(" ".join(words))) == "wrapper"
        if (is_wrapper or not wrapped_only) and not program.startswith(_AROUND_A_CONTAINER):
            waiting += _children(host, pid)
    return found


def _words_of(host: Host, pid: int) -> list[str]:
    asked = reading(host, "command line", str(pid))
    with suppress(HostError):
        text = asked.tail(f"/proc/{pid}/cmdline", limit=1 << 16, scrub=lambda _: "").text
        return text.removesuffix("\0").split("\0") if text else []
    with suppress(HostError):
        if not is_linux(host):
            argv = ["ps", "-ww", "-o", "args=", "-p", str(pid)]
            return asked.run(argv, timeout=3, limit=1 << 16, scrub=lambda _: "").stdout.split()
    return []


def _children(host: Host, pid: int) -> list[int]:
    """Those of its main thread, which is where a shell and Node start theirs."""
    asked = reading(host, "children", str(pid))
    with suppress(HostError, ValueError):
        return list(map(int, asked.tail(f"/proc/{pid}/task/{pid}/children", limit=1 << 16).text.split()))
    with suppress(HostError, ValueError):
        return list(map(int, asked.run(["pgrep", "-P", str(pid)], timeout=3, limit=1 << 16).stdout.split()))
    return []


def environment_of(host: Host, pid: int) -> dict[str, str] | None:
    """A process's variables, or None if they cannot be read. A recording keeps none."""
    try:
        asked = reading(host, "environment", str(pid))
        text = asked.tail(f"/proc/{pid}/environ", limit=4 << 20, scrub=lambda _: "").text
    except HostError:
        return None
    return {name: value for name, _, value in (one.partition("=") for one in text.split("\0")) if name}


def home_of(host: Host, user: str) -> str | None:
    """The home folder of a user, given by name or by number."""
    if user in ((caller := host.caller()).user, str(caller.uid)):
        return caller.home
    with suppress(HostError, IndexError):
        entry = host.run(["getent", "passwd", "--", user], timeout=3, limit=4096, scrub=lambda _: "")
        return entry.stdout.split(":")[5]
    return None


def lineage_of(host: Host, pid: int) -> Lineage:
    pids = [pid]
    # The chain may stop early at another user's process, hidden by `hidepid`; the cgroup still names the unit.
    while pids[-1] > 1 and len(pids) < _MAX_DEPTH and (parent := _parent(host, pids[-1])) is not None:
        pids.append(parent)
    return Lineage(pids=frozenset(pids), units=tuple(_units_around(host, pid)))


def _units_around(host: Host, pid: int) -> list[str]:
    """The keys of the systemd services whose cgroup holds `pid`, innermost last."""
    keys: dict[str, None] = {}
    with suppress(HostError):
        for line in host.tail(f"/proc/{pid}/cgroup", limit=16384).text.split("\n"):
            scope: Scope = "system"
            for name in re.findall(r"/_?([^/]+\.service)(?=/|$)", line):
                keys[ServiceId(supervisor="systemd", name=name, scope=scope).key] = None
                scope = "user" if name.startswith("user@") else scope
    return list(keys)


def _parent(host: Host, pid: int) -> int | None:
    with suppress(HostError, ValueError, IndexError):
        return int(host.tail(f"/proc/{pid}/stat", limit=4096).text.rpartition(")")[2].split()[1])
    with suppress(HostError, ValueError):
        argv = ["ps", "-o", "ppid=", "-p", str(pid)]
        return int(reading(host, "parent", str(pid)).run(argv, timeout=3, limit=64).stdout)
    return None
