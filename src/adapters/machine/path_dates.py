"""Dates paths on this machine without opening them."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress

from attrs import evolve

from ...domain.redaction import redact
from ...ports.prior_changes import Dates, PathDates


def read_dates(paths: Mapping[str, str]) -> Dates:
    found = {}
    for label, path in paths.items():
        with suppress(OSError, ValueError):
            found[label] = _dates(path)
    return Dates(found)


def scrubbed(dates: Dates) -> Dates:
    safe = {label: evolve(one, path=redact(one.path), target=redact(one.target)) for label, one in dates.found.items()}
    return Dates(safe)


def _dates(path: str) -> PathDates:
    info, linked = os.lstat(path), None
    if stat.S_ISLNK(info.st_mode):
        linked = info.st_mtime
        with suppress(OSError):  # A link to nothing was switched all the same.
            info = os.stat(path)
    modified, touched = (info.st_mtime, info.st_ctime) if stat.S_ISREG(info.st_mode) else (None, None)
    return PathDates(path=path, target=os.path.realpath(path), modified=modified, touched=touched, linked=linked)
