"""Adds what only the journal knows to the table: restart rates, and the exit before the present run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

from attrs import evolve

from ...domain.restarts import rate_from_events
from ...domain.service import Service
from ...ports.host import HostError
from . import journal
from .commands import Commands
from .journal import Entry

_KINDS = (journal.RESTART_SCHEDULED, journal.STARTING, journal.STARTED, journal.PROCESS_EXIT, journal.UNIT_FAILED)
_ENTRIES = 2000
_ROUNDS = 3
_NOISY = 100

Events = tuple[list[Entry], float | None]
"""A unit's entries and, if they do not cover the hour, the moment from which they are complete."""


def read_events(commands: Commands, names: Sequence[str]) -> dict[str, Events]:
    """One query serves all units. If some loop so fast that they fill it, the others are asked again."""
    events: dict[str, Events] = {}
    with suppress(HostError):
        for _ in range(_ROUNDS):
            if not names:
                break
            entries, complete = commands.manager_entries(names, _KINDS, _ENTRIES)
            by_unit: defaultdict[str, list[Entry]] = defaultdict(list)
            for entry in entries:
                by_unit[entry.unit].append(entry)
            events |= {name: (found, None if complete else entries[0].at) for name, found in by_unit.items()}
            counts = Counter(entry.unit for entry in entries)
            quiet = [name for name in names if counts[name] < _NOISY]
            names = [] if complete or len(quiet) == len(names) else quiet
    return events


def with_events(service: Service, events: Events | None, now: float) -> Service:
    """A unit whose counter moved but that has no entries has an unreadable journal: its rate is unknown."""
    if events is None:
        return evolve(service, rate=None)
    entries, covered = events
    since, restarts = journal.lifetime(entries)
    if service.restarts:
        restarts = restarts[-service.restarts :]  # `reset-failed` logs nothing.
    gave_up = service.state == "errored" and restarts
    rate = rate_from_events(restarts, since=since or covered, now=now, gave_up_at=restarts[-1] if gave_up else None)
    exits = (journal.exit_of(run) for run in reversed(journal.split_runs(entries)))
    return evolve(service, rate=rate, last_exit=service.last_exit or next(filter(None, exits), None))
