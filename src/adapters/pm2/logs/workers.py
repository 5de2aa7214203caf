"""Finds a cluster app's output in pm2.log, and gives it as a stream.

A cluster worker inherits the daemon's own stdout and stderr, and pm2 redirects only what JavaScript writes. So
Node's fatal errors and the output of a worker's children land in pm2.log, with no name and no date. A line is taken
to be an app's only if one of these holds:

- No other cluster app was running.
- The lines that it came with name a file of that app, and of no other.
- It is Node's report of a fatal error, and the next worker to die was that app's, aborted.

Of other lines, an app that failed as they came is only told that they are there.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import dropwhile, pairwise
from math import inf
from typing import NamedTuple, cast

from ....domain.gaps import Gap
from ....domain.logs.lines import DEFAULT_LINES, Glimpse, Log, LogLine
from ....domain.logs.pages import Mask, Page, When
from ....domain.logs.streams import LogStream
from ....domain.moments import Span
from ....domain.quantities import size
from ....domain.redaction import mask_across_lines, one_line, redact
from ....domain.services.runs import Run
from ....domain.services.service import Service
from ....ports import HostError
from ....ports.host import reading
from ...logfiles.reading import masking
from ...logfiles.rotation import whole_lines
from ..client import Pm2Daemon, Pm2Process
from ..listing import AppHandle
from ..runs import NEW_DAEMON, DaemonRecord, RunLines, lines_behind, of_the_last_daemon, own_lines, parse_log

_STREAM = "pm2.log"
_BYTES = 128 << 10
"""About 1,500 lines: the last few runs of a worker, among the lines of other apps."""


class WorkerOutputStream(LogStream):
    """The lines at the end of pm2.log that one cluster app wrote. Runs are told apart by place, not by date."""

    name = _STREAM

    def __init__(self, daemon: Pm2Daemon, service: Service, mask: Callable[[], Mask]) -> None:
        self._daemon, self._service, self._mask = daemon, service, cache(mask)
        handle = cast(AppHandle, service.handle)
        self._process, self._neighbours = handle.process, handle.neighbours
        self._path = daemon.log_path(handle.neighbours)

    def mask(self) -> Mask:
        return self._mask()

    def pages(self, span: Span, lines: int | None = None) -> Iterator[Page]:
        output, gap = self._read
        if output and (found := output.written_by(self._process.name)):
            yield Page([text for text, _ in found], lambda *_: [when for _, when in found], latest=found[-1][1].latest)
        if gap:
            yield Page(gap=gap)

    def recent(self, count: int) -> Log:
        if (output := self._read[0]) is None:
            return Log()
        found = output.latest_of(self._process)[-count:]
        lines = tuple(LogLine(self.mask()(line.text), line.at, line.stream, line.run) for line in found)
        doubt = f"{self._path} holds output that may be its or another cluster app's. Read it by hand."
        in_doubt = self._service.down_or_looping and output.has_unclaimed_last_words(self._process)
        return Log(lines=lines, warnings=(one_line(doubt),) if in_doubt else ())

    def glimpse(self) -> Glimpse:
        found = output.latest_of(self._process) if (output := self._read[0]) else []
        return Glimpse(lines=tuple(line for line in found if line.run == "current")[-DEFAULT_LINES:], whole=True)

    @cached_property
    def _read(self) -> tuple["WorkerOutput | None", Gap | None]:
        """None if the file ends with pm2's own lines alone, or cannot be read. The listing warns of the latter."""
        host = reading(self._daemon.host, "pm2", self._path, "output of", self._service.name)
        try:
            tail = host.tail(self._path, limit=_BYTES, scrub=self._scrub)
        except HostError as error:
            why = one_line(f"{self._path} could not be read: {error}.")
            return None, None if error.kind == "missing" else Gap(why=why, rules_out_ok=False)
        texts = whole_lines(tail)
        if all(not text or "PM2 log: " in text or "PM2 error: " in text for text in texts):
            return None, None
        why = one_line(f"Only the last {size(_BYTES)} of {self._path} can be searched.")
        gap = None if tail.complete else Gap(why=why, next_step="Read the rest by hand.", rules_out_ok=False)
        return WorkerOutput(texts, self._neighbours, tail.modified, self._daemon.clock.utc_offset()), gap

    def _scrub(self, text: str) -> str:
        texts = text.removesuffix("\n").split("\n")
        if 4 * len(text) >= _BYTES:  # The cap may have cut a secret in two. A character takes four bytes at the most.
            texts[0] = ""
        return WorkerOutput(texts, self._neighbours, 0, 0).scrubbed(self._process.name, self.mask())


class _StrayLines(NamedTuple):
    """The `numbers` of the lines between two of pm2's own, and the app that wrote them if that can be told."""

    numbers: list[int]
    owner: str | None
    written: When


