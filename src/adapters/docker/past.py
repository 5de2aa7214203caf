"""The Past port for Docker: the events that the engine still has, and its containers' logs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import inf
from typing import NamedTuple, cast

from ...domain.errors import NurseError
from ...domain.gaps import Gap
from ...domain.logs.lines import CONTEXT_LINES, LAST_WORDS_LINES, LogLine
from ...domain.redaction import one_line, shown_name
from ...domain.services.runs import LAST_WORDS_SECONDS
from ...domain.timeline.occurrences import ASKED_TO_STOP, ENDED, GAVE_UP, RESTARTED, LogFile, Occurrence
from ...ports import HostError
from . import history
from .containers import Details
from .engine import Engine, side_by_side
from .events import Run
from .naming import groups_of
from .output import Fetched, as_one_stream, fetch, last_lines, masked

_LONGEST_BACK_OFF = 65.0
"""Seconds. The engine waits a minute at the most, so a later start was asked for."""
_SECONDS = 5.0
_RECENT_LINES = 2000


class _Crash(NamedTuple):
    """Whose run it was, and the moment after which it wrote."""

    container: str
    after: float


class DockerPast:
    """Making one reads the events, and asks about the containers in them. Raises NurseError if that fails."""

    unseen: Sequence[Gap] = ()

    def __init__(self, engine: Engine) -> None:
        groups = groups_of(engine.summaries())
        try:
            record = engine.events()
        except HostError as error:
            raise NurseError(
                one_line(f"Docker's events could not be read: {error}."), "Try `docker events`."
            ) from error
        rows = {one.id: group.name for group in groups for one in group.members}
        services = {group.place[:2]: group.name for group in groups if group.place.service and not group.place.one_off}
        answers = side_by_side(engine.details, record.runs.keys() & rows.keys(), engine.clock, _SECONDS)
        self._engine, self._recent = engine, dict[str, Fetched]()
        self._containers = {key: one for key, one in answers.items() if isinstance(one, Details)}
        self.jobs: set[str] = set()
        found: list[Occurrence] = []
        for key, runs in record.runs.items():
            (name, place), container = record.names[key], self._containers.get(key)
            if place.one_off or (container and container.interactive):
                continue
            # A recreated container is the same service. One that is gone for good may have been anybody's command.
            name = rows.get(key) or services.get(place[:2]) or shown_name(name)
            if key not in rows and not place.service and name not in rows.values():
                self.jobs.add(name)
            found += _told(key, name, runs, container)
        self.occurrences = sorted(found, key=lambda one: one.at)
        self.whole_since = min(record.whole_since, engine.clock.now()) if groups or found else 0.0

    def last_words(self, crashes: Sequence[Occurrence]) -> Mapping[Occurrence, Sequence[LogLine]]:
        own: defaultdict[str, list[Occurrence]] = defaultdict(list)
        for crash in filter(self.is_masked, crashes):
            own[cast(_Crash, crash.handle).container].append(crash)
        words: dict[Occurrence, Sequence[LogLine]] = {}
        for key, wanted in own.items():
            with suppress(HostError):
                words.update(self._last_words(self._containers[key], wanted))
        return words

    def _last_words(
        self, container: Details, crashes: Sequence[Occurrence]
    ) -> Iterator[tuple[Occurrence, list[LogLine]]]:
        if container.id not in self._recent:
            self._recent[container.id] = last_lines(self._engine, container, _RECENT_LINES)
        recent, mask = self._recent[container.id], container.mask()
        for crash in crashes:
            span = max(cast(_Crash, crash.handle).after, crash.at - LAST_WORDS_SECONDS), crash.at
            is_recent = recent.whole or (recent.entries and recent.entries[0].at < crash.at)
            found = recent if is_recent else fetch(self._engine, container, "run", str(crash.at), span=span)
            entries = [one for one in found.entries if span[0] < one.at <= span[1] and not found.cut]
            lines = as_one_stream(masked(entries[-LAST_WORDS_LINES - CONTEXT_LINES :], mask), lambda _: "failed")
            yield crash, lines[-LAST_WORDS_LINES:]

    def files(self, crashes: Sequence[Occurrence]) -> Sequence[LogFile]:
        return ()

    def is_masked(self, crash: Occurrence) -> bool:
        return isinstance(crash.handle, _Crash) and crash.handle.container in self._containers


def _told(key: str, name: str, runs: Sequence[Run], container: Details | None) -> Iterator[Occurrence]:
    restarts = container is None or container.policy != "no"
    automatic, before = False, -inf
    for run, following in zip(runs, [*runs[1:], None], strict=True):
        if run.began is not None:
            yield Occurrence(
                at=run.began, service=name, kind="started", automatic=automatic, detail=RESTARTED * automatic
            )
        died = run.ended is not None and not run.was_asked_to_end
        delay = (following.began or inf) - (run.ended or 0) if following else inf
        comes_back = died and restarts and run.stopped is None and delay < _LONGEST_BACK_OFF
        is_waiting = following is None and container is not None and container.status == "restarting"
        if run.ended is not None and died and (run.code or comes_back or is_waiting):
            yield Occurrence(
                at=run.ended,
                service=name,
                kind="crashed",
                exit=history.exit_of(run.code, None, out_of_memory=run.ran_out_of_memory),
                began=run.began,
                automatic=automatic,
                handle=_Crash(key, before),
            )
            if following is None and container is not None and history.has_given_up(container):
                yield Occurrence(at=run.ended, service=name, kind="gave_up", detail=GAVE_UP)
        elif run.ended is not None:
            yield Occurrence(at=run.ended, service=name, kind="stopped", detail=ENDED if died else ASKED_TO_STOP)
        if run.stopped is not None and not run.was_asked_to_end:
            yield Occurrence(at=run.stopped, service=name, kind="stopped", detail=ASKED_TO_STOP)
        automatic, before = comes_back, run.ended or before
