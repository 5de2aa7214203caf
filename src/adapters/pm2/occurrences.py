"""Reads starts, stops and crashes out of `pm2.log`, for the apps that pm2 has and for those that it once had.

An exit is a crash unless a stop was asked for first. One with code 0 is a crash only if pm2 then brings the app back.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from attrs import define, evolve

from ...domain.redaction import shown_name
from ...domain.services.exits import Exit
from ...domain.timeline.occurrences import ASKED_TO_STOP, ENDED, GAVE_UP, RESTARTED, Occurrence, OccurrenceKind
from ..logfiles.dates import read_any_stamp
from .calendar import date_lines
from .events import Line
from .processes import Process

_ABOUT_AN_APP = re.compile(
    r"App \[(?P<name>.*):(?P<id>\d+)\] (?:(?P<start>starting in -)|online$"
    r"|exited with code \[(?P<code>-?\w*)\] via signal \[(?P<signal>\w+)\])"
)
_OTHER = re.compile(
    r"Stopping app:(?P<name>.*) id:(?P<id>\d+)$"
    r"|\[PM2\]\[WORKER\] Process (?P<memory>\d+) restarted because it exceeds"
    r"|(?P<gave_up>Script .* had too many unstable restarts)"
    r"|(?P<spawn_failed>(?:Trace: )?Error: spawn (?:.* )?E[A-Z0-9]+$)"
    r"|(?P<daemon>--- New PM2 Daemon started)"
)
_LONGEST_BACKOFF = 16.0
"""pm2 waits at most 15 s between restarts, unless it is given a delay. A deleted app's settings are not known."""
_TOGETHER = 10.0
"""Seconds within which one command gets to the next instance of a cluster."""
_ORPHANED = "A new pm2 daemon started it. The one before ended without stopping it."


class Instance(NamedTuple):
    """One process of an app. pm2 uses an id again once every app has been deleted."""

    name: str
    id: int


@define
class _Run:
    """What is known of an instance's latest run. `death` is the position of the occurrence that ended it unasked."""

    began: float | None = None
    automatic: bool = False
    over: bool = False
    death: int | None = None


def occurrences_in(lines: Sequence[Line], processes: Iterable[Process]) -> list[Occurrence]:
    """What these dated lines tell of, in their order."""
    reader = _Reader({Instance(process.name, process.id): process for process in processes})
    for line in lines:
        if line.at is not None:
            reader.read(line.words, line.at)
    return reader.found


def date_log(lines: Sequence[Line], processes: Iterable[Process], *, now: float, utc_offset: float) -> None:
    """Set each line's `at`. The daemon's zone follows from its apps' latest starts, or from its own banner."""
    starts, banners = {}, []
    for line in lines:
        if line.words.endswith(" mode-") and (found := _ABOUT_AN_APP.match(line.words)):
            starts[Instance(found["name"], int(found["id"]))] = line
        elif line.words.startswith("Time  ") and (moment := _banner_time(line.words)):
            banners.append((line, moment))
    latest_first = sorted(processes, key=lambda process: -(process.started or 0))
    pairs = [(starts.get(Instance(one.name, one.id)), one.started) for one in latest_first]
    anchors = [(line, moment) for line, moment in pairs if line and moment]
    date_lines(lines, [*anchors, *reversed(banners)], now=now, local_offset=utc_offset)


def _banner_time(words: str) -> float | None:
    """The moment in a line such as `Time : Fri Dec 25 2026 22:26:40 GMT+0100 (Central European Time)`."""
    found = re.search(r"(\w{3}) (\d\d) (\d{4}) ([\d:]{8}) GMT([+-]\d{4})", words)
    stamp = found and read_any_stamp("{1}/{0}/{2}:{3} {4}".format(*found.groups()), 0)
    return stamp[0] if stamp else None


