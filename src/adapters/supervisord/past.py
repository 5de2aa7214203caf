"""The Past port for supervisord: its main log, and its programs' log files. It needs no running daemon."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import inf

from ...domain.errors import NoTraceError, NurseError
from ...domain.gaps import Gap
from ...domain.logs.lines import LogLine
from ...domain.redaction import one_line, shown_name
from ...domain.services.exits import Exit
from ...domain.timeline.occurrences import ASKED_TO_STOP, ENDED, GAVE_UP, RESTARTED, LogFile, Occurrence
from ...ports import Clock, Host
from ..logfiles.crashes import read_crash_file
from .config import Section
from .daemon import Process, find_daemon
from .history import automatic, sequels
from .main_log import Run, read_record
from .output import mask_of
from .presence import Places
from .rows import Handle, Surroundings

_FURTHER_BYTES = 16 << 20


class SupervisordPast:
    """Making one reads the main log back to `since`. Raises NurseError if the configuration cannot be read."""

    jobs: frozenset[str] = frozenset()

    def __init__(self, host: Host, clock: Clock, places: Places, since: float) -> None:
        daemon, _ = find_daemon(host, places)
        processes: list[Process] = []
        try:
            processes = daemon.processes()
        except NoTraceError:
            raise
        except NurseError:
            pass  # The listing says why.
        record = read_record(daemon, processes, clock.utc_offset())
        if since < record.begins < inf:
            record = read_record(daemon, processes, clock.utc_offset(), _FURTHER_BYTES)
        pid = daemon.pid() if processes else None
        around = Surroundings(daemon=daemon, daemon_pid=pid, record=record, now=clock.now(), shared_names=frozenset())
        namesakes: defaultdict[str, list[Process]] = defaultdict(list)
        for process in processes:
            namesakes[process.name].append(process)
        self._host, self._utc_offset, self._handles = host, record.utc_offset, dict[str, Handle]()
        faults, found = [record.fault] if record.fault else [], list[Occurrence]()
        for name, runs in record.runs.items():
            if namesakes[name][1:]:
                faults.append(f"Several groups have a program called {name}, which its main log does not tell apart.")
                continue
            own = next(iter(namesakes[name]), None)
            section = daemon.config.section_of(own.group if own else name, name)
            if own is not None:
                self._handles[name] = Handle(around=around, process=own, section=section, runs=runs)
            found += _told(name, shown_name(own.full_name if own else name), runs, section)
        self.occurrences = sorted(found, key=lambda one: one.at)
        self.whole_since = record.begins
        step = "Have supervisord log to a file at the level `info`, and give each program a name of its own."
        self.unseen = [Gap(what="record of supervisord", why=one_line(why), next_step=step) for why in faults[:1]]

    def last_words(self, crashes: Sequence[Occurrence]) -> Mapping[Occurrence, Sequence[LogLine]]:
        return {}

    def files(self, crashes: Sequence[Occurrence]) -> Sequence[LogFile]:
        if crashes and (handle := self._handles.get(str(crashes[0].handle))):
            with suppress(NurseError):
                mask, paths = mask_of(handle), reversed([*handle.logs.values()])
                return list(
                    filter(None, (read_crash_file(self._host, x, crashes, mask, self._utc_offset) for x in paths))
                )
        return ()

    def is_masked(self, crash: Occurrence) -> bool:
        return crash.handle in self._handles


def _told(name: str, service: str, runs: Sequence[Run], section: Section) -> Iterator[Occurrence]:
    for run, by_itself, sequel in zip(runs, automatic(runs, section), sequels(runs, section), strict=True):
        if run.began is not None:
            detail = RESTARTED * by_itself
            yield Occurrence(at=run.began, service=service, kind="started", automatic=by_itself, detail=detail)
        if run.exit is not None and (at := run.exit.at) is not None:
            if run.exit.reason == "stopped" or (run.expected and not sequel.due):
                yield Occurrence(
                    at=at, service=service, kind="stopped", detail=ENDED if run.expected else ASKED_TO_STOP
                )
            else:
                ending = Exit(code=run.exit.code, signal=run.exit.signal)
                yield Occurrence(
                    at=at,
                    service=service,
                    kind="crashed",
                    exit=ending,
                    began=run.began,
                    automatic=by_itself,
                    handle=name,
                )
        if run.gave_up is not None:
            yield Occurrence(at=run.gave_up, service=service, kind="gave_up", detail=GAVE_UP)
