"""Keeps the plans that wait for a yes, in the snapshot called `plans`.

A token is random text that stands for one stored deed. It carries no authority: whoever holds it still needs an
approver, and the guards are asked again.
"""

from collections.abc import Callable, Container

from attrs import asdict, frozen

from ...domain.errors import NurseError
from ...domain.loading import LoadError, load
from ...domain.repair.values import Deed, Stamp
from ...domain.services.identity import SupervisorId
from ...ports import Clock, Snapshots
from .planning import stamp

LIFETIME_SECONDS = 900
"""Three times what a Hermes approval card waits. After that a plan's diagnosis is too old to decide by."""
_PLANS = "plans"
_MAX_WAITING = 256
_PLAN_AGAIN = "Plan the repair again."


@frozen(kw_only=True)
class _Waiting:
    """An approvable plan, and when its token was issued."""

    deed: Deed
    issued: Stamp

    def has_expired(self, now: Stamp) -> bool:
        """Whether it is too old by either clock, so that no step of the date, suspend or reboot lengthens its life."""
        ages = (now.epoch - self.issued.epoch, (now.monotonic or 0) - (self.issued.monotonic or 0))
        return not all(0 <= age <= LIFETIME_SECONDS for age in ages)


@frozen
class Tokens:
    """Issues and spends the tokens of plans. Every method raises NurseError if the snapshots cannot be used."""

    snapshots: Snapshots
    clock: Clock
    random_text: Callable[[], str]

    def issue(self, deed: Deed) -> str:
        token = f"plan-{self.random_text()}"
        with self.snapshots.edit(_PLANS) as stored:
            stored[token] = asdict(_Waiting(deed=deed, issued=stamp(self.clock)))
            for oldest in list(stored)[:-_MAX_WAITING]:
                del stored[oldest]
        return token

    def spend(self, token: str, supervisors: Container[SupervisorId]) -> Deed:
        """The deed that `token` stands for. Of callers that race, one gets it; the others get NurseError.

        A token for a service of none of these `supervisors` is left for a caller that has the right one.
        """
        if not isinstance(token, str):
            problem = f"This token is not known: it is of type {type(token).__name__}, and a token is text."
            raise NurseError(problem, "Pass the plan's `token`.")
        with self.snapshots.edit(_PLANS) as stored:
            waiting = _load(stored.pop(token, None))
            if waiting is not None and waiting.deed.service.owner not in supervisors:
                raise NurseError(
                    f"This token is for {waiting.deed.service.key}, whose supervisor is not one of those in use here.",
                    "Carry it out in the program that planned it.",
                )
        if waiting is None:
            raise NurseError("This token is not known here, or has been used.", _PLAN_AGAIN)
        if waiting.has_expired(stamp(self.clock)):
            raise NurseError(f"This token has expired: a plan waits for {LIFETIME_SECONDS // 60} minutes.", _PLAN_AGAIN)
        return waiting.deed


def _load(entry: object) -> _Waiting | None:
    try:
        return load(_Waiting, entry)
    except LoadError:
        return None
