"""Reads `pm2.log` into runs. It is the only place where pm2 dates restarts and names signals.

An exit is a crash unless a stop was asked for first: operators, cron and the file watcher all log one. An exit with
code 0 is a crash only if pm2 then brings the app back. A new daemon, as after `pm2 update`, starts the old one's apps
under new ids, so there an app is followed by its name.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from math import inf
from typing import NamedTuple, cast

from attrs import Factory, define

from ...domain.errors import AbsentError, NurseError
from ...domain.gaps import Gap
from ...domain.logs.streams import LogStream
from ...domain.redaction import one_line, redact, shown_name
from ...domain.services.exits import Exit, ExitReason
from ...domain.services.restarts import HOUR
from ...domain.services.runs import Ending, Run
from ...ports import HostError, RunRecord
from ...ports.host import NOT_RECORDED, reading
from ..logfiles.dates import read_stamp, zone_offset
from ..logfiles.rotation import Piece, read_back
from ..machine.presence import is_missing
from .client import Pm2Daemon, Pm2Process

SLACK = 3.0
"""Seconds. A line is dated to the second, and written a moment after what it tells of."""
NEW_DAEMON = "--- New PM2 Daemon started"

_MARK = r"PM2 (?:log|error): "
_MARKED_LINE = rf"(?m)^.{{0,70}}?{_MARK}.{{0,1000}}"
_EVENT = (
    r"App \[(?P<name>.*):(?P<id>\d+)\] (?:starting in -(?P<mode>\w*)|(?P<online>online)$"
    r"|exited with code \[(?P<code>-?\w*)\] via signal \[(?P<signal>\w+)\])"
    r"|Stopping app:(?P<stopped>.*) id:(?P<stop>\d+)$"
    r"|App name:(?P<worker>.*) id:(?P<disconnect>\d+) disconnected"
    r"|\[PM2\]\[WORKER\] Process (?P<memory>\d+) restarted because it exceeds"
    r"|(?P<gave_up>Script .* had too many unstable restarts)"
    r"|(?P<spawn_failed>(?:Trace: )?Error: spawn (?:.* )?E[A-Z0-9]+$)"
    r"|Trace: \[?Error: (?P<errno>E[A-Z]+): [^,]+, open '(?P<unopened>.*)'"
    r"|Change detected on path (?P<changed>.*) for app (?P<watcher>.*) - restarting$"
    rf"|(?P<daemon>{NEW_DAEMON})"
)
_USUAL_BYTES = 1 << 20
"""About 10,000 of pm2's lines, or 4,000 restarts."""
_CROWDED_BYTES, _TIMELINE_BYTES = 12 << 20, 16 << 20
"""What is read when the usual amount does not reach far enough back."""
_MOST_LINES = 30_000
"""Ten thousand restarts. Reading them takes about 0.2 s."""
_QUOTED_RUNS = 3
_LONGEST_BACKOFF = 16.0
"""pm2 waits at most 15 s between restarts, unless it is given a delay. A deleted app's settings are not known."""
_OUT_OF_ORDER = 600.0
"""More than a clock's small corrections, and less than any change of zone."""
_ORPHANED = "A new pm2 daemon started it. The one before ended without stopping it."


@define(eq=False)
class DaemonLine:
    """One of pm2's own lines: its `number` in what was read of its file, and the `stamp` before its `words`."""

    number: int
    stamp: str
    words: str
    rotated: bool = False
    at: float | None = None


@define(eq=False)
class RunLines:
    """The lines that tell of one run, and what they say. The parser fills it in, and it becomes the Run's `handle`."""

    name: str
    id: int
    start: DaemonLine | None = None
    clustered: bool = False
    came_up: bool = False
    follows_a_death: bool = False
    resumed: bool = False
    """Whether a new daemon began it, for an app that an earlier one had."""
    end: list[DaemonLine] = Factory(list)
    code: int | None = None
    signal: str | None = None
    reason: ExitReason | None = None
    gave_up: DaemonLine | None = None
    late_stop: DaemonLine | None = None
    """A stop that was asked for after it had died."""
    changes: list[tuple[str, DaemonLine]] = Factory(list)
    """Each report that a watched file has changed, with its path."""
    unopened: tuple[str, str, DaemonLine] | None = None
    """A log file that pm2 could not open for it, with an error such as ENOENT."""


