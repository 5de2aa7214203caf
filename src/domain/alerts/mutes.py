"""A request to send no alerts about a service for a while."""

from collections.abc import Collection, Mapping

from attrs import frozen

from ..errors import NurseError
from ..moments import seconds_in
from ..redaction import one_line

_DAY = 86400
_LONGEST_DAYS = 30
"""Enough for a long holiday. A mute that outlasts the memory of having set it is a lost alert."""


@frozen(kw_only=True)
class Mute:
    """No alerts are sent about the `service` with this key `until` that time, in epoch seconds."""

    service: str
    until: float


def is_muted(subject: str, muted: Collection[str]) -> bool:
    """Whether a mute covers a service's key, or a supervisor's or a host's name. `web1/` covers all of that host."""
    return subject in muted or f"{subject.partition('/')[0]}/" in muted


def length_of(duration: str) -> float:
    """The seconds for which a mute lasts. Raises NurseError unless `duration` is one that a mute may have."""
    seconds, shown = seconds_in(duration), one_line(duration, 40)
    if not seconds:
        raise NurseError(f"A mute cannot last '{shown}': that is no length of time.", "Give one such as 30m, 2h or 3d.")
    if seconds > _LONGEST_DAYS * _DAY:
        raise NurseError(
            f"A mute lasts {_LONGEST_DAYS} days at most, and {shown} is longer.",
            f"Give {_LONGEST_DAYS}d or less, and mute it again when that ends.",
        )
    return seconds


def unexpired(stored: Mapping[str, object], now: float) -> tuple[Mute, ...]:
    """The mutes in force, the first to end first. `stored` gives each key's end.

    An entry that no mute could have made is damaged, or was dated by a wrong clock, and silences nothing.
    """
    latest = now + (_LONGEST_DAYS + 1) * _DAY  # The extra day is for a clock that has been set back since.
    ends = [(until, key) for key, until in stored.items() if isinstance(until, int | float) and now < until <= latest]
    return tuple(Mute(service=key, until=until) for until, key in sorted(ends) if key.isprintable())
