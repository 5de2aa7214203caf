"""Asks a peer once when an agent is stuck. It fails open: on any trouble the result passes unchanged."""

from threading import Lock

from ..domain.stalls import advice
from ..domain.stalls.calls import ToolCall
from ..domain.stalls.children import child_failed
from ..domain.stalls.detector import Stall, StallDetector
from ..ports.reviewer import Reviewer
from .concurrency import Background


class Budget:
    """One question, to whichever thread comes first."""

    def __init__(self) -> None:
        self._spent = Lock()

    def spend(self) -> bool:
        return self._spent.acquire(blocking=False)


def consult(reviewer: Reviewer, budget: Budget, stall: Stall, task: str, failure: str) -> str | None:
    """The peer's advice, made safe and short. A peer that overruns is left behind on its own thread."""
    if not budget.spend():
        return None
    try:
        prompt = advice.prompt_for(stall, task, failure)
        answer = Background(lambda: reviewer(prompt)).result(advice.DEADLINE_SECONDS)
        return advice.clean_answer(answer) or None if isinstance(answer, str) else None
    except Exception:
        return None


def advised(result: str, reviewer: Reviewer, budget: Budget, stall: Stall, task: str, failure: str) -> str:
    """`result`, with advice added if any can be had."""
    if not isinstance(result, str) or not advice.can_carry_advice(result):
        return result
    answer = consult(reviewer, budget, stall, task, failure)
    return result if answer is None else advice.with_advice(result, stall, answer)


class SecondOpinion:
    """Watches one user turn of any agent, and asks `reviewer` at most once. Safe to share between threads."""

    def __init__(self, reviewer: Reviewer, *, task: str) -> None:
        self._reviewer = reviewer
        self._task = task
        self._detector = StallDetector()
        self._budget = Budget()
        self._lock = Lock()

    def observe(self, call: ToolCall) -> str:
        """Return the result to give the model: the call's own, with advice added if it is stuck."""
        with self._lock:
            stall = self._detector.observe(call)
        if stall is None or not isinstance(call.result, str):
            return call.result
        failure = advice.failure_text(call.result) if call.failed else ""
        return advised(call.result, self._reviewer, self._budget, stall, self._task, failure)

    def observe_child(self, *, goal: str, status: str, summary: str) -> str:
        """Return a delegated child's summary, with advice on its own goal added if it failed."""
        if not child_failed(status, summary):
            return summary
        stall = Stall("failed_child", "delegate_task")
        return advised(summary, self._reviewer, self._budget, stall, goal, f"{status}: {summary}")
