"""Finds a cluster app's output in pm2.log.

A cluster worker inherits the daemon's own stdout and stderr, and pm2 redirects only what JavaScript writes. So
Node's fatal errors and the output of a worker's children land in pm2.log, with no name and no date. A line is taken
to be an app's only if one of these holds:

- No other cluster app was running.
- The lines that it came with name a file of that app, and of no other.
- It is Node's report of a fatal error, and the next worker to die was that app's, aborted.
- Lines like it came more than once, only ever while that app ran, and mostly just before it died.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from attrs import Factory, define

from ...domain.logs.lines import LogLine, RunLabel
from ...domain.redaction import mask_across_lines, redact
from ..logfiles.reading import masking
from .calendar import date_lines
from .events import Line, own_lines
from .processes import Process

STREAM = "pm2.log"
_LEFT_OUT = "[left out]"
_EVENT = re.compile(
    r"App \[(?P<starter>.*):(?P<start>\d+)\] starting in -cluster"
    r"|App name:(?P<leaver>.*) id:(?P<leave>\d+) disconnected"
    r"|App \[.*:(?P<exit>\d+)\] exited with code \[\S*\] via signal \[(?P<signal>\w+)\]"
    r"|Stopping app:.* id:(?P<stop>\d+)$"
)


@define
class _Block:
    """The lines between two of pm2's own. `running` names the cluster apps that could have written them."""

    after: Line | None
    running: frozenset[str]
    numbers: list[int] = Factory(list)
    next_death: tuple[str, str] | None = None
    """The app whose worker was the next to die, and the signal."""


@define
class _Run:
    """A worker's run, as a range of line numbers."""

    name: str
    start: int
    end: int | None = None
    requested: bool = False