class WorkerOutput:
    """The lines at the end of pm2.log that are not pm2's own, and whose they are."""

    def __init__(
        self, texts: Sequence[str], processes: Sequence[Pm2Process], modified: float, utc_offset: float
    ) -> None:
        self._texts, self._modified = texts, modified
        self._own = {line.number: line for line in own_lines(texts)}
        self._workers = [process for process in processes if process.clustered]
        lines = of_the_last_daemon(list(self._own.values()))
        self._places = self._places_of_runs(parse_log(lines, processes, now=modified, utc_offset=utc_offset))
        self._blocks = list(self._strays(lines[0].number if lines and lines[0].words.startswith(NEW_DAEMON) else 0))

    def written_by(self, name: str) -> list[tuple[str, When]]:
        """An app's unmasked lines, each dated only by pm2's lines around it."""
        return [(self._texts[number], block.written) for number, block in self._owned_by(name)]

    def latest_of(self, process: Pm2Process) -> list[LogLine]:
        """The unmasked lines of the process's present run, and of its last failed one."""
        failed, found = self._failed_run(process), []
        # What came before any of its workers last started or ended may be the last words of one that is gone.
        own = ((run, place) for run, place in self._places.items() if lines_behind(run).name == process.name)
        settled = max((place.stop if run.ending else place.start for run, place in own), default=-1)
        for number, block in self._owned_by(process.name):
            if number in failed or number > settled:
                # A line is no older than pm2's line before it, and the file's last is as new as the file.
                at = block.written.earliest if number == block.numbers[-1] and block.written.earliest > 0 else None
                at = self._modified if number == len(self._texts) - 1 else at
                found.append(LogLine(self._texts[number], at, _STREAM, "failed" if number in failed else "current"))
        return found

    def has_unclaimed_last_words(self, process: Pm2Process) -> bool:
        """Whether the process's last failed run may have written lines that cannot be told from another app's."""
        failed = self._failed_run(process)
        return any(number in failed for number, _ in self._owned_by(None))

    def scrubbed(self, name: str, mask: Mask) -> str:
        """pm2's own lines and those of the app called `name`, masked. Others' may hold secrets that are not known."""
        owned = [number for number, _ in self._owned_by(name)]
        masked = masking(lambda: mask)("\n".join(self._texts[number] for number in owned)).split("\n")
        # An unclaimed line leaves a mark, so that a replay also says that there were some.
        kept = {number: "[left out]" for number, _ in self._owned_by(None)}
        kept |= {number: redact(mask(self._texts[number])) for number in self._own}
        kept |= zip(owned, mask_across_lines(masked), strict=False)
        return "".join(kept.get(number, "") + "\n" for number in range(len(self._texts)))

    def _owned_by(self, name: str | None) -> Iterator[tuple[int, _StrayLines]]:
        return ((number, block) for block in self._blocks if block.owner == name for number in block.numbers)

    def _failed_run(self, process: Pm2Process) -> range:
        for run, place in reversed(self._places.items()):
            if run.ending and (lines_behind(run).name, lines_behind(run).id) == (process.name, process.id):
                return range(0) if run.ending == "stopped" else place
        return range(0)

    def _places_of_runs(self, record: DaemonRecord) -> dict[Run, range]:
        """The line numbers that each worker's run spans, by their ends. A run that no line tells of spans them all."""
        ids, places = {worker.id for worker in self._workers}, {}
        untold = {worker.id: worker.name for worker in self._workers if worker.pid}
        for runs in record.every:
            end = len(self._texts)
            for run in reversed(runs):
                told = lines_behind(run)
                start = told.start.number if told.start else -1
                if told.clustered or (told.start is None and told.id in ids):
                    places[run] = range(start, told.end[-1].number if told.end else end)
                    untold.pop(told.id, None)
                end = start
        places |= {Run(handle=RunLines(name, n)): range(-1, len(self._texts)) for n, name in untold.items()}
        return dict(sorted(places.items(), key=lambda pair: pair[1].stop))

    def _strays(self, first: int) -> Iterator[_StrayLines]:
        """Those from the line numbered `first` on."""
        for before, after in pairwise([first - 1, *(n for n in self._own if n >= first), len(self._texts)]):
            numbers = [number for number in range(before + 1, after) if self._texts[number].strip()]
            if before in self._own and "PM2 error: " in self._texts[before]:  # The stack trace under that is pm2's.
                numbers = list(dropwhile(lambda number: self._texts[number][0] in " \t}]", numbers))
            if numbers:
                since, until = (self._own[n].at if n in self._own else None for n in (before, after))
                written = When(None, since or -inf, min((until or inf) + 1, self._modified))
                yield _StrayLines(numbers, self._owner_of(numbers), written)

    def _owner_of(self, numbers: Sequence[int]) -> str | None:
        running = {lines_behind(run).name for run, place in self._places.items() if numbers[0] in place}
        if len(running) == 1:
            return running.pop()
        text = "\n".join(self._texts[number] for number in numbers)
        files = ((one.name, path) for one in self._workers for path in (one.program.path, *one.logs.values()) if path)
        if len(named := {name for name, path in files if name in running and path in text}) == 1:
            return named.pop()
        later = (run for run, place in self._places.items() if place.stop > numbers[0])
        dead = next((lines_behind(run) for run in later if run.ending in ("crashed", "finished")), None)
        aborted = dead.name if dead and dead.signal == "SIGABRT" and "FATAL ERROR: " in text else None
        return aborted if aborted in running else None
