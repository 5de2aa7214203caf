"""Reads what the machine's package managers have lately installed, upgraded or removed."""

from contextlib import suppress
from functools import partial

from ....domain.timeline.packages import PackageChange, package_changes, scrub
from ....domain.timeline.prior_changes import HORIZON
from ....ports import Clock, Host, HostError

_LOGS = ("/var/log/dpkg.log.1", "/var/log/dpkg.log", "/var/log/dnf.rpm.log", "/var/log/pacman.log")
_APK_DATABASE = "/lib/apk/db/installed"
"""apk 2 keeps no log, so only the time of its latest change is known."""
_LIMIT = 2 << 20
"""dpkg logs about 600 bytes for each package, so this holds the upgrade of a whole desktop."""


def read_package_changes(host: Host, clock: Clock) -> list[PackageChange]:
    """Those of the last week."""
    since = clock.now() - HORIZON
    changes = []
    for path in _LOGS:
        with suppress(HostError):
            log = host.tail(path, limit=_LIMIT, scrub=partial(scrub, since=since))
            if log.modified >= since:
                changes += package_changes(log.text, modified=log.modified, utc_offset=clock.utc_offset(), since=since)
    with suppress(HostError):
        changes.append(PackageChange(host.stat(_APK_DATABASE).modified, ""))
    return changes
