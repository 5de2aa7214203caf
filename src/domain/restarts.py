"""Restart rate and the crash-loop predicate.

A supervisor's restart counter is cumulative, counts deploys too, and outlives the uptime beside it, so
a rate comes from dated events. Where those cannot be read it comes from the counter's change between
two looks.
"""

from collections.abc import Iterable, Sequence

from attrs import frozen

HOUR = 3600.0
LOOP_RESTARTS = 2
LOOP_RATE = 5.0
STABLE_SECONDS = HOUR / LOOP_RATE
_SAMPLE_SPACING = 300.0
_TOO_SOON = 60.0


@frozen(kw_only=True)
class RestartRate:
    """`count` unplanned restarts in the last `seconds`.

    `gave_up` is true when the supervisor stopped trying less than 12 minutes ago.
    """

    count: int
    seconds: float
    gave_up: bool = False

    @property
    def per_hour(self) -> float:
        return self.count * HOUR / max(self.seconds, 1.0)


NO_RESTARTS = RestartRate(count=0, seconds=HOUR)


def rate_from_events(
    restarts: Iterable[float], *, since: float | None, now: float, gave_up_at: float | None = None
) -> RestartRate:
    """Count the restarts of the last hour.

    `since` is when the lifetime began, or the oldest moment that the events cover if that is later.
    """
    start = now - HOUR if since is None else max(since, now - HOUR)
    return RestartRate(
        count=sum(at >= start for at in restarts),
        seconds=now - start,
        gave_up=gave_up_at is not None and now - gave_up_at < STABLE_SECONDS,
    )


def is_crash_loop(rate: RestartRate | None, uptime_seconds: float | None) -> bool:
    """At least 2 unplanned restarts at more than 5 an hour, until a run has lasted 12 minutes.

    systemd gives up after 5 restarts, which after a long lifetime is exactly 5 an hour. Giving up is
    the supervisor's own verdict that they came too fast, so it stands in for the rate.
    """
    if rate is None or rate.count < LOOP_RESTARTS:
        return False
    if uptime_seconds is not None and uptime_seconds >= STABLE_SECONDS:
        return False
    return rate.per_hour > LOOP_RATE or rate.gave_up


Sample = tuple[float, int]
"""When a restart counter was read, and its value."""


def rate_from_counter(samples: Sequence[Sample], counter: int, now: float) -> RestartRate | None:
    """The counter's change since the oldest sample of the last hour, else since the newest before it."""
    usable = _usable(samples, counter, now)
    if not usable:
        return None
    at, before = next((sample for sample in usable if now - sample[0] <= HOUR), usable[-1])
    if counter == before and now - at < _TOO_SOON:
        return None  # A moment without a restart does not show that there are none.
    return RestartRate(count=counter - before, seconds=now - at)


def with_sample(samples: Sequence[Sample], counter: int, now: float) -> list[Sample]:
    """The samples worth keeping after this look: an hour's worth, five minutes apart."""
    kept = [sample for sample in _usable(samples, counter, now) if now - sample[0] <= HOUR]
    if not kept or now - kept[-1][0] >= _SAMPLE_SPACING:
        kept.append((now, counter))
    return kept


def _usable(samples: Sequence[Sample], counter: int, now: float) -> Sequence[Sample]:
    """No samples, if the counter was reset or the clock stepped back since they were taken."""
    return samples if all(at <= now and value <= counter for at, value in samples) else ()