class Strays:
    """The lines at the end of pm2.log that are not pm2's own, and whose they are."""

    def __init__(self, lines: Sequence[str], processes: Sequence[Process], modified: float, utc_offset: float) -> None:
        self._lines = lines
        self._modified = modified
        self._own = {number: own for number, text in enumerate(lines) for own in own_lines([text])}
        starts = {f"App [{one.name}:{one.id}] starting in -cluster mode-": one.started for one in processes}
        anchors = [(own, at) for own in reversed(self._own.values()) if (at := starts.pop(own.words, None))]
        date_lines(list(self._own.values()), anchors, now=modified, local_offset=utc_offset)
        self._runs: defaultdict[int, list[_Run]] = defaultdict(list)
        workers = [process for process in processes if process.clustered]
        self._blocks = list(self._read(workers))
        self._owners = self._attribute(workers)

    def of(self, process: Process) -> list[LogLine]:
        """The unmasked lines of the process's present run, and of its last failed one."""
        label, found = self._labeller(process), []
        for block in self._blocks:
            for number in block.numbers:
                if self._owners.get(number) == process.name and (run := label(number)):
                    # A line is no older than pm2's line before it, and the file's last is as new as the file.
                    at = block.after.at if block.after and number == block.numbers[-1] else None
                    at = self._modified if number == len(self._lines) - 1 else at
                    found.append(LogLine(self._lines[number], at, STREAM, run))
        return found

    def unclaimed_in_last_failure(self, process: Process) -> bool:
        """Whether the process's last failed run may have written lines that cannot be told from another app's."""
        label = self._labeller(process)
        return any(label(number) == "failed" for number in self._unclaimed())

    def scrubbed(self, name: str, mask: Callable[[str], str]) -> str:
        """pm2's own lines and those of the app called `name`, masked. Others' may hold secrets that are not known."""
        owned = [number for number, owner in sorted(self._owners.items()) if owner == name]
        masked = masking(lambda: mask)("\n".join(self._lines[number] for number in owned)).split("\n")
        kept = {number: redact(mask(self._lines[number])) for number in self._own}
        kept |= zip(owned, mask_across_lines(masked), strict=False)
        # An unclaimed line leaves a mark, so that a replay also says that there were some.
        marks = dict.fromkeys(self._unclaimed(), _LEFT_OUT)
        return "".join((kept.get(number) or marks.get(number, "")) + "\n" for number in range(len(self._lines)))

    def _unclaimed(self) -> Iterator[int]:
        return (number for block in self._blocks for number in block.numbers if number not in self._owners)

    def _labeller(self, process: Process) -> Callable[[int], RunLabel | None]:
        ended = [run for run in self._runs[process.id] if run.name == process.name and run.end is not None]
        failed = range(ended[-1].start, ended[-1].end or 0) if ended and not ended[-1].requested else range(0)
        # What came before any of its workers last started or ended may be the last words of one that is gone.
        all_runs = [run for runs in self._runs.values() for run in runs if run.name == process.name]
        settled = max((run.end or run.start for run in all_runs), default=-1)
        return lambda number: "failed" if number in failed else "current" if number > settled else None

    def _read(self, workers: Sequence[Process]) -> Iterator[_Block]:
        banners = (number for number, line in self._own.items() if line.words.startswith("--- New PM2 Daemon"))
        first = max(banners, default=0)
        events = {n: found for n, line in self._own.items() if n >= first and (found := _EVENT.match(line.words))}
        running = self._running_at_first(events, workers)
        block, after, of_an_error = None, None, False
        awaiting_a_death: list[_Block] = []
        for number in range(first, len(self._lines)):
            text = self._lines[number]
            if number in self._own:
                block, after, of_an_error = None, self._own[number], "PM2 error: " in text
                if number in events and (death := self._follow(number, events[number], running)):
                    for waiting in awaiting_a_death:
                        waiting.next_death = death
                    awaiting_a_death.clear()
            elif text.strip() and not (of_an_error and text[0] in " \t}]"):
                if block is None:
                    block, of_an_error = _Block(after, frozenset(run.name for run in running.values())), False
                    awaiting_a_death.append(block)
                    yield block
                block.numbers.append(number)

    def _running_at_first(self, events: Mapping[int, re.Match[str]], workers: Sequence[Process]) -> dict[int, _Run]:
        """The workers that were started before the first line."""
        earliest: dict[int, re.Match[str]] = {}
        for found in events.values():
            if number := found["start"] or found["leave"]:
                earliest.setdefault(int(number), found)
        names = {worker.id: worker.name for worker in workers if worker.pid and worker.id not in earliest}
        names |= {number: found["leaver"] for number, found in earliest.items() if found["leave"]}
        running = {number: _Run(name, -1) for number, name in names.items()}
        for number, run in running.items():
            self._runs[number].append(run)
        return running

    def _follow(self, number: int, found: re.Match[str], running: dict[int, _Run]) -> tuple[str, str] | None:
        """Bring `running` up to this line. Returns the app and the signal, if the line tells of a worker's death."""
        if found["start"]:
            running[int(found["start"])] = run = _Run(found["starter"], number)
            self._runs[int(found["start"])].append(run)
        elif found["stop"] and int(found["stop"]) in running:
            running[int(found["stop"])].requested = True
        elif found["exit"] and (ended := running.pop(int(found["exit"]), None)):
            ended.end = number
            return None if ended.requested else (ended.name, found["signal"])
        return None

    def _attribute(self, workers: Sequence[Process]) -> dict[int, str]:
        """The name of the app that wrote each line, where that can be told."""
        files = {(worker.name, path) for worker in workers for path in (worker.script, *worker.logs.values()) if path}
        owners: dict[int, str] = {}
        alike: defaultdict[str, list[tuple[int, _Block]]] = defaultdict(list)
        for block in self._blocks:
            if owner := self._owner_of(block, files):
                owners |= dict.fromkeys(block.numbers, owner)
            for number in block.numbers:
                alike[re.sub(r"\d+", "0", self._lines[number][:300])].append((number, block))
        for shape, places in alike.items():
            blocks = list({id(block): block for _, block in places}.values())
            deaths = Counter(block.next_death[0] for block in blocks if block.next_death)
            for name, count in deaths.most_common(1) if shape != _LEFT_OUT else ():
                if count > max(len(blocks) / 2, 1) and all(name in block.running for block in blocks):
                    for number, _ in places:
                        owners.setdefault(number, name)
        return owners

    def _owner_of(self, block: _Block, files: set[tuple[str, str]]) -> str | None:
        if len(block.running) == 1:
            return min(block.running)
        text = "\n".join(self._lines[number] for number in block.numbers)
        if len(named := {name for name, path in files if name in block.running and path in text}) == 1:
            return named.pop()
        name, signal = block.next_death or ("", "")
        return name if signal == "SIGABRT" and name in block.running and "FATAL ERROR: " in text else None
