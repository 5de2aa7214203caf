"""When files changed, which is needed to tell what changed before a failure."""

from collections.abc import Mapping
from contextlib import suppress
from stat import S_ISREG
from typing import Protocol, runtime_checkable

from attrs import frozen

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
