"""Ties `service_repair` to Hermes' own approval prompt.

The hook asks for the prompt and leaves a one-use ticket. Hermes runs the handler only after a yes, and
the handler acts only with that ticket, so a call that skipped the hook, or whose hook broke, does nothing.

A hook must be quick: newer releases end one after 30 s and then block every tool for a minute. So when the
hook cannot ask, because the plan is late or another plugin's hook would be obeyed instead, its ticket tells
the handler to raise the prompt.
"""

import os
import time
from contextlib import suppress
from typing import Any

from attrs import Factory, frozen

from ...adapters.hermes import attendance
from ...adapters.hermes.attendance import UnknownHermesError
from ...adapters.hermes.hooks import Recent
from ...background import Background
from ...domain import NurseError, Plan, Refusal, one_line
from ...presentation.tools import REPAIR
from .tools import call_tool, current_nurse

# How long a hook waits for a supervisor or the ledger. Planning takes under a second when they answer.
_HOOK_SECONDS = 5.0
_TICKET_SECONDS = 900
_YES = ("once", "session", "always")
_NO_TICKET = Refusal(
    "Nothing was changed: this call did not pass through Hermes' approval prompt, so no person said yes to it.",
    "Call service_repair as an ordinary tool call, or ask a person to run `nurse repair`.",
)
_NO_ANSWER = Refusal(
    "Nothing was changed: Hermes let this call through, but reported no person's answer to its prompt.",
    "Ask a person to run `nurse repair` in a terminal.",
)
_STALE = Refusal("The approval has expired, or was for a different plan.", "Ask again.")


@frozen(kw_only=True)
class _Ticket:
    """Proof that a call passed the hook. `plan` is None if the hook could not wait for it."""

    plan: Plan | None
    handler_asks: bool
    # A new key each time, so that an earlier "always" or "session" answers for nothing later.
    rule_key: str = Factory(lambda: f"nurse-once-{os.urandom(8).hex()}")
    expires: float = Factory(lambda: time.monotonic() + _TICKET_SECONDS)


class RepairGate:
    """The hooks and the handler that together let a repair through after a person's yes."""

    def __init__(self) -> None:
        self._tickets: Recent[_Ticket | Refusal] = Recent()
        self._platforms: Recent[str] = Recent()
        self._answers: Recent[str] = Recent()

    def pre_llm_call(self, session_id: str = "", platform: str = "", **_: object) -> None:
        self._platforms.put(session_id, platform)

    def pre_tool_call(self, tool_name: str = "", args: object = None, session_id: str = "", **_: object) -> Any:
        """Leave a ticket, and ask for the prompt. If this asks nobody, the handler asks or says why it will not."""
        if tool_name != REPAIR.name or (key := _key(args, session_id)) is None:
            return None
        self._tickets.pop(key)
        try:
            ticket = self._issue(*key)
        except UnknownHermesError as error:
            ticket = attendance.unsure(error)
        except Exception as error:
            reason = one_line(f"Nothing was changed: the approval hook failed ({error!r}), so nobody was asked.")
            ticket = Refusal(reason, _NO_TICKET.next_step)
        directive = None
        if isinstance(ticket, _Ticket) and ticket.plan is not None and not ticket.handler_asks:
            directive = {"action": "approve", "message": _question(ticket.plan), "rule_key": ticket.rule_key}
        self._tickets.put(key, ticket)
        return directive

    def _issue(self, session: str, service: str, action: str) -> _Ticket | Refusal:
        if refusal := attendance.unattended(self._platforms.get(session)):
            return refusal
        # A rival's request would replace ours, and an "always" given to theirs would pass for a yes.
        rivals = attendance.has_rivals(self.pre_tool_call)
        nurse = current_nurse()
        try:
            return _Ticket(
                plan=Background(lambda: nurse.plan(service, action)).result(_HOOK_SECONDS), handler_asks=rivals
            )
        except TimeoutError:
            return _Ticket(plan=None, handler_asks=True)
        except NurseError as error:
            return Refusal(error.problem, error.next_step)

    def post_approval_response(self, pattern_key: object = "", choice: object = "", **_: object) -> None:
        """Keep what a person answered. Hermes does not call this when it approves without asking."""
        rule_key = str(pattern_key).removeprefix("plugin_rule:")
        if rule_key.startswith("nurse-once-"):
            self._answers.put(rule_key, str(choice))

    def post_tool_call(self, tool_name: str = "", args: object = None, session_id: str = "", **_: object) -> None:
        """Record a denial if a ticket raised a prompt and was never used: the person said no, or nothing."""
        if tool_name != REPAIR.name or (key := _key(args, session_id)) is None:
            return
        ticket = self._tickets.pop(key)
        if isinstance(ticket, _Ticket) and not ticket.handler_asks and (plan := ticket.plan) is not None:
            with suppress(Exception):
                nurse, asker = current_nurse(), self._asker(session_id)
                Background(lambda: nurse.deny(plan, asked_by=asker)).result(_HOOK_SECONDS)

    def handle(self, args: object = None, session_id: str | None = None, **_: object) -> str:
        session = session_id or ""
        key = _key(args, session)
        ticket = self._tickets.pop(key) if session else None

        def approver(plan: Plan) -> bool | Refusal:
            return self._redeem(ticket, plan, session) if isinstance(ticket, _Ticket) else ticket or _NO_TICKET

        return call_tool(REPAIR.name, args, approver=approver, asked_by=self._asker(session))

    def _redeem(self, ticket: _Ticket, plan: Plan, session: str) -> bool | Refusal:
        """Whether a person has said yes to `plan`, asking now if the hook could not."""
        platform = self._platforms.get(session)
        if time.monotonic() > ticket.expires:
            return _STALE
        if ticket.handler_asks:
            if refusal := attendance.unattended(platform):
                return refusal
            if not attendance.ask_directly(REPAIR.name, _question(plan), ticket.rule_key):
                return False
        elif ticket.plan is None or not ticket.plan.deed.covers(plan.deed):
            return _STALE
        # Prompts may have been switched off between the first look and the question.
        if refusal := attendance.unattended(platform):
            return refusal
        choice = self._answers.pop(ticket.rule_key)
        if choice is None:
            return _NO_ANSWER if attendance.reports_answers() else True
        return choice in _YES

    def _asker(self, session: str) -> str:
        return f"hermes {self._platforms.get(session) or 'plugin'}, session {session or 'unknown'}"


def _key(args: object, session: str) -> tuple[str, str, str] | None:
    """What a ticket is kept under, or None for a call that changes nothing.

    The hook sees `"true"` where the handler sees True, so both go by the coerced arguments.
    """
    try:
        values = REPAIR.arguments(args)
    except NurseError:
        return None
    return (session, values["service"], values["action"]) if values["confirm"] else None


def _question(plan: Plan) -> str:
    return f"nurse: {plan.summary}"
