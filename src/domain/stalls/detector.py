"""Notices a tool loop that makes no progress, and a delegated task that failed.

Each call becomes a `Step`, and the rules look at the last twelve, or at eighteen for a long cycle. Three things
break a repetition:

- a different result, since something has happened;
- a change that had not been made before, after which it is reasonable to try again;
- a wait, since the world may have moved. Only a failure that waiting does not mend is counted across one.

Calls of one batch were made before the model saw any of their results, so those that repeat each other count once.
"""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from operator import attrgetter
from threading import Lock
from typing import Literal, NamedTuple

from attrs import field, frozen

from ..loading import Must
from .calls import ToolCall
from .hashing import text_of
from .steps import CallReading, Step, read_call

Kind = Literal[
    "repeated_failure",
    "repeated_read",
    "repeated_call",
    "recurring_failure",
    "cycle",
    "same_error",
    "same_result",
    "failed_child",
]

_WINDOW = 12
_REPEATS = 3
_SAME_ERRORS = 4
_HARMLESS_REPEATS = 5
"""Running a passing test again, or looking once more, is ordinary for longer than failing is."""
_TRIES_WITH_WAITS = 8
"""A server that is starting refuses a few times. This leaves room for a slow one."""
_LONGEST_CYCLE = 6
_KEPT = _LONGEST_CYCLE * _REPEATS
_AFTER_A_WAIT = attrgetter("after_a_wait")
_REASONS: dict[Kind, str] = {
    "repeated_failure": "the same call failed the same way three times running",
    "repeated_read": "the same read gave the same result three times running",
    "repeated_call": "the same call gave the same result five times",
    "recurring_failure": "the same call keeps failing with no new change in between",
    "cycle": "a cycle of calls was repeated three times with the same results",
    "same_error": "four calls gave the same error, whatever their arguments",
    "same_result": "five different pages or searches gave the very same result",
    "failed_child": "a delegated task failed",
}


@frozen
class Stall:
    """`tool` made the last call. For a cycle, `tools` names all in it. `failing` says whether any call fails."""

    kind: Kind
    tool: str
    tools: tuple[str, ...] = field(default=(), eq=False, kw_only=True)
    failing: bool = field(default=False, eq=False, kw_only=True)

    @property
    def reason(self) -> str:
        return _REASONS[self.kind]


class StallDetector:
    """Use one per turn, from one thread at a time. Of the last 18 calls it keeps hashes and the tools' names."""

    def __init__(self) -> None:
        self._seen: deque[Step] = deque(maxlen=_KEPT)
        self._names: deque[tuple[int, str]] = deque(maxlen=_KEPT)
        self._waited = False

    def observe(self, call: ToolCall) -> Stall | None:
        """Return a Stall for each call that completes or continues one."""
        return self._take(call.tool, read_call(call))

    def _take(self, tool: str, reading: CallReading) -> Stall | None:
        waited, step = reading
        self._waited |= waited
        if step is None or (step.batch and _echoes_its_batch(step, self._seen)):
            return None
        self._seen.append(step._replace(after_a_wait=True) if self._waited else step)
        self._names.append((step.tool, tool))
        self._waited = False
        kind, involved = _stall_in(list(self._seen))
        if kind is None:
            return None
        if kind != "cycle":
            return Stall(kind, tool, failing=step.failed)
        names = dict(self._names)
        tools = tuple(dict.fromkeys(names[one.tool] for one in involved if one.tool in names))
        return Stall(kind, tool, tools=tools, failing=any(one.failed for one in involved))


def _echoes_its_batch(step: Step, seen: deque[Step]) -> bool:
    """Whether an earlier call of the same batch fared the same.

    A batch ends when another begins. Its value may come again, as a framework counts afresh in a resumed run.
    """
    for earlier in reversed(seen):
        if earlier.batch == step.batch:
            if step.outcome == earlier.outcome or (step.likeness and step.likeness == earlier.likeness):
                return True
        elif earlier.batch:
            break
    return False


def _stall_in(seen: list[Step]) -> tuple[Kind | None, Sequence[Step]]:
    """The stall that the last step completes, and the steps that it consists of."""
    last = seen[-1]
    fresh = _since_the_last_wait(seen)
    outcomes = [one.outcome for one in fresh]
    if outcomes[-_REPEATS:] == [last.outcome] * _REPEATS and (last.failed or last.reads):
        return "repeated_failure" if last.failed else "repeated_read", [last]
    if (length := _cycle_length(outcomes)) and not all(one.moves for one in fresh[-length:]):
        return "cycle", fresh[-length:]
    seen, fresh = seen[-_WINDOW:], fresh[-_WINDOW:]
    if last.failed:
        return _failure_in(seen, fresh), [last]
    # Only a read counts with other calls between. A check or a heartbeat now and then, amid other work, is no loop.
    among = _since_the_last_change(fresh) if last.reads else fresh[-_HARMLESS_REPEATS:]
    if not last.moves and _count(last, among) >= _HARMLESS_REPEATS:
        return "repeated_call", [last]
    alike = sum(one.likeness == last.likeness for one in fresh[-_HARMLESS_REPEATS:]) if last.likeness else 0
    return "same_result" if alike == _HARMLESS_REPEATS else None, [last]


