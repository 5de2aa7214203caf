"""Gives a stuck Hermes agent a second opinion.

    pre_llm_call           begins a turn, and brings advice on a child that failed in the background
    pre_api_request        names the live provider
    tool_execution         sees every call, also those of `memory`, `todo` and `delegate_task`, which skip the next hook
    transform_tool_result  sees ordinary calls, on a Hermes with or without that middleware
    subagent_start, _stop  give a background child's goal and outcome

Which of the two sees a call first depends on the release, so the first counts it and the other lets it pass.
A session has state only while routes are set, so without any each hook is one failed look-up.
"""

import logging
import sys
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from attrs import Factory, define, evolve

from ... import Budget, SecondOpinion
from ...adapters.hermes import calls
from ...adapters.hermes.calls import TurnCalls
from ...adapters.hermes.hooks import Recent, fails_open
from ...adapters.hermes.settings import CAPABILITIES, HermesSettings
from ...adapters.llm.peer import Peer
from ...domain import Leader, Stall, choose_route

_LOG = logging.getLogger(__name__)
_DELEGATE = "delegate_task"
_CHILD = Stall("failed_child", _DELEGATE)

_OVERLAPPING = 3
"""Turns kept for a session. Hermes' own work can run beside the user's turn, under the same session id."""


@define(kw_only=True)
class Turn:
    """What is kept while an agent works on one message of the user's."""

    id: str
    task: str
    leader: Leader
    settings: HermesSettings
    budget: Budget
    failed_children: deque[tuple[str, str]]
    """The goal and failure of each child that the parent has not yet heard of. A session's turns share it."""
    calls: TurnCalls = Factory(TurnCalls)


class Turns:
    """The turns that are being watched for stalls, found by the ids that a hook is given."""

    def __init__(self) -> None:
        self._sessions: Recent[tuple[Turn, ...]] = Recent()
        self._session_of: Recent[str] = Recent()

    def begin(self, session: str, turn: Turn) -> None:
        self._sessions.put(session, (turn, *(self._sessions.get(session) or ()))[:_OVERLAPPING])
        self._session_of.put(turn.id, session)

    def find(self, session: str, turn_id: str | None = "") -> Turn | None:
        """A session's turn. With no `turn_id`, as for a call through Hermes' `tool_call` bridge, it is the latest."""
        for turn in self._sessions.get(session) or ():
            if not turn_id or turn.id in (turn_id, ""):
                return turn
        return None

    def under_way(self, session: str, turn_id: str | None) -> Turn | None:
        """As `find`, for a turn that has begun. Compressing its context may since have given the session a new id."""
        renamed = session and turn_id and self._sessions.get(session) is None
        if renamed and (turns := self._sessions.get(self._session_of.get(turn_id))):
            self._sessions.put(session, turns)
        return self.find(session, turn_id)

    def forget(self, session: str) -> None:
        self._sessions.pop(session)


