"""Adds what only the journal knows to the table: restart histories, and the exit before the present run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from attrs import evolve, frozen

from ...domain.services.restarts import HOUR, LOOP_RATE, RestartHistory, rate_from_history
from ...domain.services.service import Service
from ...ports.host import HostError
from . import journal
from .commands import Commands
from .journal import Entry

# Each query leaves out the units that filled the one before. One takes about 0.05 s.
_QUERIES = 8


@frozen
class Events:
    """A unit's entries. If older ones were left out, none is missing from `cut_at` on."""

    entries: list[Entry]
    cut_at: float | None


def read_events(commands: Commands, names: Sequence[str]) -> dict[str, Events]:
    """One query serves all units. If some loop so fast that they fill it, the others are asked about again."""
    events: dict[str, Events] = {}
    with suppress(HostError):
        for attempt in range(1, _QUERIES + 1):
            if not names:
                break
            page = commands.manager_entries(names, attempt)
            by_unit: defaultdict[str, list[Entry]] = defaultdict(list)
            for entry in page.entries:
                by_unit[entry.unit].append(entry)
            cut_at = page.entries[0].at if page.entries and not page.complete else None
            events |= {name: Events(found, cut_at) for name, found in by_unit.items()}
            names = [] if cut_at is None else _quieter(names, page.entries)
    return events


def _quieter(names: Sequence[str], entries: Sequence[Entry]) -> list[str]:
    """The units that have not yet shown enough restarts to be a loop at any rate, or else the quieter half."""
    restarts = Counter(entry.unit for entry in entries if entry.kind == journal.RESTART_SCHEDULED)
    undecided = [name for name in names if restarts[name] <= LOOP_RATE]
    noise = Counter(entry.unit for entry in entries)
    return undecided if len(undecided) < len(names) else sorted(names, key=noise.__getitem__)[: len(names) // 2]


def with_events(service: Service, events: Events | None, now: float, goes_back_an_hour: Callable[[], bool]) -> Service:
    """`service` has restarted lately. With no events, its journal cannot be read and its rate is unknown."""
    if events is None:
        return evolve(service, history=RestartHistory())
    began, restarts = journal.lifetime(events.entries)
    counter = service.restarts or 0
    restarts = restarts[-counter:]  # `reset-failed` logs nothing.
    # The counter and the journal are read a moment apart, and the counter moves just before its entry is written.
    missing = counter - len(restarts)
    if missing <= 0 or (missing == 1 and began is not None):
        whole_since = now - HOUR
    elif began is not None:
        whole_since = None  # Entries were dropped from the middle.
    elif events.cut_at is None and goes_back_an_hour():
        whole_since = now - HOUR
    else:
        whole_since = events.cut_at or events.entries[0].at
    gave_up_at = restarts[-1] if service.state == "errored" and restarts else None
    history = RestartHistory(restarts=tuple(restarts), began=began, whole_since=whole_since, gave_up_at=gave_up_at)
    exits = (journal.exit_of(run) for run in reversed(journal.split_runs(events.entries)))
    last_exit = service.last_exit or next(filter(None, exits), None)
    return evolve(service, history=history, rate=rate_from_history(history, now), last_exit=last_exit)
