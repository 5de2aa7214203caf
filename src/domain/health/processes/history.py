"""What one look leaves for the next about a service's processes and ports. Most services leave nothing."""

from collections.abc import Collection, Mapping
from typing import Any

from attrs import asdict, evolve, fields, frozen

from ...loading import LoadError, load
from .losses import Worker

_DAY = 86400
MOST_KEPT = 4000
"""Histories, at about 100 bytes each. They go by their number, since a wrong date would make them all look old."""
_CHANGED_AFTER = 300
"""Seconds of listening without a usual port that make the change a deliberate one. A slow start takes less."""


@frozen(kw_only=True)
class Ports:
    """`usual` were all last seen during `run`. Some have been `missing_since` that time, in epoch seconds.

    `high` are its ports in the range that the kernel picks from. One that a second run has too was chosen.
    """

    run: str = ""
    usual: tuple[int, ...] = ()
    high: tuple[int, ...] = ()
    missing_since: float | None = None


@frozen(kw_only=True)
class History:
    """`worker` and `stuck` are true of `run` alone. `stuck` names what has been watched, and did not move."""

    run: str = ""
    worker: Worker | None = None
    stuck: tuple[str, ...] = ()
    ports: Ports = Ports()

    def during(self, run: str) -> "History":
        return self if run == self.run else History(run=run, ports=self.ports)


def with_ports(
    known: Ports, listening: Collection[int], *, ephemeral: range, run: str, uptime: float | None, now: float
) -> Ports:
    """What is usual, now that the service has been seen `listening`."""
    if not listening:
        return known
    high = tuple(sorted(port for port in listening if port in ephemeral))
    chosen = {*known.usual, *(known.high if run != known.run else ())}
    lasting = tuple(sorted(port for port in listening if port not in ephemeral or port in chosen))
    since = min(known.missing_since or now, now)
    without = now - since if run == known.run else uptime or 0
    if set(known.usual) <= set(lasting) or (lasting and without >= _CHANGED_AFTER):
        return Ports(run=run, usual=lasting, high=high)
    return evolve(known, missing_since=since)


def loaded(entry: object) -> History:
    """A missing or damaged entry is an empty history."""
    try:
        return History() if entry is None else load(History, entry, ignore_unknown=True)
    except LoadError:
        return History()


def dumped(history: History, now: float) -> dict[str, Any] | None:
    """None if there is nothing to keep. It is dated by the day, so that a look seldom has anything to write."""
    if history == History(run=history.run):
        return None
    return {"day": int(now // _DAY), **_plain(history)}


def _plain(value: Any) -> Any:
    if isinstance(value, History | Ports | Worker):
        own = asdict(value, recurse=False)
        return {one.name: _plain(own[one.name]) for one in fields(type(value)) if own[one.name] != one.default}
    return list(value) if isinstance(value, tuple) else value


def surplus(entries: Mapping[str, Any]) -> list[str]:
    """The keys of the entries that there is no room for: the damaged ones, then those that were seen longest ago."""

    def day(key: str) -> int:
        entry = entries[key]
        return entry["day"] if isinstance(entry, dict) and isinstance(entry.get("day"), int) else 0

    return sorted(entries, key=day)[:-MOST_KEPT]
