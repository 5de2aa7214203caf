"""Ties `service_repair` to Hermes' own approval prompt.

The hook asks for the prompt and leaves a one-use ticket. Hermes runs the handler only after a yes, and
the handler acts only with that ticket, so a call that skipped the hook, or whose hook broke, does nothing.
"""

import os
import time
from contextlib import suppress
from typing import Any

from attrs import frozen

from ...application.repair import NO
from ...domain.errors import NurseError
from ...domain.redaction import one_line
from ...domain.repair import guards
from ...domain.repair.values import Plan, Refusal, Request
from ..tools.calls import answer, run_tool
from ..tools.definitions import REPAIR
from . import attendance
from .home import current_nurse, current_wiring
from .sessions import Recent

_TICKET_SECONDS = 900
_NO_TICKET = Refusal(
    "Nothing was changed: this call did not pass through Hermes' approval prompt, so no person said yes to it.",
    "Call service_repair as an ordinary tool call, or ask a person to run `nurse repair`.",
)


@frozen
class _Ticket:
    plan: Plan
    expires: float


class RepairGate:
    def __init__(self) -> None:
        self._tickets: Recent[_Ticket | Refusal] = Recent()
        self._platforms: Recent[str] = Recent()

    def pre_llm_call(self, session_id: str = "", platform: str = "", **_: object) -> None:
        self._platforms.put(session_id, platform)

    def pre_tool_call(self, tool_name: str = "", args: object = None, session_id: str = "", **_: object) -> Any:
        if tool_name != REPAIR.name or (key := _key(args, session_id)) is None:
            return None
        self._tickets.pop(key)
        try:
            return self._request_approval(key)
        except Exception as error:
            reason = one_line(f"Nothing was changed: the approval hook failed ({error!r}), so nobody was asked.")
            self._tickets.put(key, Refusal(reason, _NO_TICKET.next_step))
            return None

    def _request_approval(self, key: tuple[str, str, str]) -> dict[str, str] | None:
        """When nobody is to be asked the call goes on with no ticket, and the handler says why."""
        session, service, action = key
        if refusal := attendance.unattended(self._platforms.get(session)):
            self._tickets.put(key, refusal)
            return None
        assessment = current_wiring().repairs.assess(service, action)
        if assessment.refusal or assessment.plan is None:
            self._tickets.put(key, assessment.refusal or NO)
            return None
        # A new key each time, so that an earlier "always" or "session" answers for nothing later.
        message, rule_key = f"nurse: {assessment.plan.summary}", f"nurse-once-{os.urandom(8).hex()}"
        ticket = _Ticket(assessment.plan, time.monotonic() + _TICKET_SECONDS)
        if attendance.has_rivals(self.pre_tool_call):
            # Their request would replace ours, and an "always" given to theirs would pass for a yes.
            self._tickets.put(key, ticket if attendance.ask_directly(REPAIR.name, message, rule_key) else NO)
            return None
        self._tickets.put(key, ticket)
        return {"action": "approve", "message": message, "rule_key": rule_key}

    def post_tool_call(self, tool_name: str = "", args: object = None, session_id: str = "", **_: object) -> None:
        """A ticket that is still here was never used: the person said no, or nothing."""
        if tool_name != REPAIR.name or (key := _key(args, session_id)) is None:
            return
        if isinstance(ticket := self._tickets.pop(key), _Ticket):
            with suppress(Exception):
                request = Request(key[1], key[2], self._asker(session_id))
                current_wiring().repairs.decline(request, "denied", NO, ticket.plan)

    def handle(self, args: object = None, session_id: str | None = None, **_: object) -> str:
        session = session_id or ""
        key = _key(args, session)
        ticket = self._tickets.pop(key) if session else None

        def approver(plan: Plan) -> bool | Refusal:
            if not isinstance(ticket, _Ticket):
                return ticket or _NO_TICKET
            if time.monotonic() > ticket.expires or not guards.covers(ticket.plan, plan):
                return Refusal("The approval has expired, or was for a different plan.", "Ask again.")
            return attendance.unattended(self._platforms.get(session)) or True

        asker = self._asker(session)
        return answer(lambda: run_tool(current_nurse(), REPAIR.name, args, approver=approver, asked_by=asker))

    def _asker(self, session: str) -> str:
        return f"hermes {self._platforms.get(session) or 'plugin'}, session {session or 'unknown'}"


def _key(args: object, session: str) -> tuple[str, str, str] | None:
    """The hook sees `"true"` where the handler sees True, so both go by the coerced arguments."""
    try:
        values = REPAIR.arguments(args)
    except NurseError:
        return None
    return (session, values["service"], values["action"]) if values["confirm"] else None
