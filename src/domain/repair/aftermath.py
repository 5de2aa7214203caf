"""Tells what else went down during a repair, from a look at every supervisor before it and one after."""

from attrs import evolve

from ..quantities import first_few
from ..services.service import Service
from ..services.table import Table
from .values import Repair

_NAMED = 5


def with_aftermath(repair: Repair, before: Table, after: Table) -> Repair:
    """The repair with what went down. What its plan did not name is told in its reason too, which the ledger keeps."""
    plan, now = repair.plan, {one.id: one for one in after.services}
    silent = {one.supervisor: one.prefix for one in after.unread if not one.absent}
    were_up = [one for one in before.services if _was_up(one) and not (plan and one.id == plan.service.id)]
    unseen = [one for one in were_up if one.id not in now and one.id.owner in silent]
    down = [one for one in were_up if one not in unseen and _has_ended(one, now.get(one.id))]
    foreseen = {one.id for one in plan.takes_down} if plan else set()
    reason, warnings = repair.reason, repair.warnings
    if surprises := [one.key for one in down if one.id not in foreseen]:
        reason += f" {first_few(surprises, _NAMED)} went down too, which the plan did not name."
    if unseen:
        names = first_few([one.key for one in unseen], _NAMED)
        warnings += (f"It is not known whether {names} went down: the supervisor no longer answers.",)
    return evolve(repair, reason=reason, warnings=warnings, went_down=tuple(one.key for one in down))


def _was_up(service: Service) -> bool:
    """Whether it was up, and not about to end, as a job that is at work is."""
    at_work = service.finishes and (service.state == "starting" or service.schedule is not None)
    is_up = any(one.state in ("running", "starting") for one in service.instances or (service,))
    return is_up and not (at_work or service.stopping)


def _has_ended(before: Service, after: Service | None) -> bool:
    """Whether any run of it has ended, even if another has begun. One that has become a problem counts too."""
    if after is None:
        return True
    if before.loop_unknown or (before.crash_loop and not before.was_looping):
        return after.stopped_on_request  # Its runs end by themselves.
    if before.instances:
        now = {one.name: one for one in after.instances or (after,)}
        return any(_has_ended(one, now.get(one.name)) for one in before.instances if one.active)
    replaced = None not in (before.pid, after.pid) and before.pid != after.pid and before.state == "running"
    is_up = after.state in ("running", "starting") and not after.stopping
    return replaced or not is_up or (bool(after.symptoms) and not before.symptoms)
