"""Notices a tool loop that makes no progress."""

import json
from collections import deque
from typing import Literal, NamedTuple

from attrs import frozen

from .calls import ToolCall, is_an_answer, is_waiting
from .hashing import call_hash, result_hash

Kind = Literal["repeated_failure", "repeated_read", "recurring_failure", "cycle", "same_error", "failed_child"]

_WINDOW = 12
_REPEATS = 3
_SAME_ERRORS = 4
_REASONS: dict[Kind, str] = {
    "repeated_failure": "the same call failed the same way three times running",
    "repeated_read": "the same read gave the same result three times running",
    "recurring_failure": "the same call failed three times with no successful change in between",
    "cycle": "a cycle of calls was repeated three times with the same results",
    "same_error": "four calls running gave the same error, whatever their arguments",
    "failed_child": "a delegated task failed",
}


@frozen
class Stall:
    kind: Kind
    tool: str

    @property
    def reason(self) -> str:
        return _REASONS[self.kind]


class _Seen(NamedTuple):
    call: int
    result: int
    failed: bool
    read_only: bool


class StallDetector:
    """Use one per turn, from one thread at a time. It keeps the hashes of the last 12 calls and nothing else."""

    def __init__(self) -> None:
        self._seen: deque[_Seen] = deque(maxlen=_WINDOW)

    def observe(self, call: ToolCall) -> Stall | None:
        """Return a Stall for each call that completes or continues one."""
        text = text_of(call.result)
        if is_waiting(call) or is_an_answer(call, text):
            # Waiting lets the world change, and an answer is news: what came before proves nothing now.
            if not call.failed:
                self._seen.clear()
            return None
        self._seen.append(_Seen(call_hash(call.tool, call.args), result_hash(text), call.failed, call.read_only))
        kind = _kind(list(self._seen), has_message=bool(text) and not text.isspace())
        return None if kind is None else Stall(kind, call.tool)


def text_of(result: object) -> str:
    """Frameworks also hand over dictionaries, bytes and None."""
    if isinstance(result, str):
        return result
    try:
        return "" if result is None else json.dumps(result)
    except (TypeError, ValueError, RecursionError):
        return repr(result)


def _kind(seen: list[_Seen], *, has_message: bool) -> Kind | None:
    last = seen[-1]
    if seen[-_REPEATS:] == [last] * _REPEATS:
        return "repeated_failure" if last.failed else "repeated_read" if last.read_only else None
    for length in (2, 3):
        if seen[-length * _REPEATS :] == seen[-length:] * _REPEATS and len(seen) >= length * _REPEATS:
            return "cycle"
    if not last.failed:
        return None
    if _since_the_last_change(seen).count(last) >= _REPEATS:
        return "recurring_failure"
    errors = [(one.failed, one.result) for one in seen[-_SAME_ERRORS:]]
    return "same_error" if has_message and errors == [(True, last.result)] * _SAME_ERRORS else None


def _since_the_last_change(seen: list[_Seen]) -> list[_Seen]:
    changes = [number for number, one in enumerate(seen) if not one.failed and not one.read_only]
    return seen[changes[-1] + 1 :] if changes else seen
