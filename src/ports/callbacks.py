"""Functions that a caller passes in: an approver asks a person about a repair, and a reviewer asks another model."""

from collections.abc import Awaitable
from typing import Protocol

from ..domain.repair.values import Plan, Refusal


class Approver(Protocol):
    def __call__(self, plan: Plan, /) -> bool | Refusal:
        """Show a person `plan.summary`. Only True is a yes; a Refusal says why nobody could be asked."""


class AsyncApprover(Protocol):
    def __call__(self, plan: Plan, /) -> Awaitable[bool | Refusal]:
        """As an Approver, for `Nurse.call_tool_async`. It is cancelled if that call is."""


class Reviewer(Protocol):
    def __call__(self, prompt: str, /) -> str | None:
        """Answer in about 220 tokens and 18 s. None, an exception or lateness all mean no advice."""


class AsyncReviewer(Protocol):
    def __call__(self, prompt: str, /) -> Awaitable[str | None]:
        """As a Reviewer, for AsyncSecondOpinion. It is cancelled if it is late."""
