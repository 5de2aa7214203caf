"""A supervisor's runs as a Past."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import cast

from ...domain.errors import NurseError
from ...domain.logs.lines import LogLine
from ...domain.logs.streams import LogStream
from ...domain.services.runs import Run
from ...domain.timeline.occurrences import LogFile, Occurrence, occurrences_of
from ...ports import RunRecord, Supervisor


class RecordedRuns:
    def __init__(self, record: RunRecord, supervisor: Supervisor) -> None:
        self._record, self._streams = record, dict[tuple[str, str], Sequence[LogStream]]()
        self._undated: set[LogStream] = set()
        self.occurrences = [Occurrence(at=at, service="", kind="boot") for at in record.boots]
        self.occurrences += [one for name, runs in record.runs.items() for one in occurrences_of(name, runs)]
        self.whole_since, self.unseen, self.jobs = record.whole_since, record.gaps, record.jobs

    def _of(self, crash: Occurrence) -> Sequence[LogStream]:
        run = cast(Run, crash.run)
        if (crash.service, run.instance) not in self._streams:
            self._streams[crash.service, run.instance] = self._record.streams_of(run) if self._record.streams_of else ()
        return self._streams[crash.service, run.instance]

    def _by_stream(self, crashes: Sequence[Occurrence]) -> Mapping[LogStream, list[Occurrence]]:
        found = defaultdict(list)
        for crash in crashes:
            for stream in self._of(crash):
                found[stream].append(crash)
        return found

    def last_words(self, crashes: Sequence[Occurrence]) -> Mapping[Occurrence, Sequence[LogLine]]:
        if self._record.read_ahead:
            self._record.read_ahead([cast(Run, one.run) for one in crashes])
        words: dict[Occurrence, Sequence[LogLine]] = {}
        for stream, own in self._by_stream(crashes).items():
            with suppress(NurseError):
                found = stream.last_words([cast(Run, one.run) for one in own])
                self._undated |= {stream} if found.undated else set()
                words |= {one: found.by_run.get(cast(Run, one.run), ()) for one in own if not words.get(one)}
        return words

    def files(self, crashes: Sequence[Occurrence]) -> Sequence[LogFile]:
        undated = [(one.last_words([]), own) for one, own in self._by_stream(crashes).items() if one in self._undated]
        return [LogFile(lines=x.undated, crashes=own, modified=x.written, complete=x.whole) for x, own in undated]

    def is_masked(self, crash: Occurrence) -> bool:
        return all(stream.knows_its_secrets for stream in self._of(crash))