class StallWatch:
    """The hooks, as Hermes calls them."""

    def __init__(self, ctx: Any, load_settings: Callable[[], HermesSettings] | None = None) -> None:
        self._ctx = ctx
        self._load_settings = load_settings or (lambda: HermesSettings.load(ctx))
        self._turns = Turns()
        self._children: Recent[tuple[str, Budget]] = Recent()
        self._counted: Recent[bool] = Recent()
        """For each call that has entered the middleware, whether it has been counted."""
        self._complaints: Recent[bool] = Recent()

    @fails_open
    def pre_llm_call(
        self,
        session_id: str = "",
        turn_id: str = "",
        user_message: object = "",
        conversation_history: object = None,
        model: str = "",
        **_: object,
    ) -> dict[str, str] | None:
        settings = self._load_settings()
        for fault in settings.faults:
            self._complain(fault)
        if not settings.routes:
            self._turns.forget(session_id)
            return None
        message = calls.message_text(user_message)
        if calls.is_background_review(message):
            return None  # It is no user's turn, so it has no question to spend.
        before, same = self._turns.find(session_id), self._turns.find(session_id, turn_id)
        from_child = calls.BACKGROUND_RESULT in message[:300]
        # A child spends its parent's question, so one user turn costs one however many it spawns.
        child = self._children.get(session_id)
        turn = Turn(
            id=turn_id or "",
            task=before.task if before and from_child else calls.task_of(message, conversation_history),
            leader=Leader(model=model or ""),
            settings=settings,
            budget=child[1] if child else same.budget if same else Budget(),
            failed_children=before.failed_children if before else deque(maxlen=8),
        )
        self._turns.begin(session_id, turn)
        return self._on_background_result(turn, message) if from_child else None

    def _on_background_result(self, turn: Turn, message: str) -> dict[str, str] | None:
        told = [child for child in turn.failed_children if child[0][:60] in message]
        for child in told:
            turn.failed_children.remove(child)
        note = self._advise(turn, "", _CHILD, *told[0]) if told else None
        return None if note is None else {"context": note.lstrip()}

    @fails_open
    def pre_api_request(
        self,
        session_id: str = "",
        turn_id: str = "",
        model: str = "",
        provider: str = "",
        base_url: str = "",
        **_: object,
    ) -> None:
        if turn := self._turns.under_way(session_id, turn_id):
            turn.leader = evolve(
                turn.leader, model=model or turn.leader.model, provider=provider or "", base_url=str(base_url or "")
            )

    @fails_open
    def transform_tool_result(
        self, tool_name: str = "", args: object = None, result: object = None, status: str = "", **ids: Any
    ) -> str | None:
        if (turn := self._turn_of(ids)) is None or status == "blocked":
            return None
        key = _call_key(tool_name, ids)
        if (counted := self._counted.pop(key)) is False:
            self._counted.put(key, True)
        return None if counted else self._observe(turn, tool_name, args, result, ids)

    def tool_execution(
        self, next_call: Callable[[object], object], tool_name: str = "", args: object = None, **ids: Any
    ) -> object:
        if (turn := self._turn_of(ids)) is None:
            return next_call(args)
        key = _call_key(tool_name, ids)
        self._counted.put(key, False)
        result = next_call(args)
        if self._counted.get(key) is not False:
            return result
        self._counted.put(key, True)
        return self._observe(turn, tool_name, args, result, ids) or result

    @fails_open
    def _turn_of(self, ids: Mapping[str, Any]) -> Turn | None:
        return self._turns.under_way(ids.get("session_id", ""), ids.get("turn_id"))

    @fails_open
    def _observe(self, turn: Turn, tool: str, args: object, result: object, ids: Mapping[str, Any]) -> str | None:
        arguments = args if isinstance(args, Mapping) else {}
        if tool == _DELEGATE and isinstance(result, str) and (children := calls.failed_children(arguments, result)):
            heard = [child for child in turn.failed_children if child[0] in dict(children)]
            for child in heard:
                turn.failed_children.remove(child)
            return self._advise(turn, result, _CHILD, *children[0])
        stuck = turn.calls.add(tool, arguments, result, ids.get("api_request_id", ""))
        # A result with a picture is not text. It counts, and the advice waits for a result that can carry it.
        if stuck is None or not isinstance(result, str):
            return None
        return self._advise(turn, result, stuck.stall, turn.task, stuck.failure)

    def _advise(self, turn: Turn, result: str, stall: Stall, task: str, failure: str) -> str | None:
        """The result with a peer's advice, or None if there is none.

        The first plugin to return a string silences the others.
        """
        peer = self._peer(turn)
        if peer is None:
            return None
        changed = SecondOpinion(peer, task=task, budget=turn.budget).advise(result, stall, failure=failure)
        return None if changed == result else changed

    @fails_open
    def subagent_start(
        self,
        parent_session_id: str = "",
        parent_turn_id: str = "",
        child_session_id: str = "",
        child_goal: str = "",
        **_: object,
    ) -> None:
        if turn := self._turns.find(parent_session_id, parent_turn_id) or self._turns.find(parent_session_id):
            self._children.put(child_session_id, (child_goal, turn.budget))

    @fails_open
    def subagent_stop(
        self,
        parent_session_id: str = "",
        child_session_id: str = "",
        child_status: str = "",
        child_summary: object = "",
        **_: object,
    ) -> None:
        self._turns.forget(child_session_id)
        turn, child = self._turns.find(parent_session_id), self._children.pop(child_session_id)
        if turn and child and (failure := calls.child_failure(child_status, str(child_summary or ""))):
            turn.failed_children.append((child[0], failure))

    def _peer(self, turn: Turn) -> Peer | None:
        route = choose_route(turn.settings.routes, turn.leader.model)
        if route is None:
            return None
        leader = turn.leader if turn.leader.provider else evolve(turn.settings.leader(), model=turn.leader.model)
        obstacle = turn.settings.denied_capability() or turn.settings.unusable_peer(route, leader)
        if obstacle is None and (granted := getattr(self._ctx, "has_capability", None)):
            obstacle = next((f"{name} is not granted" for name in CAPABILITIES if not granted(name)), None)
        if obstacle is not None:
            self._complain(obstacle)
            return None
        return Peer(self._ctx.llm, route, self._complain)

    def _complain(self, fault: str) -> None:
        """Say a fault on standard error, once per process.

        Nobody looks in the log files where Hermes keeps a plugin's warnings.
        """
        if self._complaints.get(fault) is None:
            self._complaints.put(fault, True)
            _LOG.warning("nurse: no second opinion: %s", fault)
            print(f"nurse: no second opinion: {fault}", file=sys.stderr)


def _call_key(tool: str, ids: Mapping[str, Any]) -> tuple[str, str]:
    return str(ids.get("session_id")), str(ids.get("tool_call_id") or tool)
