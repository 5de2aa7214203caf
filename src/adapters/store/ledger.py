"""The Ledger port, in SQLite. A damaged ledger is never mended or replaced here, since that would end cooldowns."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from math import isfinite
from pathlib import Path

from attrs import asdict

from ...domain.errors import NurseError
from ...domain.redaction import one_line
from ...domain.repair.guards import BUDGETED, MAX_COOLDOWN
from ...domain.repair.values import Outcome, Record, Refusal, Stamp
from .database import Database
from .documents import parse_json
from .files import MAX_STATE_BYTES, read_file

VERSION = 1
KEEP_ROWS = 1000
KEEP_SECONDS = 90 * 86400

_COLUMNS = ("at", "service", "action", "outcome", "reason", "asked_by", "headline", "summary")
# `monotonic` is set on attempts alone; `budgeted` marks those that count towards the limits. The column
# `boot`, the id of an attempt's boot, is added on first use: releases that do not know it can share the file.
_SCHEMA = """CREATE TABLE repairs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, service TEXT NOT NULL, action TEXT NOT NULL,
    outcome TEXT NOT NULL, reason TEXT NOT NULL, asked_by TEXT NOT NULL, headline TEXT, summary TEXT,
    evidence TEXT NOT NULL, monotonic REAL, budgeted INTEGER NOT NULL
)"""


class SqliteLedger:
    """In `folder`, or in memory if there is none. `boot` tells this boot of the machine from others, if known."""

    def __init__(self, folder: Path | None, boot: str | None = None) -> None:
        self._boot = boot
        self._folder = folder
        self._database = Database(
            None if folder is None else folder / "ledger.sqlite3",
            version=VERSION,
            schema=[_SCHEMA],
            title="The ledger",
            lost="cooldowns or history",
        )

    def attempts(self, key: str) -> Sequence[Stamp]:
        with self._database.transaction() as database:
            return self._attempts(database, key)

    def reserve(
        self, record: Record, monotonic: float, guard: Callable[[Sequence[Stamp]], Refusal | None]
    ) -> int | Refusal:
        with self._database.transaction() as database:
            refusal = guard(self._attempts(database, record.service))
            return refusal or _insert(database, record, monotonic=monotonic, boot=self._boot)

    def settle(self, reservation: int, outcome: Outcome, reason: str) -> None:
        with self._database.transaction() as database:
            database.execute("UPDATE repairs SET outcome = ?, reason = ? WHERE id = ?", (outcome, reason, reservation))

    def note(self, record: Record) -> None:
        with self._database.transaction() as database:
            _insert(database, record, monotonic=None)

    def history(self) -> Sequence[Record]:
        if self._database.is_absent:
            return []
        with self._database.transaction("DEFERRED") as database:
            rows = database.execute(f"SELECT {', '.join(_COLUMNS)}, evidence FROM repairs ORDER BY id DESC").fetchall()
            return [
                Record(**dict(zip(_COLUMNS, row, strict=False)), evidence=tuple(json.loads(row[-1]))) for row in rows
            ]

    def _attempts(self, database: sqlite3.Connection, key: str) -> list[Stamp]:
        if not database.execute("SELECT 1 FROM pragma_table_info('repairs') WHERE name = 'boot'").fetchone():
            database.execute("ALTER TABLE repairs ADD COLUMN boot TEXT")
        query = "SELECT at, monotonic, boot != ? FROM repairs WHERE service = ? AND budgeted"
        rows = database.execute(query, (self._boot, key))
        inherited = [] if self._folder is None else _legacy_attempts(self._folder, key)
        return [Stamp(float(at), float(monotonic), bool(rebooted)) for at, monotonic, rebooted in rows] + inherited


def _insert(database: sqlite3.Connection, record: Record, **clock: float | str | None) -> int:
    """`clock` holds `monotonic`, which is None for a refusal or a denial, and for an attempt `boot`."""
    monotonic = clock["monotonic"]
    budgeted = monotonic is not None and record.action in BUDGETED
    row = asdict(record) | clock | {"evidence": json.dumps(record.evidence), "budgeted": budgeted}
    added = database.execute(f"INSERT INTO repairs ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
    # Attempts and refusals are kept apart, so that a flood of refusals pushes out no attempt. An attempt is kept
    # while it is recent by either clock, so that a wrong date frees no cooldown.
    kind = "monotonic IS NULL" if monotonic is None else "monotonic IS NOT NULL"
    counts = "budgeted AND (:at - at < :longest OR :monotonic - monotonic BETWEEN 0 AND :longest)"
    database.execute(
        f"DELETE FROM repairs WHERE {kind} AND NOT ({counts}) AND (:at - at > {KEEP_SECONDS} OR id NOT IN "
        f"(SELECT id FROM repairs WHERE {kind} ORDER BY id DESC LIMIT {KEEP_ROWS}))",
        {"at": record.at, "monotonic": monotonic, "longest": MAX_COOLDOWN},
    )
    return added.lastrowid or 0


def _legacy_attempts(folder: Path, key: str) -> list[Stamp]:
    """When the older hermes-nurse plugin restarted a service. Raises NurseError if its file cannot be read."""
    path = folder / "restart-ledger.json"
    try:
        content = read_file(path, MAX_STATE_BYTES)
        restarts = parse_json([content]) if content.strip() else {}
        times = [float(at) for name in _legacy_names(key) for at in list.copy(restarts.get(name, []))]
        if not all(map(isfinite, times)):
            raise ValueError("a time is not a number")
    except FileNotFoundError:
        return []
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise NurseError(
            f'{path} cannot be read as {{"pm2:api": [epoch seconds, ...]}}: {one_line(str(error)[:1000])}.',
            "Have a person mend or remove it.",
        ) from error
    return [Stamp(at) for at in times]


def _legacy_names(key: str) -> set[str]:
    """That plugin knew no scopes, and wrote a unit's name as it was typed."""
    prefix, _, name = key.partition(":")
    if prefix not in ("systemd", "system"):
        return {key}
    return {key, f"systemd:{name}", f"systemd:{name.removesuffix('.service')}"}
