"""The state machine that decides what is told of one service, supervisor or host, and when.

It keeps one promise: within 15 minutes the last thing told is true, and bad news waits no longer than for a second
check. So it remembers the subject's condition and what was last told, and speaks whenever the two differ:

    worse than was told    at once. For a reader who is `patient`, a requested stop waits 10 minutes and a service that
                           has vanished waits for the next check, since either may be a deploy.
    better than was told   at once, until the third unplanned fall in an hour. From then on, once it has lasted 10
                           minutes. After a crash loop, once a run has outlasted those of the loop.
    a crash that is over   as it happens. In a quick series the third is told as flapping, which lasts until it settles.

Times are seconds on a clock of the checks' own, which never steps back.
"""

from typing import Literal, NamedTuple, get_args

from attrs import Factory, define, setters

from ..services.restarts import HOUR

Kind = Literal[
    "down", "failing", "loop", "gone", "recovered", "crashed", "flapping", "unverified", "unreadable", "readable"
]
_Fault = Literal["failing", "gone", "down", "loop", "unreadable"]
_Planned = Literal["stopping", "stopped", "removed", "starting"]
Condition = Literal["idle", "up", "unverified", _Planned, _Fault]
"""`idle` is at rest and not missed. A planned one follows a request, as `removed` does and `gone` does not."""
Told = Literal[Condition, "flapping", "outdated"]
"""`outdated` is bad news that a repair or a mute has overtaken, so that however it stands next is told."""

SETTLE_SECONDS = 600.0
FLAPS = 3
WELL: tuple[Told, ...] = ("idle", "up")
PLANNED: tuple[Told, ...] = get_args(_Planned)
_FAULTS: tuple[Told, ...] = get_args(_Fault)


class _Statement(NamedTuple):
    """How a condition is told, how bad it is, and the other conditions of which that is true enough."""

    kind: Kind
    gravity: int
    covers: tuple[Condition, ...] = ()


_NOT_RUNNING: tuple[Condition, ...] = ("stopping", "stopped", "starting")
_STATEMENTS: dict[Told, _Statement] = {
    "idle": _Statement("recovered", 0, ("up", "unverified")),
    "up": _Statement("recovered", 0, ("idle", "unverified")),
    "unverified": _Statement("unverified", 1),
    "outdated": _Statement("down", 2),
    "flapping": _Statement("flapping", 2),
    "stopping": _Statement("failing", 3, ("failing",)),
    "failing": _Statement("failing", 3, ("stopping",)),
    "starting": _Statement("down", 4, _NOT_RUNNING),
    "stopped": _Statement("down", 4, _NOT_RUNNING),
    "removed": _Statement("gone", 5, ("gone", *_NOT_RUNNING)),
    "gone": _Statement("gone", 5, ("removed", *_NOT_RUNNING)),
    "down": _Statement("down", 6, _NOT_RUNNING),
    "loop": _Statement("loop", 7, ("down", *_NOT_RUNNING)),
    "unreadable": _Statement("unreadable", 6),
}


class Sign(NamedTuple):
    """What one check saw of a subject.

    With `died`, a run has ended unasked since the last check. `age` is for how long a planned condition has held,
    where it has begun anew. With `in_a_run` the service is running, and with `outlasted` it has been for longer than
    the runs of its last loop.
    """

    condition: Condition
    died: bool = False
    age: float | None = None
    in_a_run: bool = False
    outlasted: bool = True


@define(kw_only=True, on_setattr=setters.NO_OP)
class Watch:
    """One subject. `told` is the last that a check printed of it, and `paged` the last that was sent as an alert.

    Its `condition` has held `since` then, it was last seen at fault at `bad_at`, and `falls` are its latest.
    """

    condition: Condition = "idle"
    since: float = 0
    bad_at: float = 0
    falls: list[float] = Factory(list)
    told: Told = "up"
    paged: Told = "up"

    def see(self, sign: Sign, now: float) -> None:
        before, self.condition = self.condition, sign.condition
        if sign.age is not None:
            self.since = now - sign.age
        elif before != sign.condition and not (before in PLANNED and sign.condition in PLANNED):
            self.since = now
        # A loop counts as one for 12 minutes after its last death, and those are no further wait.
        if sign.died or (sign.condition in _FAULTS and not (before == sign.condition == "loop" and sign.in_a_run)):
            self.bad_at = now
        self.falls = [at for at in self.falls if now - at < HOUR]
        if _has_fallen(before, sign):
            self.falls = [*self.falls, now][-FLAPS:]

    def news(self, told: Told, sign: Sign, now: float, *, patient: bool) -> tuple[Kind | None, Told]:
        """What to say, if anything, to a reader who was last `told` that, and what they then know."""
        condition, said = self.condition, _STATEMENTS[told]
        if self.is_waiting(now, patient=patient) or condition == told or condition in said.covers:
            return self._of_a_death(told, now) if sign.died else (None, told)
        if _STATEMENTS[condition].gravity > said.gravity or self._has_improved(told, sign, now):
            return _STATEMENTS[condition].kind, condition
        return None, told

    def is_waiting(self, now: float, *, patient: bool) -> bool:
        """Whether it is not running, and may just be in the middle of a deploy."""
        if self.condition == "gone":
            return patient and now == self.since
        waits = self.condition in PLANNED and (patient or self.condition == "starting")
        return waits and now - self.since < SETTLE_SECONDS

    @property
    def is_flapping(self) -> bool:
        return len(self.falls) >= FLAPS

    @property
    def trouble(self) -> Kind | None:
        """What is wrong, as far as alerts have said so."""
        if self.paged in WELL:
            return None
        if self.condition in _FAULTS:
            return _STATEMENTS[self.condition].kind
        return "flapping" if self.is_flapping and self.condition in WELL else _STATEMENTS[self.paged].kind

    @property
    def kind(self) -> Kind:
        """How its present condition is told."""
        return _STATEMENTS[self.condition].kind

    def outdate(self) -> None:
        """Note that bad news which was told may no longer be what its readers believe."""
        self.told = self.told if self.told in WELL else "outdated"
        self.paged = self.paged if self.paged in WELL else "outdated"

    def _of_a_death(self, told: Told, now: float) -> tuple[Kind | None, Told]:
        """A death that leaves it as it was said to be."""
        if self.condition in _FAULTS:
            has_fallen_again = self.condition == told == "down" and self.falls[-1:] == [now]
            return ("down" if has_fallen_again and not self.is_flapping else None), told
        if told not in (*WELL, "unverified"):
            return None, told
        is_a_series = self.is_flapping and now - self.falls[-2] < SETTLE_SECONDS
        return ("flapping", "flapping") if is_a_series else ("crashed", told)

    def _has_improved(self, told: Told, sign: Sign, now: float) -> bool:
        if self.condition in WELL:
            is_doubtful = self.is_flapping or told == "flapping" or (told == "loop" and not sign.outlasted)
            return not is_doubtful or now - self.bad_at >= SETTLE_SECONDS
        is_doubtful = self.is_flapping or self.condition == "unverified"
        return not is_doubtful or now - self.since >= SETTLE_SECONDS


def _has_fallen(before: Condition, sign: Sign) -> bool:
    """Whether an unplanned outage has begun. One that only gets worse, or a loop that goes on, is the same outage."""
    if before not in _FAULTS:
        return sign.died or sign.condition in _FAULTS
    came_up_failing = sign.condition == "failing" != before
    return came_up_failing or (sign.died and before == sign.condition == "down")