class DaemonRecord(NamedTuple):
    """What pm2.log holds: the runs of `every` process that there was, and by id those of the ones `listed` now.

    Only the live file is known to have no gap, from `live_since` on: a flush leaves rotated files as they were.
    The clocks may have gone forward just before `doubtful_until`, which would date earlier lines an hour too early.
    """

    every: Sequence[Sequence[Run]]
    listed: Mapping[int, Sequence[Run]]
    live_since: float | None
    doubtful_until: float | None


def lines_behind(run: Run) -> RunLines:
    return cast(RunLines, run.handle)


# Reading the file


def own_lines(texts: Iterable[str], *, rotated: bool = False) -> Iterator[DaemonLine]:
    """pm2's own lines. Cluster workers and their children print to this file too."""
    search = re.compile(_MARK).search
    for number, text in enumerate(texts):
        if mark := search(text, 0, 80):
            yield DaemonLine(number, text[: mark.start()], text[mark.end() : mark.end() + 1000], rotated)


def lines_in(pieces: Sequence[Piece]) -> list[DaemonLine]:
    """pm2's own lines, oldest first, from pieces that are newest first."""
    return [line for piece in reversed(pieces) for line in own_lines(piece.lines, rotated=piece.rotated)]


def of_the_last_daemon(lines: Sequence[DaemonLine]) -> Sequence[DaemonLine]:
    """The lines from the latest daemon's banner on, or all of them if there is none."""
    return lines[max((n for n, line in enumerate(lines) if line.words.startswith(NEW_DAEMON)), default=0) :]


def marked_lines(text: str) -> list[str]:
    """The latest lines that pm2 wrote, found without splitting megabytes of other output."""
    return re.findall(_MARKED_LINE, text)[-_MOST_LINES:]


def scrub_log(text: str) -> str:
    """Only pm2's own lines. A reader drops the first line of a cut file, so if that is not one of them it is blank."""
    blank = "" if re.match(_MARKED_LINE, text) or not text else "\n"
    return blank + "".join(redact(line) + "\n" for line in marked_lines(text))


def log_pieces(
    daemon: Pm2Daemon, processes: Sequence[Pm2Process], warnings: list[str], limit: int = _USUAL_BYTES
) -> Iterator[Piece]:
    """The end of pm2.log, and then of the files rotated out of it."""
    return read_back(daemon.host, daemon.log_path(processes), limit=limit, scrub=scrub_log, warnings=warnings)


def recent_records(daemon: Pm2Daemon, processes: Sequence[Pm2Process], warnings: list[str]) -> Iterator[DaemonRecord]:
    """The record of at least the last hour. If apps' own output may have crowded that out, a longer one follows."""
    now, pieces = daemon.clock.now(), list[Piece]()
    parse = partial(parse_log, processes=processes, now=now, utc_offset=daemon.clock.utc_offset())
    for piece in log_pieces(daemon, processes, warnings):
        if any(one.lines for one in pieces) and piece.modified < now - HOUR:
            break
        pieces.append(piece)
    yield parse(lines_in(pieces), last_written=_last_written(pieces))
    if pieces and not (pieces[-1].rotated or pieces[-1].complete):
        path = daemon.log_path(processes)
        with suppress(HostError):
            tail = reading(daemon.host, "pm2", path, "further back").tail(path, limit=_CROWDED_BYTES, scrub=scrub_log)
            yield parse(list(own_lines(marked_lines(tail.text))))


def _last_written(pieces: Sequence[Piece]) -> float | None:
    """When pm2 wrote its last line, if the live file ends with that."""
    return next((one.modified for one in pieces[:1] if not one.rotated and any(own_lines(one.lines[-1:]))), None)


# The parser


