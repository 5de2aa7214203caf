"""Reads the mounts, their free space, and which of them processes have open for writing."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial

from ....background import Background
from ....domain.health.disks import Mount, mount_of, parse_mounts, print_mounts
from ....ports import Host, HostError
from ....ports.host import Space, reading

_LIMIT = 4 << 20
_TIMEOUT = 3.0
_MOST_DISKS = 64
"""A machine full of containers has thousands of mounts. Those that a service is known to use come first."""


class Mounts:
    """This machine's mounts, for the reads filed under `name`. Where they cannot be listed there is only `/`."""

    def __init__(self, host: Host, *name: str) -> None:
        self._host, self._name = host, name
        self.by_point = self._read(None) or {"/": Mount("/")}

    def _read(self, keep: Collection[str] | None) -> dict[str, Mount]:
        def scrub(text: str) -> str:
            return print_mounts(one for one in parse_mounts(text).values() if keep is None or one.point in keep)

        with suppress(HostError):
            host = reading(self._host, "mounts", *self._name)
            path = f"/proc/{self._host.caller().pid}/mountinfo"
            return parse_mounts(host.tail(path, limit=_LIMIT, scrub=scrub).text)
        return {}

    def record_only(self, mounts: Iterable[Mount]) -> None:
        """Leave every other mount out of a recording, which applies the scrub of each read of the same name."""
        self._read({one.point for one in mounts})

    def spaces(self, first: Iterable[Mount]) -> dict[Mount, Space | HostError]:
        """The space on each file system that can fill, once: those in `first`, then the other local ones."""
        disks: dict[str, Mount] = {}
        for mount in (*first, *(one for one in self.by_point.values() if one.local)):
            if mount.writable and len(disks) < _MOST_DISKS:
                disks.setdefault(mount.device, mount)
        # A dead network mount takes its whole timeout, so none waits for another.
        remote = {one: Background(partial(self._space, one)) for one in disks.values() if not one.local}
        return {one: remote[one].result() if one in remote else self._space(one) for one in disks.values()}

    def _space(self, mount: Mount) -> Space | HostError:
        try:
            return reading(self._host, "space", mount.device).space(mount.point)
        except HostError as error:
            return error

    def total_inodes(self, mount: Mount) -> int:
        """0 if that is not known."""
        with suppress(HostError, ValueError):
            argv = ("stat", "-f", "-c", "%c", mount.point)
            return int(reading(self._host, "inodes", mount.device).run(argv, timeout=_TIMEOUT, limit=64).stdout)
        return 0

    def written_by(self, pids: Collection[int]) -> Mapping[int, set[Mount]]:
        """The mounts on which each process has a file open for writing, as far as this user may see."""

        def parse(text: str) -> dict[int, set[Mount]]:
            found: dict[int, set[Mount]] = {}
            for folder, _, path in (entry.partition("/fd ") for entry in text.split("\0")):
                pid, mount = folder.removeprefix("/proc/"), mount_of(path, self.by_point)
                if pid.isdecimal() and mount is not None and not path.startswith(("/memfd:", "/SYSV")):
                    found.setdefault(int(pid), set()).add(mount)
            return found

        def scrub(text: str) -> str:
            return "\0".join(f"/proc/{pid}/fd {one.point}" for pid, own in parse(text).items() for one in sorted(own))

        # The mode of a descriptor's link says how the file was opened.
        tests = ("-maxdepth", "1", "-lname", "/*", "-perm", "-200", "-printf", r"%h %l\0")
        with suppress(HostError):
            if pids:
                host = reading(self._host, "open files", *self._name)
                argv = ("find", *(f"/proc/{pid}/fd" for pid in pids), *tests)
                return parse(host.run(argv, timeout=_TIMEOUT, limit=_LIMIT, scrub=scrub).stdout)
        return {}
