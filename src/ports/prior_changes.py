"""What is needed to tell what changed before a failure: when files changed, and how a service's runs went."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from stat import S_ISREG
from typing import NamedTuple, Protocol, runtime_checkable

from attrs import frozen

from ..domain.services.service import Service
from ..domain.timeline.onset import PastRun
from .host import Host, HostError


@frozen(kw_only=True)
class PathDates:
    """When what is at `path` last changed, in epoch seconds. `target` is the path with every link followed.

    `modified` and `touched`, the change of its inode, are set for a regular file, and `linked` for a symbolic link.
    """

    path: str
    target: str
    modified: float | None = None
    touched: float | None = None
    linked: float | None = None


@frozen
class Dates:
    """The dates of the paths that exist and may be looked at, under the labels by which they were asked for."""

    found: dict[str, PathDates]


@runtime_checkable
class DatesPaths(Protocol):
    """Optional for a Host. Without it, switched links and files that kept an old date go unnoticed."""

    def dates(self, paths: Mapping[str, str]) -> Dates:
        """Look at many paths, given by label, in one read. No file is opened."""


def dates_of(host: Host, paths: Mapping[str, str]) -> Dates:
    """As `DatesPaths.dates`, on any Host."""
    if isinstance(host, DatesPaths):
        return host.dates(paths)
    found = {}
    for label, path in paths.items():
        with suppress(HostError):
            info = host.stat(path)
            found[label] = PathDates(path=path, target=path, modified=info.modified if S_ISREG(info.mode) else None)
    return Dates(found)


def real_path(host: Host, path: str) -> str:
    """The path with every link followed, or as it is if it cannot be looked at."""
    with suppress(HostError, KeyError):
        return dates_of(host, {"path": path}).found["path"].target
    return path


class Sources(NamedTuple):
    """What a service is made from, beyond its `Program`. The files need not exist, and `command` is never shown.

    For a container, `directory` and `mounts` are where this machine has its folder and what else is mounted into it.
    `started` is when its latest run began to read all this, where that is dated more exactly than its exit.
    """

    command: Sequence[str] = ()
    definition_files: Sequence[str] = ()
    environment_files: Sequence[str] = ()
    directory: str | None = None
    mounts: Sequence[str] = ()
    started: float | None = None


@runtime_checkable
class RecallsThePast(Protocol):
    """Optional for a Supervisor. Without it, only `Service.program` and the present lifetime's restarts are known."""

    def sources(self, service: Service) -> Sources:
        """Reads nothing."""

    def past_runs(self, service: Service) -> Sequence[PastRun]:
        """Its latest runs that are over, oldest first, across deliberate restarts. Empty if they cannot be read."""