def parse_log(
    lines: Sequence[DaemonLine],
    processes: Sequence[Pm2Process],
    *,
    now: float,
    utc_offset: float,
    last_written: float | None = None,
) -> DaemonRecord:
    """The runs in these lines, which are dated on the way. The last was `last_written` then, if that is known."""
    parser = _LogParser(lines, processes)
    listed = {one.id: found for one in processes if (found := parser.take(one))}
    anchors = [*_starts(processes, listed), *((line, last_written) for line in lines[-1:])]
    doubtful_until = _date(lines, anchors, now, utc_offset)
    namesakes = {(one.name, one.id): one for one in processes}
    owners = {listed[one.id][0]: one for one in processes if one.id in listed}
    runs = {own[0]: _runs(own, owners.get(own[0]) or namesakes.get((own[0].name, own[0].id))) for own in parser.every}
    return DaemonRecord(
        every=list(runs.values()),
        listed={one.id: _own_runs(runs[listed[one.id][0]], one) if one.id in listed else () for one in processes},
        live_since=next((line.at for line in lines if not line.rotated), None),
        doubtful_until=doubtful_until,
    )


class _LogParser:
    """Sorts the lines into runs, and the runs into one list for each process."""

    def __init__(self, lines: Iterable[DaemonLine], processes: Sequence[Pm2Process]) -> None:
        self.every: list[list[RunLines]] = []
        self._processes = processes
        self._by_id: dict[int, list[RunLines]] = {}
        self._of_earlier_daemons: dict[str, list[list[RunLines]]] = {}
        self._latest: RunLines | None = None
        """The run that was last named. Some lines do not say which they are about."""
        match = re.compile(_EVENT).match
        for line in lines:
            if found := match(line.words):
                self._read(line, found)

    def take(self, process: Pm2Process) -> list[RunLines] | None:
        """A listed process's runs. One that this daemon never started has those from an earlier daemon."""
        return self._by_id.get(process.id) or self._inherit(process.name)

    def _read(self, line: DaemonLine, found: re.Match[str]) -> None:
        if found["mode"] is not None:
            self._start(RunLines(found["name"], int(found["id"]), line, clustered=found["mode"] == "cluster"))
        elif found["online"]:
            self._latest = self._present(int(found["id"]), found["name"])
            self._latest.came_up = True
        elif found["disconnect"]:
            self._present(int(found["disconnect"]), found["worker"]).clustered = True
        elif found["daemon"]:
            self._new_daemon()
        elif found["watcher"]:
            for runs in self._by_id.values():
                if runs[-1].name == found["watcher"]:
                    runs[-1].changes.append((found["changed"], line))
        elif found["unopened"]:
            for process in self._processes:
                if found["unopened"] in process.log_targets and (own := self._by_id.get(process.id)):
                    own[-1].unopened = found["unopened"], found["errno"], line
        else:
            self._read_end(line, found)

    def _read_end(self, line: DaemonLine, found: re.Match[str]) -> None:
        if found["signal"]:
            run = self._latest = self._present(int(found["id"]), found["name"])
            run.end.append(line)
            if run.reason != "memory":
                # pm2 prints SIGINT when there was no signal, and code 0 when there was.
                run.signal = None if found["signal"] == "SIGINT" else found["signal"]
                run.code = int(found["code"]) if not run.signal and found["code"].lstrip("-").isdecimal() else None
        elif found["stop"]:
            run = self._present(int(found["stop"]), found["stopped"])
            if not run.end:
                run.end, run.reason = [line], "stopped"
            elif run.reason not in ("stopped", "memory"):  # The memory limit stops an app as an operator would.
                run.late_stop = line
        elif found["memory"]:
            number = int(found["memory"])
            run = self._present(number, next((one.name for one in self._processes if one.id == number), ""))
            run.end.append(line)
            run.reason = "memory"
        elif self._latest and found["gave_up"]:
            self._latest.end.append(line)
            self._latest.gave_up = line
        elif self._latest and self._latest.start and not self._latest.end:
            self._latest.end, self._latest.reason = [line], "exec"

    def _start(self, run: RunLines) -> None:
        self._latest, runs = run, self._by_id.get(run.id)
        # An id is used again once every app has been deleted.
        if runs and runs[-1].name in (run.name, ""):
            last = runs[-1]
            run.follows_a_death = bool(last.end) and not (last.reason == "stopped" or last.late_stop or last.gave_up)
        elif runs := self._inherit(run.name):
            run.resumed = True
        else:
            self.every.append(runs := [])
        runs.append(run)
        self._by_id[run.id] = runs

    def _present(self, number: int, name: str) -> RunLines:
        """The latest run under that id, whose start may be off the record."""
        if number not in self._by_id:
            self._by_id[number] = [RunLines(name, number)]
            self.every.append(self._by_id[number])
        return self._by_id[number][-1]

    def _inherit(self, name: str) -> list[RunLines] | None:
        waiting = self._of_earlier_daemons.get(name)
        return waiting.pop(0) if waiting else None

    def _new_daemon(self) -> None:
        by_name: dict[str, list[list[RunLines]]] = {}
        for _, runs in sorted(self._by_id.items()):
            by_name.setdefault(runs[-1].name, []).append(runs)
        self._of_earlier_daemons |= by_name
        self._by_id, self._latest = {}, None


