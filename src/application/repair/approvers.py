"""Approvers that check a caller's answer before a repair counts it as a yes."""

from typing import Any

from ...domain.redaction import one_line
from ...domain.repair.values import Plan, Refusal
from ...domain.services.names import means
from ...ports import Approver
from ..callables import require_callable, was_not_awaited
from ..look.survey import Survey

_USE_ASYNC = "Use call_tool_async, or pass a plain function."


def plain_approver(approver: Approver) -> Approver:
    """Wrap a blocking approver, so that an answer of the wrong type is not mistaken for a person's no.

    Raises NurseError for one that is async.
    """
    require_callable(approver, "approver", if_async=_USE_ASYNC)

    def ask(plan: Plan, /) -> bool | Refusal:
        answer: Any = approver(plan)
        if was_not_awaited(answer):
            return Refusal("Nobody was asked: the approver returned something to await.", _USE_ASYNC)
        if answer and not isinstance(answer, bool | Refusal):
            reason = f"The approver returned {type(answer).__name__}, and only True is a yes."
            return Refusal(reason, "Have the approver return True or False.")
        return answer if isinstance(answer, Refusal) else answer is True

    return ask


def yes_to_only(survey: Survey, service: str, action: str) -> Approver:
    """An approver for a plan that a person has already approved. It says yes only if the call asks for that plan."""

    def ask(plan: Plan, /) -> bool | Refusal:
        meant = plan.service
        is_meant = means(service, meant) if meant.host else survey.find_for_certain(service)[0].id == meant.id
        if action == plan.action and is_meant:
            return True
        reason = f"What was approved is to {plan.action} {plan.service.key}, not to {action} {service}."
        return Refusal(one_line(reason), "Have this call's own plan approved.")

    return ask
