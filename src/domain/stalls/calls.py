"""A tool call, and the kinds of call whose repetition is no stall."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from attrs import field, frozen

_DENIAL = re.compile(
    r"(?:user|person|operator|human) (?:has )?(?:denied|declined|rejected|did not approve|not consented)"
    r"|(?:denied|declined|rejected|cancell?ed) by (?:the )?(?:user|person|operator)"
    r"|approval (?:was )?denied|\"outcome\": ?\"denied\""
)
_SEARCH = re.compile(r"(?:^|[|;&] ?)(?:git )?(?:[ef]?grep|rg|ag|ack|pgrep) [^|;&]*$")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_NO_OUTPUT = re.compile(
    r"(?:\W|output|stdout|stderr|error|null|none|exit|return|code|status|_|1|\\n|no match(?:es)?(?: found)?)*+", re.I
)


@frozen(kw_only=True)
class ToolCall:
    """One finished call. `read_only` says that it changes nothing; a success without it is taken as a change."""

    tool: str
    args: Mapping[str, Any] = field(factory=dict, hash=False)
    result: str = ""
    failed: bool = False
    read_only: bool = False


def _argument(call: ToolCall, *names: str) -> str:
    values = (call.args.get(name) for name in names) if isinstance(call.args, Mapping) else ()
    return next((value[:2000] for value in values if isinstance(value, str)), "")


@lru_cache(maxsize=256)
def _made_for_waiting(name: str) -> bool:
    words = re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)
    return any(word.lower() in ("wait", "await", "sleep", "poll", "watch") for word in words)


def is_waiting(call: ToolCall) -> bool:
    if _made_for_waiting(call.tool) or _argument(call, "action") in ("wait", "poll"):
        return True
    return not call.failed and _argument(call, "command", "cmd").startswith(("sleep ", "wait "))


def is_an_answer(call: ToolCall, text: str) -> bool:
    """Whether a failure is really an answer: a person's no, or a search that found nothing."""
    if not call.failed:
        return False
    if _DENIAL.search(text[:400].lower()):
        return True
    if len(text) > 120 or not _NO_OUTPUT.fullmatch(text):
        return False
    return (
        "grep" in call.tool.lower() or _SEARCH.search(_QUOTED.sub("''", _argument(call, "command", "cmd"))) is not None
    )
