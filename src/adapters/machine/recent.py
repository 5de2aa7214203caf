"""An answer that is kept for the rest of one look, so that masking secrets need not ask for it again."""

from collections.abc import Callable
from typing import Generic, TypeVar

from ...ports import Clock

T = TypeVar("T")

_SAME_LOOK = 2.0
"""Seconds."""


class RecentAnswer(Generic[T]):
    """Never use it for a service's state, which is always to be asked for."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._kept: tuple[float, T] | None = None

    def keep(self, answer: T) -> T:
        self._kept = self._clock.monotonic(), answer
        return answer

    def forget(self) -> None:
        self._kept = None

    def or_else(self, ask: Callable[[], T]) -> T:
        kept = self._kept
        return kept[1] if kept and self._clock.monotonic() - kept[0] < _SAME_LOOK else ask()
