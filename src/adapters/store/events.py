"""The EventStore port, in SQLite."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from ...domain.timeline.occurrences import Occurrence, OccurrenceKind
from .database import Database

VERSION = 1
KEEP_ROWS = 20_000
"""About 3 MB. Rows go by their number and never by their age, or one check under a wrong date would wipe them all."""
KEEP_ROWS_OF_A_SERVICE = 4000
"""So that one service's loop does not push out what happened to the others."""

_COLUMNS = ("at", "until", "service", "kind", "count", "cause", "detail", "automatic")
_SCHEMA = """CREATE TABLE events (
    id INTEGER PRIMARY KEY, at REAL NOT NULL, until REAL, service TEXT NOT NULL, kind TEXT NOT NULL,
    count INTEGER NOT NULL, cause TEXT, detail TEXT NOT NULL, automatic INTEGER NOT NULL
)"""
_PRUNE = """DELETE FROM events WHERE id IN (
    SELECT id FROM (SELECT id, row_number() OVER ({} ORDER BY id DESC) AS age FROM events) WHERE age > ?
)"""


class SqliteEvents:
    """In `folder`, or in memory if there is none."""

    def __init__(self, folder: Path | None) -> None:
        path = folder and folder / "events.sqlite3"
        self._database = Database(
            path, version=VERSION, schema=[_SCHEMA], title="The event store", lost="earlier events"
        )

    def since(self, moment: float) -> Sequence[Occurrence]:
        if self._database.is_absent:
            return []
        query = f"SELECT {', '.join(_COLUMNS)} FROM events WHERE coalesce(until, at) >= ? ORDER BY at, id"
        kinds = get_args(OccurrenceKind)
        with self._database.transaction("DEFERRED") as database:
            return [
                Occurrence(
                    at=float(at),
                    until=None if until is None else float(until),
                    service=str(service),
                    kind=kind,
                    count=int(count),
                    cause=cause,
                    detail=str(detail),
                    automatic=bool(automatic),
                )
                for at, until, service, kind, count, cause, detail, automatic in database.execute(query, (moment,))
                if kind in kinds
            ]

    def add(self, occurrences: Sequence[Occurrence]) -> None:
        insert = f"INSERT INTO events ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
        with self._database.transaction() as database:
            database.executemany(insert, ([getattr(one, name) for name in _COLUMNS] for one in occurrences))
            database.execute(_PRUNE.format("PARTITION BY service"), (KEEP_ROWS_OF_A_SERVICE,))
            database.execute(_PRUNE.format(""), (KEEP_ROWS,))
