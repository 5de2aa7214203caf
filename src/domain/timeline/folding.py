"""Makes one entry of a loop, and one account of what is both stored and still in a supervisor's record.

A loop is a service's crashes with less than 12 minutes between them and no deliberate act in between. It has one
entry for each cause. The restarts inside it are left out, and the one that ends it is kept. Checks store loops in
pieces, which fold in the same way.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import ceil, floor

from attrs import evolve

from ..services.restarts import STABLE_SECONDS
from .occurrences import Occurrence

_ACTS_TOLD_APART = 6
"""Three restarts in a row are told one by one. More, as by a file watcher, are counted."""
_SAME_BOOT = 120.0
"""Seconds by which two sources may differ on one boot, since the clock is set soon after it."""


def by_service(occurrences: Iterable[Occurrence]) -> dict[str, list[Occurrence]]:
    """Each service's occurrences, oldest first. Those of one moment keep their order."""
    grouped = defaultdict(list)
    for one in sorted(occurrences, key=lambda one: one.at):
        grouped[one.service].append(one)
    return grouped


def fold(occurrences: Sequence[Occurrence]) -> list[Occurrence]:
    """The entries that these make, oldest first."""
    place = {one: number for number, one in enumerate(occurrences)}
    groups = [
        group
        for service, own in by_service(occurrences).items()
        for group in (_groups(own) if service else ([one] for one in own))
    ]
    return [_joined(group) for group in sorted(groups, key=lambda group: (group[0].at, place[group[0]]))]


def _groups(own: Sequence[Occurrence]) -> Iterator[list[Occurrence]]:
    for spell in _spells(own):
        if _is_unplanned(spell[0]):
            yield from _alike(one for one in spell if one.kind != "started" or one is spell[-1])
        elif len(spell) > _ACTS_TOLD_APART:
            yield from _alike(spell)
        else:
            yield from ([one] for one in spell)


def _spells(own: Sequence[Occurrence]) -> list[list[Occurrence]]:
    """One service's occurrences, cut into loops, rows of deliberate starts and stops, and single others."""
    spells: list[list[Occurrence]] = []
    reached = 0.0
    for one in own:
        before = spells[-1][-1] if spells else None
        alike = before is not None and _is_unplanned(before) == _is_unplanned(one)
        apart = before is None or not {before.kind, one.kind}.isdisjoint(("repair", "failing"))
        # A job's runs have no stop between them, however far apart they are.
        runs_again = before is not None and before.kind == one.kind == "started" and not one.automatic
        if alike and not apart and (runs_again or one.at - reached < STABLE_SECONDS):
            spells[-1].append(one)
        else:
            spells.append([one])
        reached = max(reached, one.last)
    return spells


def _is_unplanned(one: Occurrence) -> bool:
    return one.kind in ("crashed", "gave_up") or one.automatic


def _alike(occurrences: Iterable[Occurrence]) -> Iterable[list[Occurrence]]:
    groups = defaultdict(list)
    for one in occurrences:
        groups[one.kind, one.cause].append(one)
    return groups.values()


def _joined(group: Sequence[Occurrence]) -> Occurrence:
    if len(group) == 1:
        return group[0]
    count, until = sum(one.count for one in group), max(one.last for one in group)
    return evolve(group[0], count=count, until=until, detail=group[-1].detail)


def not_stored(logged: Sequence[Occurrence], stored: Sequence[Occurrence]) -> list[Occurrence]:
    """Those of `logged` that no stored entry stands for.

    An entry stands for as many as it counts and no more, since a record may date many crashes to one second.
    """
    sorts = defaultdict(list)
    for one in sorted(logged, key=lambda one: one.at):
        sorts[_sort_of(one)].append(one)
    known: set[Occurrence] = set()
    # Where a loop has several causes, the entry that ends first has the fewest crashes to choose from.
    for entry in sorted(stored, key=lambda entry: entry.last):
        alike, left = sorts[_sort_of(entry)], entry.count
        for number in range(bisect_left(alike, entry.at, key=lambda one: one.at), len(alike)):
            if not left or alike[number].at > entry.last:
                break
            left -= alike[number] not in known
            known.add(alike[number])
    loops = by_service(entry for entry in stored if entry.kind == "crashed")
    return [one for one in logged if one not in known and not _restarts_within(one, loops.get(one.service, ()))]


def _sort_of(one: Occurrence) -> tuple[str, str, bool]:
    return one.service, one.kind, one.kind == "started" and one.automatic


def _restarts_within(one: Occurrence, loops: Sequence[Occurrence]) -> bool:
    """Whether it is one of the restarts that were left out of a stored loop."""
    if one.kind != "started" or not one.automatic:
        return False
    after = bisect_left(loops, one.at + STABLE_SECONDS, key=lambda loop: loop.at)
    return after > 0 and one.at <= loops[after - 1].last


def distinct_boots(occurrences: Iterable[Occurrence]) -> list[Occurrence]:
    """The occurrences, without any boot that an earlier one of them already tells of."""
    kept: list[Occurrence] = []
    boots: list[float] = []
    for one in occurrences:
        if one.kind != "boot" or all(abs(one.at - at) > _SAME_BOOT for at in boots):
            kept.append(one)
            boots += [one.at] * (one.kind == "boot")
    return kept


def between(occurrences: Iterable[Occurrence], since: float, until: float) -> Iterator[Occurrence]:
    """What falls in that time. A stored loop that crosses either end is taken to have been regular."""
    for one in occurrences:
        if since <= one.at and one.last <= until:
            yield one
        elif one.count > 1 and one.at < one.last and one.at <= until and since <= one.last:
            step = (one.last - one.at) / (one.count - 1)
            first = max(ceil((since - one.at) / step), 0)
            last = one.count - 1 if one.last <= until else floor((until - one.at) / step)
            if first <= last:
                yield evolve(one, at=one.at + first * step, until=one.at + last * step, count=last - first + 1)
