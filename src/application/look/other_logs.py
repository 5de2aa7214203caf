"""Looks for where a service really logs, when the log that its supervisor keeps holds no cause. No file is read."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from attrs import evolve

from ...domain.diagnosis.findings import Diagnosis
from ...domain.redaction import one_line
from ...domain.services.service import Service
from ...ports import Host, HostError

_SHOWN = 3
_TRIED = 20
_RECENT = 3600
"""Seconds before the exit. A file that was last written earlier does not hold its reason."""
_A_LOG = r"(?i)(?:\.(?:log|err|out)|[._-]log(?:\.txt)?)$"


def with_other_logs(diagnosis: Diagnosis, host: Host, now: float) -> Diagnosis:
    """The diagnosis with the logs that were written as it ended: in its folder, or under /var/log by its name."""
    service = diagnosis.service
    if service is None or not diagnosis.no_cause_in_log or not service.problem or service.container:
        return diagnosis
    ended = (service.last_exit and service.last_exit.at) or now
    written = {}
    for path in _candidates(service, host):
        with suppress(HostError):
            written[path] = host.stat(path).modified
    read = {*service.log_paths, *service.extra_logs}
    recent = [path for path, at in written.items() if at >= ended - _RECENT and path not in read]
    found = map(one_line, sorted(recent, key=lambda path: -written[path]))
    return evolve(diagnosis, other_logs=tuple(dict.fromkeys((*diagnosis.other_logs, *found)))[:_SHOWN])


def _candidates(service: Service, host: Host) -> Iterator[str]:
    program = posixpath.basename(service.program.path or "")
    names = {re.split(r"[@.]", name)[0] for name in (service.name, program)} - {""}
    names |= {name.removesuffix("-server") for name in names}
    own = [] if service.program.directory in (None, "/") else [service.program.directory or ""]
    folders = [*own, *(f"{folder}/{name}" for folder in own for name in ("logs", "log", "storage/logs"))]
    yield from (f"/var/log/{name}.log" for name in sorted(names))
    for folder in (*folders, *(f"/var/log/{name}" for name in sorted(names))):
        with suppress(HostError):
            files = sorted(name for name in host.listdir(folder) if re.search(_A_LOG, name))
            yield from (posixpath.join(folder, name) for name in files[-_TRIED:])
