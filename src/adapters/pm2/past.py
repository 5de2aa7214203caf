"""The Past port for pm2: its log, and its apps' log files. It needs no running daemon."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import inf
from typing import cast

from ...domain.errors import AbsentError, NurseError
from ...domain.gaps import Gap
from ...domain.logs.lines import LogLine
from ...domain.redaction import environment_mask, one_line, shown_name
from ...domain.timeline.occurrences import LogFile, Occurrence
from ...ports import Clock, Host
from ..logfiles.crashes import read_crash_file
from ..logfiles.dates import read_stamp
from ..logfiles.rotation import Piece, read_back
from ..machine.presence import is_missing
from . import events
from .daemon import Daemon
from .events import Line
from .history import SLACK
from .occurrences import Instance, date_log, occurrences_in
from .processes import Process

_LOG_BYTES = (1 << 20, 16 << 20)
"""About 4,000 restarts. The second is read only if the first does not reach far enough back."""


class Pm2Past:
    """Making one reads pm2.log back to `since`. Raises AbsentError if there is neither a daemon nor a log."""

    def __init__(self, host: Host, clock: Clock, daemon: Daemon, since: float) -> None:
        self._host, self._home = host, daemon.home
        processes: list[Process] = []
        with suppress(NurseError):  # The listing says why.
            processes = daemon.processes()
        self._processes = {Instance(process.name, process.id): process for process in processes}
        path, complaints = daemon.log_path(processes), list[str]()
        if not processes and is_missing(host, path):
            raise AbsentError("pm2 has no log here.", "If yours is elsewhere, set PM2_HOME.")
        for limit in _LOG_BYTES:
            pieces = list(read_back(host, path, limit=limit, scrub=events.scrub, warnings=complaints))
            lines = [line for one in reversed(pieces) for line in events.own_lines(one.lines, rotated=one.rotated)]
            date_log(lines, processes, now=clock.now(), utc_offset=clock.utc_offset())
            dated = [line for line in lines if line.at is not None]
            if not pieces or pieces[-1].complete or (dated and cast(float, dated[0].at) <= since):
                break
        self.occurrences = occurrences_in(dated, processes)
        self.jobs = {shown_name(process.name) for process in processes if process.finishes}
        self.unseen = _faults(one_line(path), pieces, complaints, undated=bool(lines) and lines[-1].at is None)
        self.whole_since = inf if self.unseen and not dated else self._reach(pieces, dated)
        stamp = read_stamp(dated[-1].stamp) if dated else None
        self._utc_offset = stamp[0] - (dated[-1].at or 0) if stamp and not stamp[1] else clock.utc_offset()

    def _reach(self, pieces: Sequence[Piece], dated: Sequence[Line]) -> float:
        """A flush leaves rotated files as they were. The gap shows only if an app's latest start is missing."""
        live = next((line.at for line in dated if not line.rotated), None) or pieces[0].modified
        first = (dated[0].at if dated else None) or live
        latest = {one.service: one.at for one in self.occurrences if one.kind == "started"}
        starts = ((shown_name(one.name), one.started or 0) for one in self._processes.values())
        flushed = any(first < at < live and latest.get(name, 0) < at - 10 * SLACK for name, at in starts)
        return live if flushed else first

    def last_words(self, crashes: Sequence[Occurrence]) -> Mapping[Occurrence, Sequence[LogLine]]:
        return {}

    def files(self, crashes: Sequence[Occurrence]) -> Sequence[LogFile]:
        instances = dict.fromkeys(cast(Instance, crash.handle) for crash in crashes)
        paths = {instance: self._log_paths(instance) for instance in instances}
        sharing: defaultdict[str, list[Occurrence]] = defaultdict(list)
        for stream in ("stderr", "stdout"):
            for crash in crashes:
                if path := paths[cast(Instance, crash.handle)].get(stream):
                    sharing[path].append(crash)
        living = [self._processes[instance] for instance in instances if instance in self._processes]
        mask = environment_mask(
            [pair for process in living for pair in process.environment.items()],
            [secret for process in living for secret in process.secret_arguments],
        )
        read = (read_crash_file(self._host, path, own, mask, self._utc_offset) for path, own in sharing.items())
        return list(filter(None, read))

    def is_masked(self, crash: Occurrence) -> bool:
        return crash.handle in self._processes

    def _log_paths(self, instance: Instance) -> Mapping[str, str]:
        """A deleted app's files are where pm2 puts them by default, or those of the app that took its name."""
        if instance in self._processes:
            return self._processes[instance].logs
        stem = posixpath.join(self._home, "logs", re.sub(r"[^a-zA-Z0-9.-]", "-", instance.name))
        for ending in (f"-{instance.id}.log", ".log"):
            paths = {"stderr": f"{stem}-error{ending}", "stdout": f"{stem}-out{ending}"}
            owners = {one.name for one in self._processes.values() if paths["stderr"] in one.log_targets}
            if owners <= {instance.name} and not is_missing(self._host, paths["stderr"]):
                return paths
        namesakes = [one for one in self._processes.values() if one.name == instance.name]
        return namesakes[0].logs if len(namesakes) == 1 else {}


def _faults(path: str, pieces: Sequence[Piece], complaints: Sequence[str], *, undated: bool) -> list[Gap]:
    if complaints:
        why, step = complaints[0], "Run as the user who owns the daemon."
    elif not pieces:
        why, step = f"{path} does not exist.", "`pm2 update` has the daemon write it again; pm2-runtime writes none."
    elif undated:
        why, step = f"The dates in {path} cannot be read.", "Unset PM2_LOG_DATE_FORMAT, and run `pm2 update`."
    else:
        return []
    return [Gap(what="record of pm2", why=why, next_step=step)]
