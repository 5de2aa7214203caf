"""Turns what a check of 0.1 or 0.2 stored into today's watches, so that nothing it told is told again or left open."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from attrs import Factory, asdict, field, frozen

from ..loading import Must, load
from .watch import A_TIME

_Condition = Literal["up", "idle", "down", "failing", "loop", "gone"]


@frozen(kw_only=True)
class _OldService:
    """A service as it was stored. One that was `flapping` had last been `told` that, or else the condition there."""

    condition: _Condition = "idle"
    finishes: bool = False
    restarts: int | None = None
    lifetime: str = ""
    crashed_at: float = 0.0
    changed: list[float] = field(factory=list, validator=Must("a list of times", lambda at: all(map(A_TIME.test, at))))
    flapping: bool = False
    told: Literal["", _Condition] = ""


@frozen(kw_only=True)
class _OldCheck:
    at: float = 0.0
    services: dict[str, _OldService] = Factory(dict)
    unread: frozenset[str] = frozenset()
    unseen: frozenset[str] = frozenset()
    muted: frozenset[str] = frozenset()
    hosts: dict[str, dict[str, Any]] = Factory(dict)
    silent: frozenset[str] = frozenset()


def migrated(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The old snapshot in today's format. Raises LoadError if it is damaged."""
    check = load(_OldCheck, stored, ignore_unknown=True)
    hosts = {name: _machine(load(_OldCheck, one, ignore_unknown=True)) for name, one in check.hosts.items()}
    return _machine(check) | {"at": check.at, "links": _unreadable(check.silent), "hosts": hosts}


def _machine(check: _OldCheck) -> dict[str, Any]:
    return {
        "services": {key: _watch(one, check.at, is_muted=key in check.muted) for key, one in check.services.items()},
        "sources": _unreadable(check.unread),
        "gaps": _unreadable(check.unseen),
    }


def _watch(service: _OldService, at: float, *, is_muted: bool) -> dict[str, Any]:
    told: str = (service.told or "flapping") if service.flapping else service.condition
    told = "outdated" if is_muted and told not in ("up", "idle") else told
    since = max(service.changed, default=at) - at
    same = asdict(service, filter=lambda field, _: field.name not in ("changed", "flapping"))
    return same | {"told": told, "paged": told, "since": since, "bad_at": since}


def _unreadable(subjects: Iterable[str]) -> dict[str, dict[str, str]]:
    return {subject: dict.fromkeys(("condition", "told", "paged"), "unreadable") for subject in subjects}