class _Reader:
    def __init__(self, processes: Mapping[Instance, Process]) -> None:
        self.found: list[Occurrence] = []
        self._processes = processes
        self._runs: dict[Instance, _Run] = {}
        self._names = {instance.id: instance.name for instance in processes}
        self._latest: Instance | None = None
        self._orphans: set[str] = set()
        self._acts: dict[tuple[str, str], tuple[float, set[int]]] = {}

    def read(self, words: str, at: float) -> None:
        if found := _ABOUT_AN_APP.match(words):
            self._latest = instance = Instance(found["name"], int(found["id"]))
            self._names[instance.id] = instance.name
            if found["start"]:
                self._start(instance, at)
            elif found["signal"]:
                # pm2 prints SIGINT when there was no signal, and code 0 when there was.
                signal = None if found["signal"] == "SIGINT" else found["signal"]
                code = int(found["code"]) if not signal and found["code"].lstrip("-").isdecimal() else None
                self._end(instance, at, Exit(code=code, signal=signal))
        elif found := _OTHER.match(words):
            self._read_other(found, at)

    def _read_other(self, found: re.Match[str], at: float) -> None:
        if found["id"]:
            self._stop(Instance(found["name"], int(found["id"])), at)
        elif found["memory"] and (name := self._names.get(int(found["memory"]))):
            self._end(Instance(name, int(found["memory"])), at, Exit(reason="memory"))
        elif found["daemon"]:
            self._orphans = {instance.name for instance, run in self._runs.items() if not run.over}
            self._runs.clear()
        elif found["spawn_failed"] and self._latest:
            self._end(self._latest, at, Exit(reason="exec"))
        elif found["gave_up"] and self._latest:
            self._was_a_crash(self._runs.get(self._latest, _Run()))
            self._runs[self._latest] = _Run(over=True)
            self._act(self._latest, at, "gave_up", GAVE_UP)

    def _start(self, instance: Instance, at: float) -> None:
        before = self._runs.get(instance, _Run())
        automatic = before.death is not None and self._brings_back(instance, self.found[before.death], at)
        self._runs[instance] = _Run(began=at, automatic=automatic)
        if automatic:
            self._was_a_crash(before)
            name = shown_name(instance.name)
            self.found.append(Occurrence(at=at, service=name, kind="started", automatic=True, detail=RESTARTED))
        else:
            self._act(instance, at, "started", _ORPHANED if instance.name in self._orphans else "")
            self._orphans.discard(instance.name)

    def _brings_back(self, instance: Instance, death: Occurrence, at: float) -> bool:
        ending, process = death.exit or Exit(), self._processes.get(instance)
        if ending.reason is not None:
            return ending.reason == "memory"
        if process is None:
            return at - death.at <= (_LONGEST_BACKOFF if ending.failed else 1)
        return process.autorestart and str(ending.code) not in process.expected_codes

    def _was_a_crash(self, run: _Run) -> None:
        if run.death is not None and self.found[run.death].kind != "crashed":
            self.found[run.death] = evolve(self.found[run.death], kind="crashed", detail="")

    def _end(self, instance: Instance, at: float, ending: Exit) -> None:
        run, process = self._runs.setdefault(instance, _Run()), self._processes.get(instance)
        if run.over:
            return
        run.over, run.death = True, len(self.found)
        expected = process is not None and str(ending.code) in process.expected_codes
        crashed = not expected and (ending.failed or (process is not None and process.autorestart))
        self.found.append(
            Occurrence(
                at=at,
                service=shown_name(instance.name),
                kind="crashed" if crashed else "stopped",
                detail="" if crashed else ENDED,
                automatic=run.automatic and crashed,
                exit=ending,
                began=run.began,
                handle=instance,
            )
        )

    def _stop(self, instance: Instance, at: float) -> None:
        run = self._runs.get(instance, _Run())
        death = None if run.death is None else self.found[run.death]
        if death is not None and death.exit == Exit(reason="memory") and at - death.at <= _TOGETHER:
            return  # The memory limit stops the app as an operator would.
        if not run.over or (death is not None and self._brings_back(instance, death, at)):
            self._act(instance, at, "stopped", ASKED_TO_STOP)
        self._runs[instance] = _Run(over=True)

    def _act(self, instance: Instance, at: float, kind: OccurrenceKind, detail: str) -> None:
        """What befalls all the instances of a cluster together is told once."""
        latest, ids = self._acts.get((instance.name, kind), (0, set()))
        if at - latest > _TOGETHER or instance.id in ids or self._is_new_app(instance, kind):
            ids = set()
            self.found.append(Occurrence(at=at, service=shown_name(instance.name), kind=kind, detail=detail))
        self._acts[instance.name, kind] = at, {*ids, instance.id}

    def _is_new_app(self, instance: Instance, kind: OccurrenceKind) -> bool:
        """Whether it is started under a new id, after all the earlier ones of its name have ended."""
        _, ids = self._acts.get((instance.name, kind), (0, set()))
        others = (self._runs.get(Instance(instance.name, other)) for other in ids)
        return kind == "started" and all(run is None or (run.over and run.death is None) for run in others)