def _runs(told: Sequence[RunLines], process: Pm2Process | None) -> list[Run]:
    """One process's runs. `process` has its settings, unless it has been deleted."""
    runs: list[Run] = []
    automatic = False
    for number, run in enumerate(told):
        following = told[number + 1] if number + 1 < len(told) else None
        restarted = bool(following and following.follows_a_death and _brings_back(run, process, following.start))
        # Masking evidence is slow, and only the latest exits are ever quoted.
        how = _exit(run, process, quoted=len(told) - number <= _QUOTED_RUNS) if run.end else None
        ending: Ending | None = None
        if how is not None:
            died = restarted or run.gave_up or how.failed or (process and process.autorestart and not how.reason)
            ending = "stopped" if run.reason == "stopped" else "crashed" if died else "finished"
        was_waiting = run.late_stop and not run.gave_up and _brings_back(run, process, run.late_stop)
        runs.append(
            Run(
                began=_at(run.start),
                ended=how.at if how else None,
                ending=ending,
                exit=how,
                automatic=automatic,
                gave_up_at=_at(run.gave_up),
                stopped_at=_at(run.late_stop) if was_waiting else None,
                remark=_ORPHANED if run.resumed and not runs[-1].ending else "",
                instance=str(run.id),
                handle=run,
            )
        )
        automatic = restarted
    return runs


def _exit(run: RunLines, process: Pm2Process | None, *, quoted: bool) -> Exit:
    expected = process is not None and str(run.code) in process.expected_codes
    return Exit(
        code=run.code,
        signal=run.signal,
        reason=run.reason or ("stopped" if expected else None),
        at=run.end[0].at,
        evidence=[line.words.removesuffix(" via signal [SIGINT]") for line in run.end[:3]] if quoted else (),
    )


def _brings_back(dead: RunLines, process: Pm2Process | None, later: DaemonLine | None) -> bool:
    """Whether pm2 was going to start it again by itself when it wrote the `later` line."""
    if dead.reason == "memory":
        return True
    if process is not None:
        return process.autorestart and str(dead.code) not in process.expected_codes
    return (_at(later) or inf) - (dead.end[0].at or 0) <= (_LONGEST_BACKOFF if dead.code or dead.signal else 1)


def _own_runs(runs: Sequence[Run], process: Pm2Process) -> Sequence[Run]:
    """Those that lead up to the process's present run, without an earlier daemon's app that only had its name."""
    last = runs[-1]
    if (_at(lines_behind(last).late_stop) or last.ended or last.began or inf) < (process.started or 0) - SLACK:
        return ()  # They are an earlier daemon's, or the log has lost its end.
    resumed = max((number for number, run in enumerate(runs) if lines_behind(run).resumed), default=0)
    handed_over = max([(runs[resumed].began or inf) - 1, *(run.ended or 0 for run in runs[:resumed])])
    return runs[resumed:] if (process.created or 0) > handed_over else runs


def _at(line: DaemonLine | None) -> float | None:
    return None if line is None else line.at


# Dates


def _starts(
    processes: Sequence[Pm2Process], listed: Mapping[int, Sequence[RunLines]]
) -> Iterator[tuple[DaemonLine | None, float | None]]:
    """The starts that are both in the log and, as epoch times, in the process list. The latest are the surest."""
    latest_first = sorted((one for one in processes if one.id in listed), key=lambda one: -(one.started or 0))
    yield from ((listed[one.id][-1].start, one.started) for one in latest_first)
    for one in latest_first:
        deliberate = (run.start for run in reversed(listed[one.id]) if not (run.follows_a_death or run.resumed))
        yield next(deliberate, None), one.created


