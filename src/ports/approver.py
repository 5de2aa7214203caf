"""A person's yes."""

from typing import Protocol

from ..domain.repair.values import Plan, Refusal


class Approver(Protocol):
    def __call__(self, plan: Plan, /) -> bool | Refusal:
        """Show a person `plan.summary`. Only True is a yes; a Refusal says why nobody could be asked."""
