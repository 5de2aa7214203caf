"""When a service in a crash loop may be tried once more: its cause has cleared, or it has changed since it last failed.

A try that fails uses its ground up. A change is then older than the last failure, and a cleared cause is on record.
"""

from collections.abc import Iterable, Sequence

from ..diagnosis.findings import Diagnosis
from ..quantities import duration
from ..services.restarts import HOUR, RestartHistory
from ..services.service import Service
from ..timeline.prior_changes import Trace
from .values import Plan, Record, Stamp

ONE_TRY = "It gets one try despite the loop guard, because"


def ground_in_a_check(diagnosis: Diagnosis, records: Iterable[Record], now: float) -> str | None:
    """The plan's sentence, if the cause was checked as cleared. `records` are those of this service."""
    checks = [one.check for one in (diagnosis.last_failure, *diagnosis.findings[:1]) if one and one.check]
    cleared = [one for one in checks if one.status == "cleared"]
    if not cleared or any(one.status == "confirmed" for one in checks) or _has_had_its_try(records, now):
        return None
    return f"{ONE_TRY} its cause has cleared: {cleared[0].detail}"


def _has_had_its_try(records: Iterable[Record], now: float) -> bool:
    """Whether it was given one within the hour over which restarts count."""
    made = (one for one in records if one.outcome not in ("refused", "denied") and now - one.at < HOUR)
    return any(ONE_TRY in (one.summary or "") for one in made)


def ground_in_a_change(
    plan: Plan, traces: Sequence[Trace], attempts: Sequence[Stamp], *, started: float | None, now: float
) -> str | None:
    """The plan's sentence, if one of the `traces` is newer than the last failure and than any attempt.

    `started` is when the run that last failed began, where that is known more exactly than when it ended.
    """
    if plan.reloads_definitions:
        return f"{ONE_TRY} its definition has been edited, and no run has had that change."
    if (failed := _last_failure(plan.service, now)) is None:
        return None
    tried = max((one.epoch for one in attempts), default=0)
    for trace in sorted(traces, key=_moment, reverse=True):
        if failed % 1 == 0 and (started is None or trace.kind in ("environment", "lock_file")):
            since = failed + 1  # It is dated to the second, in which the run itself may have written the file.
        else:
            since = max(failed, started or 0)
        if max(since, tried) < _moment(trace) <= now + 1:
            ago = duration(max(now - _moment(trace), 0))
            return f"{ONE_TRY} {trace.subject} was {trace.verb} {ago} ago, and no run has failed with that change."
    return None


def _moment(trace: Trace) -> float:
    """A rollback may bring back a file's old date, but not that of its inode."""
    return trace.touched or trace.at


def _last_failure(service: Service, now: float) -> float | None:
    """Where nothing dates its deaths, the last one came before the present run."""
    moments: list[float] = []
    for one in service.instances or (service,):
        history = one.history or RestartHistory()
        ended = one.last_exit.at if one.last_exit else None
        dated = [at for at in (ended, history.gave_up_at, *history.restarts[-1:]) if at]
        if one.uptime_seconds is not None and (one.loop_unknown or not dated):
            dated.append(now - one.uptime_seconds)
        moments += dated
    return max(moments, default=None)
