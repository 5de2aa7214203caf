"""Dates the files in which a fix may lie, beyond a service's own: those that its command or its diagnosis names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from posixpath import isabs, join

from ....domain.diagnosis.findings import Diagnosis, why_it_went_down
from ....domain.timeline.prior_changes import Trace
from ....ports import Host, HostError
from ....ports.host import FilesReadsByName
from ....ports.prior_changes import dates_of
from ....ports.supervisor import Sources

_WRITTEN_AT_WORK = r"^/(?:dev|proc|sys|var/log)/|\.(?:log|out|err|pid|lock|db|sqlite3?|rdb|csv|jsonl)$"
_SETTINGS_OR_CODE = r"\.(?:conf|cnf|cfg|ini|toml|ya?ml|xml|properties|sh|py|[cm]?[jt]s|rb|php|pl|jar|env)$"
_MOST_FILES = 500


def named_files(host: Host, diagnosis: Diagnosis, sources: Sources, now: float) -> list[Trace]:
    """No path is shown, since it may be an argument. For that reason a recording holds none.

    What was written during the present run may be its own work, and counts only if it is named like settings or code.
    """
    uptime = diagnosis.service.uptime_seconds if diagnosis.service else None
    began = inf if uptime is None else now - uptime - 1
    if isinstance(host, FilesReadsByName):
        return []
    subjects = {path: what for what, path in _paths(host, diagnosis, sources) if not re.search(_WRITTEN_AT_WORK, path)}
    with suppress(HostError):
        found = dates_of(host, {path: path for path in list(subjects)[:_MOST_FILES]}).found
        return [
            Trace("environment", subjects[path], "written", one.modified, one.touched)
            for path, one in found.items()
            if one.modified is not None
            and ((one.touched or one.modified) < began or re.search(_SETTINGS_OR_CODE, path))
        ]
    return []


def _paths(host: Host, diagnosis: Diagnosis, sources: Sources) -> Iterator[tuple[str, str]]:
    service, finding = diagnosis.service, why_it_went_down(diagnosis)
    is_here = service is not None and service.container is None
    directory = (service.program.directory or "") if service and is_here else ""
    for word in re.findall(r"[\w./@+-]+", " ".join(sources.command)):
        if isabs(path := join(directory, word)):
            yield "a file that its command names", path
    if is_here and finding and finding.subject_kind == "path" and isabs(path := join(directory, finding.subject or "")):
        yield "the file that its diagnosis names", path
    for mount in sources.mounts:
        yield "a file that is mounted into it", mount
        with suppress(HostError):
            inside = (name for name in host.listdir(mount) if re.search(_SETTINGS_OR_CODE, name))
            yield from (("a file that is mounted into it", join(mount, name)) for name in inside)
