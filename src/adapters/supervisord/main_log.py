"""Reads each program's runs from supervisord's main log, which alone has their exit codes and their restarts.

Its lines give a process's name without its group, and a local time without its zone.
"""

import re
import xmlrpc.client
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from math import inf
from typing import NamedTuple

from attrs import define, evolve

from ...domain.redaction import with_stand_ins
from ...domain.services.exits import Exit
from ...ports import HostError
from ..logfiles.dates import read_stamp, zone_offset
from ..logfiles.rotation import read_back
from .daemon import Daemon, Process, as_body, result_in

LOG_BYTES = 1 << 20
"""About 3,500 restarts."""
_LINE = re.compile(
    r"(?m)^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}) [A-Z]{4} "
    r"(spawned: '\S+' with pid \d{1,9}|(?:exited|stopped): \S+ \([\w ;()]{1,80}\)|success: \S+ entered RUNNING state"
    r"|gave up: \S+ entered FATAL state|supervisord started with pid \d+)"
)
_WORDS = re.compile(r"(spawned|exited|stopped|success|gave up): '?(\S+?)'? (.*)")
_HOW = re.compile(r"exit status (\d{1,5})|terminated by (SIG\w+)")


@define
class Run:
    """One life of a process. `began` is None if that was not logged, and `exit` while it goes on."""

    began: float | None = None
    pid: int | None = None
    came_up: bool = False
    exit: Exit | None = None
    expected: bool = False
    gave_up: float | None = None
    last_of_its_daemon: bool = False


class Record(NamedTuple):
    """`runs` are filed by name. `begins` is the date of the first line, and `fault` says why there may be none."""

    runs: Mapping[str, Sequence[Run]]
    begins: float = inf
    utc_offset: float = 0
    fault: str = ""


def read_record(daemon: Daemon, processes: Sequence[Process], utc_offset: float, limit: int = LOG_BYTES) -> Record:
    """From the file and those rotated out of it or, where that is closed or not known, through the daemon."""
    path, complaints = daemon.config.file("supervisord", "logfile"), list[str]()
    is_a_file = path.startswith("/") and not path.startswith(("/dev/", "/proc/"))
    pieces = list(read_back(daemon.host, path, limit=limit, scrub=scrub, warnings=complaints)) if is_a_file else []
    text = "\n".join(line for piece in reversed(pieces) for line in piece.lines)
    if not pieces and not path.startswith(("/dev/", "/proc/")):  # The daemon would block on its own terminal.
        with suppress(HostError, xmlrpc.client.Fault):
            text = str(daemon.call("readLog", -LOG_BYTES, 0, scrub=_scrub_answer))
    record = parse(text, processes, utc_offset)
    if record.begins < inf:
        return record
    return record._replace(
        fault=next(iter(complaints), f"Its main log, {path or 'supervisord.log'}, shows no program.")
    )


def parse(text: str, processes: Sequence[Process], utc_offset: float) -> Record:
    """The daemon's zone is taken from a start that it both logged and reports, or else is `utc_offset`."""
    lines = [(stamp[0], words) for date, words in _LINE.findall(text) if (stamp := read_stamp(date))]
    offset = next(iter(_offsets(lines, processes)), utc_offset)
    runs: defaultdict[str, list[Run]] = defaultdict(list)
    for logged, words in lines:
        if (found := _WORDS.match(words)) is None:
            for own in runs.values():
                own[-1].last_of_its_daemon = True
            continue
        verb, own = found[1], runs[found[2]]
        if verb == "spawned" or not own or (verb in ("exited", "stopped") and own[-1].exit):
            own.append(Run())
        _note(own[-1], verb, words, logged - offset)
    return Record(dict(runs), lines[0][0] - offset if lines else inf, offset)


def _offsets(lines: Sequence[tuple[float, str]], processes: Sequence[Process]) -> Iterable[float]:
    moments = {f"spawned: '{one.name}'": one.start for one in processes if one.start}
    for stamp, words in reversed(lines):
        start = moments.pop(words.partition(" with pid")[0], None)  # Only its latest start is the one reported.
        if start is not None and (offset := zone_offset(stamp, start)) is not None:
            yield offset


def _note(run: Run, verb: str, words: str, at: float) -> None:
    if verb == "spawned":
        run.began, run.pid = at, int(words.rpartition(" ")[2])
    elif verb == "success":
        run.came_up = True
    elif verb == "gave up":
        run.gave_up = at
    else:
        code, signal = found.groups() if (found := _HOW.search(words)) else (None, None)
        ending = Exit(code=int(code) if code else None, signal=signal, at=at, evidence=(words,))
        run.exit = evolve(ending, reason="stopped") if verb == "stopped" else ending
        run.expected = words.endswith("; expected)")


def scrub(text: str) -> str:
    """Only the lines that are read. At debug level the log holds every program's output too."""
    return "\n".join(["", *(with_stand_ins(found[0]) for found in _LINE.finditer(text))])


def _scrub_answer(body: str) -> str:
    with suppress(Exception):
        return as_body(scrub(result_in(body)))
    return ""
