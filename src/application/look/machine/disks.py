"""Finds the full and nearly full disks that services write to."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache

from ....domain.commands import argument
from ....domain.gaps import Gap
from ....domain.health import disks
from ....domain.health.disks import Mount
from ....domain.health.processes.trees import Tree
from ....domain.redaction import one_line
from ....domain.services.service import Service
from ....ports import Host, HostError
from ....ports.host import Space
from .mounts import Mounts

_JOURNALS = ("/var/log/journal", "/run/log/journal")


def nearly_full_disks(
    host: Host, services: Sequence[Service], trees: Mapping[str, Tree]
) -> tuple[list[str], list[Gap]]:
    """A warning for each such disk, and the disks that did not answer. Open files are read only if one is low."""
    writing = [one for one in services if _writes(one)]
    if not writing:
        return [], []
    mounts = Mounts(host)
    writers: dict[Mount, list[str]] = {}
    for name, path in _known_paths(host, writing):
        if (mount := disks.mount_of(path, mounts.by_point)) is not None:
            writers.setdefault(mount, []).append(name)
    spaces = mounts.spaces(writers)
    low = {one: found for one, space in spaces.items() if (found := _shortage(mounts, one, space))}
    if low:
        names = {
            process.pid: service.name
            for service in writing
            for one in service.instances or (service,)
            for process in trees.get(one.key, ())
        }
        for pid, opened in mounts.written_by(names).items():
            for mount in sorted(opened):
                writers.setdefault(mount, []).append(names.get(pid, ""))
    mounts.record_only(writers)
    warnings = []
    for disk, (free, total, inodes) in low.items():
        there = {name for one, own in writers.items() if one.device == disk.device and one.writable for name in own}
        if there := there - {""}:
            warnings.append(disks.warning(disk.point, sorted(there), free=free, total=total, inodes=inodes))
    silent = [one for one, space in spaces.items() if isinstance(space, HostError) and space.kind == "timeout"]
    return warnings, [_silent(one) for one in silent if one in writers]


def unwritable_logs(host: Host, services: Iterable[Service]) -> dict[str, str]:
    """By key, a doubt for each running service whose log is on a full disk, and so says nothing of the present."""

    @cache
    def is_full(folder: str) -> bool:
        with suppress(HostError):
            return not host.space(folder).free_bytes
        return False

    return {
        service.key: one_line(f"The disk of its log is full, so the log may be stale. See `df -h {argument(folder)}`.")
        for service in services
        if service.processes
        for folder in map(posixpath.dirname, service.log_paths)
        if folder.startswith("/") and folder != "/dev" and is_full(folder)
    }


def _writes(service: Service) -> bool:
    placed = service.processes or service.log_paths or service.program.directory
    return bool(service.schedule or (placed and (service.active or service.problem)))


def _known_paths(host: Host, services: Sequence[Service]) -> list[tuple[str, str]]:
    """Who writes where, as far as the supervisors say."""
    paths = [
        (one.name, path)
        for one in services
        for path in (*one.log_paths, one.program.directory or "")
        if path.startswith("/")
    ]
    for folder in _JOURNALS if any(one.scope for one in services) else ():
        with suppress(HostError):
            host.stat(folder)
            return [*paths, ("the journal", folder)]
    return paths


def _shortage(mounts: Mounts, mount: Mount, space: Space | HostError) -> tuple[int, int, bool] | None:
    """What is free, out of how much, and whether that counts inodes, if the disk is nearly full."""
    if isinstance(space, HostError):
        return None
    if disks.is_low(space.free_bytes, space.total_bytes):
        return space.free_bytes, space.total_bytes, False
    if space.free_inodes is None or space.free_inodes >= disks.LOW_INODES:
        return None
    total = mounts.total_inodes(mount)
    return (space.free_inodes, total, True) if disks.is_low(space.free_inodes, total) else None


def _silent(mount: Mount) -> Gap:
    return Gap(
        what=one_line(f"the disk at {mount.point}"),
        why=one_line(f"Services write to {mount.point}, and it did not answer in time."),
        next_step="Find its server with `findmnt -o TARGET,SOURCE`, and see whether that is up.",
    )