def _cycle_length(outcomes: Sequence[object]) -> int:
    """How many of the last steps make up a cycle, or 0. Parallel calls finish in any order, so that need not hold."""
    for length in range(2, min(len(outcomes) // _REPEATS, _LONGEST_CYCLE) + 1):
        cycle = list(outcomes[-length:])
        if outcomes[-length * _REPEATS :] == cycle * _REPEATS and len(set(cycle)) > 1:
            return length
    distinct = set(recent := outcomes[-_WINDOW:])
    if len(recent) == _WINDOW and 1 < len(distinct) <= _WINDOW // _REPEATS:
        return _WINDOW if all(recent.count(one) >= _REPEATS for one in distinct) else 0
    return 0


def _failure_in(seen: list[Step], fresh: list[Step]) -> Kind | None:
    last, unchanged = seen[-1], _since_the_last_change(fresh)
    if _count(last, unchanged) >= _REPEATS:
        return "recurring_failure"
    if len(fresh) < len(seen):
        tries = _count(last, _since_the_last_change(seen))
        if tries >= (_REPEATS if last.lasting else _TRIES_WITH_WAITS):
            return "recurring_failure"
    # Looking around with another tool between the tries does not make them different tries.
    errors = [one.likeness for one in unchanged if one.failed or one.tool == last.tool]
    return "same_error" if last.likeness and errors[-_SAME_ERRORS:] == [last.likeness] * _SAME_ERRORS else None


def _since_the_last_wait(steps: list[Step]) -> list[Step]:
    waits = list(map(_AFTER_A_WAIT, reversed(steps)))
    return steps[-1 - waits.index(True) :] if True in waits else steps


def _since_the_last_change(steps: list[Step]) -> list[Step]:
    """The steps after the last change. Making the very same change again is not a new one."""
    start, made = 0, set()
    for number, step in enumerate(steps, 1):
        if step.moves or (step.changes and step.outcome not in made):
            start = number
            made.add(step.outcome)
    return steps[start:]


def _count(step: Step, steps: Iterable[Step]) -> int:
    return [one.outcome for one in steps].count(step.outcome)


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


_FAILED = ("failed", "timeout", "error")

_ENGLISH = (
    r"(?:(?:i(?:'m| am) )?(?:sorry|afraid)|i apologi[sz]e|apologies|unfortunately|regrettably)?[,.:! ]*(?:but )?"
    r"(?:(?:i|we)(?:'m|'ve| am| are| was| were| have| have been)? (?:still )?"
    r"(?:unable|not able|not been able|failed|can ?not|can't|could ?not|couldn't"
    r"|wasn't able|weren't able|haven't been able"
    r"|won't be able|did not manage|didn't manage|(?:do not|don't) have (?:access"
    r"|permission|the (?:ability|tools?|necessary)))"
    r"|unable to|not able to|failed to|could ?not|couldn't|can ?not|can't|it (?:was|is) (?:not |im)possible"
    r"|(?:the |this )?task (?:has )?(?:failed|could ?not|couldn't|can ?not))"
    # "I couldn't find any bugs" reports a clean result.
    r"(?! (?:to )?(?:find|see|spot|detect|identify) any (?:\w+ )?(?:bug|issue|problem"
    r"|error|vulnerabilit|regression|fault))"
    r"(?! (?:be happier|recommend|stress|overstate|agree))\b"
)
_SPANISH = (
    r"(?:lo siento|lo lamento|lamentablemente|desafortunadamente|por desgracia|disculpa)?[,.:! ]*(?:pero )?"
    r"(?:no (?:puedo|pude|podemos|pudimos|he podido|hemos podido|logr[eé]|he logrado|consegu[ií]|soy capaz|fui capaz"
    r"|(?:me )?(?:fue|es|ha sido) posible|se (?:pudo|puede|ha podido)|tengo (?:acceso"
    r"|permiso))|(?:me )?(?:fue|es) imposible)\b"
)
_CHINESE = (
    r"(?:(?:很|非常|十分)?(?:抱歉|遗憾|遺憾)|对不起"
    r"|對不起)?[，,。！!： ]*(?:但是?)?(?:我们|我們|我)?(?:目前|暂时|暫時)?"
    r"(?:无法|無法|不能|未能|没能|沒能|没有?办法|沒有?辦法|做不到|(?:任务|任務|执行|執行)(?:失败|失敗))"
)
_PERSIAN = (
    r"(?:مت[اأ]سفانه|مت[اأ]سفم|ببخشید)?[،,.:! ]*(?:اما |ولی )?(?:من )?"
    r"(?:نمی ?توان(?:م|یم)|نمی ?تونم|نتوانست(?:م|یم)|نتونستم|قادر (?:به .{0,60})?(?:نیستم|نبودم)"
    r"|موفق (?:به .{0,60})?نشدم|امکان.{0,60}(?:نیست|وجود ندارد|نبود))"
)
_PROVIDER_ERROR = (
    r"(?:error: ?)?(?:http(?: error)? [45]\d\d(?::|$| -| [a-z ]{2,30}(?::|\.?$))"
    r"|error code: [45]\d\d|api (?:call|request) failed"
    r"|(?:\w+\.)*(?:api\w*|ratelimit|authentication|badrequest|internalserver)error(?::|$)"
    r"|connection error\.?$|request timed out\.?$|\{\"error\":)"
)
_GIVING_UP = "|".join((_ENGLISH, _SPANISH, _CHINESE, _PERSIAN, _PROVIDER_ERROR))


def child_failed(status: str, summary: str) -> bool:
    """Whether a delegated task failed, whatever its status claims. An interrupted one has not: a person stopped it."""
    if status != "completed":
        return status in _FAILED
    # Curly apostrophes, Arabic forms of Persian letters, and the joiner that Persian is typed with or without.
    opening = summary[:400].translate(str.maketrans("’يك\u200c", "'یک ")).lower()
    opening = re.sub(r"^[^\w{]+(?:(?:summary|result|status)\b\W+)?", "", " " + opening).rstrip()
    return re.match(_GIVING_UP, opening.replace("*", "")) is not None
