"""The calls of one turn as a second opinion needs them: with the failure to tell of, and a form to be saved in."""

from collections.abc import Sequence
from threading import Lock
from typing import Literal, NamedTuple

from attrs import field, frozen

from ..loading import Must
from .calls import ToolCall
from .detector import Stall, StallDetector
from .hashing import text_of
from .steps import Step, read_call


class Stuck(NamedTuple):
    """A stall, and the result of the last failed call in it, or "" if all of them succeed."""

    stall: Stall
    failure: str


def _are_steps(calls: Sequence[Sequence[int]]) -> bool:
    return all(len(values) == len(Step._fields) for values in calls)


@frozen(kw_only=True)
class SavedTurn:
    """A paused turn. It holds hashes and flags, and no text."""

    version: Literal[1]
    asked: bool
    waited: bool
    calls: list[list[int]] = field(validator=Must(f"lists of {len(Step._fields)} numbers", _are_steps))


class Trail(StallDetector):
    """A detector that threads can share. It remembers the last failure, since a cycle may end in a success."""

    def __init__(self, saved: SavedTurn | None = None) -> None:
        super().__init__()
        self._failure = ""
        self._lock = Lock()
        if saved is not None:
            self._seen.extend(map(Step._make, saved.calls))
            self._waited = saved.waited

    def add(self, call: ToolCall) -> Stuck | None:
        reading = read_call(call)
        with self._lock:
            if reading.step and reading.step.failed:
                self._failure = text_of(call.result)
            stall = self._take(call.tool, reading)
            return None if stall is None else Stuck(stall, self._failure if stall.failing else "")

    def saved(self, *, asked: bool) -> SavedTurn:
        with self._lock:
            calls = [[int(value) for value in step] for step in self._seen]
            return SavedTurn(version=1, asked=asked, waited=self._waited, calls=calls)