def _date(
    lines: Sequence[DaemonLine], anchors: Iterable[tuple[DaemonLine | None, float | None]], now: float, offset: float
) -> float | None:
    """Set each line's `at`, and return `DaemonRecord.doubtful_until`.

    Stamps are in the daemon's local time and name no zone. That comes from `anchors`, which pair lines with the
    moments that they may stand for, surest first. Without any, the zone is at `offset`.
    """
    read, local = cache(read_stamp), dict[DaemonLine, float]()
    for line in lines:
        if stamp := read(line.stamp):
            line.at = stamp[0]
            if not stamp[1]:
                local[line] = stamp[0]
    offsets: dict[DaemonLine, float] = {}
    for anchor, moment in anchors:
        if anchor in local and moment and (shown := zone_offset(local[anchor], moment)) is not None:
            surest = next(iter(offsets.values()), shown)
            if abs(shown - surest) in (0, HOUR):
                offsets.setdefault(anchor, shown)
    offset = next((offsets[line] for line in reversed(local) if line in offsets), offset)
    later, silence, doubtful = now, None, None
    for line, wall in reversed(local.items()):
        if later - (wall - offset) >= HOUR:
            silence = silence or later
        if line in offsets:  # If it is in the same zone, the clocks did not change during a silence since.
            doubtful = doubtful or (silence if offsets[line] != offset else None)
            offset, silence = offsets[line], None
        elif _OUT_OF_ORDER < wall - offset - later <= HOUR + 1:
            offset += HOUR  # It was still daylight saving time.
        line.at = later = wall - offset
    return doubtful or silence


# The record for a timeline


def run_record(
    daemon: Pm2Daemon, since: float, streams_for: Callable[[Sequence[Pm2Process]], Callable[[Run], Sequence[LogStream]]]
) -> RunRecord | None:
    """pm2.log back to `since`, deleted apps included. Raises AbsentError if there is neither a daemon nor a log."""
    processes: list[Pm2Process] = []
    with suppress(NurseError):  # The listing says why.
        processes = daemon.processes()
    path, complaints = daemon.log_path(processes), list[str]()
    if not processes and is_missing(daemon.host, path):
        raise AbsentError("pm2 has no log here.", "If yours is elsewhere, set PM2_HOME.")
    parse = partial(parse_log, processes=processes, now=daemon.clock.now(), utc_offset=daemon.clock.utc_offset())
    for limit in (_USUAL_BYTES, _TIMELINE_BYTES):
        pieces = list(log_pieces(daemon, processes, complaints, limit))
        record = parse(lines := lines_in(pieces), last_written=_last_written(pieces))
        first = next((line.at for line in lines if line.at), inf)
        if not pieces or pieces[-1].complete or first <= since:
            break
    if not pieces and any(NOT_RECORDED in complaint for complaint in complaints):
        return None
    runs, shown = dict[str, list[Run]](), cache(shown_name)
    for run in sorted((run for own in record.every for run in own), key=lambda run: run.began or run.ended or 0):
        if name := lines_behind(run).name:
            runs.setdefault(shown(name), []).append(run)
    gaps = _gaps(one_line(path), pieces, complaints, undated=bool(lines) and lines[-1].at is None)
    live = record.live_since or (pieces[0].modified if pieces else inf)
    # A flush leaves rotated files as they were. The gap shows only if an app's latest start is missing.
    latest = {name: max(run.began or 0 for run in own) for name, own in runs.items()}
    starts = ((one.started or 0, latest.get(shown(one.name), 0)) for one in processes)
    flushed = any(first < started < live and logged < started - 10 * SLACK for started, logged in starts)
    return RunRecord(
        runs=runs,
        whole_since=inf if gaps and first == inf else live if flushed else min(first, live),
        gaps=gaps,
        jobs={shown(one.name) for one in processes if one.finishes},
        streams_of=streams_for(processes),
    )


def _gaps(path: str, pieces: Sequence[Piece], complaints: Sequence[str], *, undated: bool) -> list[Gap]:
    if complaints:
        why, step = complaints[0], "Run as the user who owns the daemon."
    elif not pieces:
        why, step = f"{path} does not exist.", "`pm2 update` has the daemon write it again; pm2-runtime writes none."
    elif undated:
        why, step = f"The dates in {path} cannot be read.", "Unset PM2_LOG_DATE_FORMAT, and run `pm2 update`."
    else:
        return []
    return [Gap(what="record of pm2", why=why, next_step=step)]
