"""Free space and inodes."""

from collections.abc import Iterable
from contextlib import suppress

from ....domain.diagnosis.findings import Check
from ....domain.health.disks import mount_of
from ....domain.quantities import size
from ....ports import HostError
from ....ports.host import Space
from ..machine.mounts import Mounts
from .context import CheckContext

_ROOM = 64 << 20
_INODES = 16
_USUAL = ("/tmp", "/var", "/")


def disk_full(context: CheckContext) -> Check | None:
    """Whether the disk that the finding names, or else any that it may have meant, is still full."""
    subject = context.finding.subject
    if context.mentions("quota", "edquot"):
        return Check(status="unchecked", detail="A quota cannot be read from here; `quota -s` shows it.")
    if subject is not None and (not subject.startswith("/dev/") or subject.startswith("/dev/shm")):
        path, _ = context.nearest(context.absolute(subject))
        space = context.host.space(path)
        return Check(status="confirmed" if _full(space) else "cleared", detail=_words(path, space))
    # The log does not say which disk, so room on these does not show that the cause has cleared.
    if (found := _a_full_disk(context)) is not None:
        return Check(status="confirmed", detail=_words(*found))
    return Check(status="observed", detail=f"The log names no disk. {_words('/', context.host.space('/'))}")


def _a_full_disk(context: CheckContext) -> tuple[str, Space] | None:
    """The full disk likeliest to be the service's: by its directory, its open files and logs, and then any."""
    service = context.service
    if (found := _first_full(context, [service.program.directory])) is not None:
        return found
    mounts = Mounts(context.host, service.key)
    pids = [one.pid for one in service.instances or (service,) if one.pid]
    used = [one for opened in mounts.written_by(pids).values() for one in sorted(opened)]
    used += filter(None, (mount_of(path, mounts.by_point) for path in (*service.log_paths, *_USUAL)))
    full = [(one, space) for one, space in mounts.spaces(used).items() if isinstance(space, Space) and _full(space)]
    mounts.record_only([*used, *(one for one, _ in full[:1])])
    return (full[0][0].point, full[0][1]) if full else _first_full(context, _USUAL)


def _first_full(context: CheckContext, paths: Iterable[str | None]) -> tuple[str, Space] | None:
    for path in filter(None, paths):
        with suppress(HostError):
            if _full(space := context.host.space(path)):
                return path, space
    return None


def _full(space: Space) -> bool:
    no_inodes = space.free_inodes is not None and space.free_inodes < _INODES
    return no_inodes or space.free_bytes < min(_ROOM, space.total_bytes // 50)


def _words(path: str, space: Space) -> str:
    inodes = "" if space.free_inodes is None else f" and {space.free_inodes:,} inodes"
    return f"The disk that holds {path} has {size(space.free_bytes)} of {size(space.total_bytes)}{inodes} free."
