"""What the operator asks to have looked at, and what a probe answers."""

from typing import Literal

from attrs import evolve, field, frozen

from ...gaps import Gap

TIMEOUT_SECONDS = 3.0
"""A health endpoint answers in milliseconds. Kubernetes allows 1 s, which a busy small machine often misses."""
GRACE_SECONDS = 20.0
"""Longer than most programs take to listen, and a third of the time for which a repair waits."""

Outcome = Literal["passed", "failed", "not_run"]


@frozen(kw_only=True)
class Probe:
    """`target` is the URL alone, or the command's words. It may hold secrets, so only `shown` is shown or stored."""

    kind: Literal["http", "tcp", "command"]
    shown: str
    target: tuple[str, ...] = field(default=(), repr=False)
    timeout_seconds: float = TIMEOUT_SECONDS


@frozen(kw_only=True)
class Heartbeat:
    """A file that the service writes or touches at least once in every `max_age_seconds`."""

    file: str
    max_age_seconds: float


@frozen(kw_only=True)
class Entry:
    """One `[services."NAME"]` table. One that is `unusable` has a mistake, and nothing of it is known but its name."""

    name: str
    probe: Probe | None = None
    heartbeat: Heartbeat | None = None
    logs: tuple[str, ...] = ()
    grace_seconds: float = GRACE_SECONDS
    unusable: bool = False


@frozen(kw_only=True)
class Settings:
    """As much of `[services]` as can be used, and the `fault` in config.toml if it has one.

    `names_known` is false when that fault hides which services have an entry.
    """

    entries: tuple[Entry, ...] = ()
    fault: Gap | None = None
    names_known: bool = True


def without_targets(settings: Settings) -> Settings:
    """The settings as they may be stored. They no longer say what to run or where to connect."""
    entries = (evolve(one, probe=one.probe and evolve(one.probe, target=())) for one in settings.entries)
    return evolve(settings, entries=tuple(entries))


@frozen
class Answer:
    """What came of a probe's last try, after `tries` of them in `seconds`.

    `detail` is a clause in nurse's own words. It holds nothing that the service or the command wrote.
    """

    outcome: Outcome
    detail: str = ""
    tries: int = 1
    seconds: float = 0.0
