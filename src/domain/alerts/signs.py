"""Reads a service's row as a sign for its watch: its condition, and whether it has died since the last check."""

from typing import NamedTuple

from attrs import Factory, define, field, setters

from ..loading import Must
from ..services.restarts import NO_RESTARTS, respite_of
from ..services.service import Service
from .watch import PLANNED, WELL, Condition, Sign, Watch

_SAME_EXIT = 0.5
"""Seconds by which two readings of one exit's time may differ, since it is worked out from the monotonic clock."""
_SAME_RECORD = 1.0
"""pm2 dates its record to the second."""
_LONGEST_LOOK = 300.0
"""Seconds. A date that is further ahead than this comes from a clock that has since been set back."""
_EXITS_KEPT = 3
_END_OF_TIME = 253_402_300_800
"""The year 10000 in epoch seconds, which no date can reach."""
A_TIME = Must("a time", lambda at: abs(at) < _END_OF_TIME)


class Moment(NamedTuple):
    """When a check looked, `at` an epoch time of the service's machine, and the seconds `elapsed` since the last."""

    at: float
    elapsed: float


@define(kw_only=True, on_setattr=setters.NO_OP)
class ServiceWatch(Watch):
    """A watch, with what the last check saw of the service's runs. Those dates are in epoch seconds.

    `exits` are the dates of those that checks have lately seen, which a clock that is set back does not make new again.
    `respite` is how long a run must last to be unlike those of its last crash loop.
    """

    finishes: bool = False
    restarts: int | None = None
    lifetime: str = ""
    pid: int | None = None
    crashed_at: float = field(default=0.0, validator=A_TIME)
    exits: list[float] = Factory(list)
    stopped_at: float = 0.0
    respite: float = 0.0

    def sign_of(self, service: Service, moment: Moment, recorded_crash: float | None) -> Sign:
        """`recorded_crash` is the time of its latest crash in its supervisor's record. The row is noted as seen."""
        condition = self._condition(service, moment)
        died = self._note_deaths(service, moment) and self.condition != "idle"
        died |= self._note_crash(recorded_crash, moment, _SAME_RECORD) and "down" not in (self.condition, condition)
        self._note_exit(service.last_exit.at if service.last_exit else None)
        self.finishes, self.pid = service.is_a_job, service.pid
        if condition == "loop":
            self.respite = respite_of(service.rate or NO_RESTARTS, service.history)
        return Sign(
            "down" if died and condition == "stopped" and self.condition in WELL else condition,
            died=died,
            age=self._note_stop(service, moment) if condition == "stopped" else None,
            in_a_run=service.state == "running",
            outlasted=service.uptime_seconds is None or service.uptime_seconds >= self.respite,
        )

    def sign_of_absence(self, moment: Moment, recorded_crash: float | None, *, was_asked: bool) -> Sign:
        """For a service that its supervisor no longer lists. A job may vanish as it ends, unless it failed."""
        if self._note_crash(recorded_crash, moment, _SAME_RECORD) and not was_asked:
            return Sign("gone", died=True)
        if self.condition == "idle" or (self.finishes and self.condition in ("up", "unverified")):
            return Sign("idle")
        if self.condition in ("gone", "removed"):
            return Sign(self.condition)
        return Sign("removed" if was_asked or self.condition in PLANNED else "gone")

    def _condition(self, service: Service, moment: Moment) -> Condition:
        if service.problem:
            return _of_a_problem(service)
        if service.finishes and (service.doubt or (service.state == "starting" and service.schedule is None)):
            return self.condition  # A job has shown nothing until its run is over.
        if not service.active and service.state == "stopped":
            return self._at_rest(service, moment)
        if service.state == "starting" and not service.finishes:
            return "idle" if self.condition == "idle" else "starting"
        if service.doubt and self.condition == "failing" and service.pid == self.pid:
            return "failing"  # Losing sight of a run that was failing is no recovery.
        return "unverified" if service.doubt else "up"

    def _at_rest(self, service: Service, moment: Moment) -> Condition:
        """A service that is at rest and is no problem has recovered only if a later run has finished."""
        ended = service.last_exit.at if service.last_exit else None
        if self.condition == "idle" or (service.is_a_job and self.condition in ("up", "unverified")):
            return "idle"
        if service.seems_done and self.condition in ("up", "unverified"):
            return "down"
        has_run = service.is_a_job if ended is None else not self._is_known(ended, _SAME_EXIT)
        return "idle" if has_run and (service.is_a_job or service.seems_done) else "stopped"

    def _note_deaths(self, service: Service, moment: Moment) -> bool:
        """Whether its row shows a new death. A counter also counts deploys, but those begin a lifetime."""
        exits = [one.last_exit for one in service.instances or (service,) if one.last_exit]
        unasked = [end for end in exits if end.failed or (end.reason is None and not service.is_a_job)]
        counted = self.restarts is not None and (service.restarts or 0) > self.restarts
        unplanned = counted and service.lifetime == self.lifetime and all(end.reason != "stopped" for end in exits)
        self.restarts, self.lifetime = service.restarts, service.lifetime
        can_compare = self.crashed_at > 0 or self.condition != "down"
        dated = self._note_crash(max((end.at or 0 for end in unasked), default=0), moment, _SAME_EXIT) and can_compare
        if service.is_a_job:
            return dated and service.problem
        return (unplanned or dated) and (service.active or service.problem)

    def _note_crash(self, at: float | None, moment: Moment, slack: float) -> bool:
        is_new = at is not None and self._is_new(at, moment, slack)
        self.crashed_at = max(at or 0, self.crashed_at)
        self._note_exit(at)
        return is_new

    def _note_exit(self, at: float | None) -> None:
        if at:
            self.exits = [*(one for one in self.exits if abs(one - at) > _SAME_EXIT), at][-_EXITS_KEPT:]

    def _is_known(self, at: float, slack: float) -> bool:
        return any(abs(at - one) <= slack for one in (self.crashed_at, *self.exits))

    def _is_new(self, at: float, moment: Moment, slack: float) -> bool:
        """Whether a crash came after the latest known one or, if that is dated ahead, since the last check."""
        if at > self.crashed_at + slack:
            return True
        is_recent = moment.at - moment.elapsed < at <= moment.at + _LONGEST_LOOK
        return self.crashed_at > moment.at and is_recent and not self._is_known(at, slack)

    def _note_stop(self, service: Service, moment: Moment) -> float | None:
        """For how long it has been stopped, unless that is the stop which the last check saw."""
        at = (service.last_exit and service.last_exit.at) or 0.0
        is_known = self.condition in PLANNED and (not at or abs(at - self.stopped_at) <= _SAME_EXIT)
        self.stopped_at = at
        return None if is_known else min(max(moment.at - at, 0), moment.elapsed) if at else 0


def _of_a_problem(service: Service) -> Condition:
    if service.crash_loop:
        return "loop"
    if service.health == "failing":
        return "stopping" if service.stopping else "failing"
    return "stopped" if service.stopped_on_request else "down"
