"""What a result says of itself: that work is pending, that a person said no, that one item is not there."""

import re
from collections.abc import Mapping
from typing import Any

from ..redaction.text import has_any
from .hashing import parsed

MESSAGE_FIELDS = ("error", "message", "stderr", "output", "stdout")
_SHORT = 500
"""Characters. A longer message is a document or a log, in which any word may occur."""
_TABLE = 4000

_WRAPPERS = ("result", "output", "data", "job", "run", "task", "operation")
_STATUS_FIELDS = ("status", "state", "phase")
_UNDER_WAY = (
    "pending|queued|in[ _-]?progress|processing|provisioning|initiali[sz]ing|starting|creating|building|deploying"
    "|waiting|not[ _]ready|running"
)
_PENDING_STATUS = re.compile(rf"(?:[a-z]+_)*(?:{_UNDER_WAY})\W*")
_PENDING_WORDS = re.compile(
    r"\b(?:pending|queued|(?<!rebase )(?<!merge )(?:[a-z]++_){0,4}in[ _]progress|containercreating|podinitializing"
    rf"|starting up|still (?:{_UNDER_WAY}|working)|not (?:yet )?(?:ready|finished|done)|please wait|waiting for"
    rf"|(?:status|state|phase|health|job(?: \S+)? is)\W{{1,6}}(?:{_UNDER_WAY}))\b"
)
_PENDING_CUES = ("ing", "queued", "progress", "not ")
_TROUBLE = re.compile(r"(?<!\b0 )(?:error|fail)|fatal|cannot|denied|exception|time(?:d )?out|\b0 pending|\bno pending")
_CERTAINLY_PENDING = re.compile(r"still (?:running|in progress|pending|processing)|is starting up")
_DENIAL = re.compile(
    r"(?:user|person|operator|human) (?:has )?(?:denied|declined|rejected|did not approve|not consented)"
    r"|(?:denied|declined|rejected|cancell?ed) by (?:the )?(?:user|person|operator)"
    r"|approval (?:was )?denied|\"outcome\": ?\"denied\""
)
_DENIAL_CUES = ("denied", "declined", "rejected", "approve", "consented", "cancel")
_NO_OUTPUT = re.compile(r"(?:\W|output|stdout|stderr|error|null|none|exit|return|code|status|_|1|\\n)*+", re.I)
_NO_MATCH = re.compile(r"no match(?:es)?(?: found)?", re.I)
_ABSENT = ("not found", "not_found", "notfound", "no such", "not exist", "404", "no match", "no results", "no record")
_STATES = frozenset({"active", "inactive", "enabled", "disabled", "masked", "stopped", "false", "no"})
"""What a question such as `systemctl is-active` answers, with an exit code that is not 0."""
_REMOVED = re.compile(
    r"(?i)\b(?:deleted?|removed|purged|pruned):? [1-9][0-9]|\b[1-9][0-9]++ (?:\w+ )?(?:deleted|removed|purged|pruned)"
)
_LASTING = (
    *("permission denied", "authentication failed", "unauthorized", "forbidden", "invalid", "syntax"),
    *("command not found", "no module named", "cannot find module", "usage:"),
)
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception): .{12,300}")
_LINE_NUMBER = re.compile(r"line [0-9]+")

_SERVICE_FIELDS = ("name", "state", "health", "restarts", "pid", "crash_loop")
_OWN_TOOLS = ("service_list", "service_triage", "service_logs", "service_timeline", "service_repair")


def message_of(fields: Mapping[str, Any], text: str) -> str:
    """What a result says in words: its own text, or the fields of a JSON object that hold any."""
    if not fields:
        return text
    return "\n".join([said for name in (*MESSAGE_FIELDS, "result") if isinstance(said := fields.get(name), str)])


def exit_code_of(fields: Mapping[str, Any]) -> object:
    return fields.get("exit_code", fields.get("returncode"))


def reports_success(fields: Mapping[str, Any]) -> bool:
    """Some hosts call any result failed that has the word in it, even as `"failed": 0`."""
    return fields.get("success") is True and not (fields.get("error") or fields.get("failed") or exit_code_of(fields))


def status_of(fields: Mapping[str, Any]) -> str:
    """The status of the one thing that the result is about, in lower case. That of an item in a list is not it."""
    if not fields:
        return ""
    for name in _WRAPPERS:
        if (inner := fields.get(name)) is None:
            continue
        if isinstance(inner, str) and len(inner) <= 4 * _SHORT:
            inner = parsed(inner)
        if isinstance(inner, dict) and (status := _own_status(inner)):
            return status
    return _own_status(fields)


def _own_status(fields: Mapping[str, Any]) -> str:
    for name in _STATUS_FIELDS:
        if isinstance(status := fields.get(name), str):
            return status[:40].lower()
    return ""


def is_pending(status: str, message: str, *, is_a_check: bool) -> bool:
    """Whether it says that what was asked about is still under way. A check may say so in a whole table."""
    if status and _PENDING_STATUS.fullmatch(status):
        return True
    too_long = len(message) > (_TABLE if is_a_check else _SHORT)
    if too_long or not has_any(words := message.strip().lower(), _PENDING_CUES):
        return False
    if _CERTAINLY_PENDING.search(words) or (len(words) < 40 and _PENDING_STATUS.fullmatch(words)):
        return True
    return _PENDING_WORDS.search(words) is not None and not _TROUBLE.search(words)


def is_denial(text: str) -> bool:
    """Whether a failure is a person's no."""
    opening = text[:400].lower()
    return has_any(opening, _DENIAL_CUES) and _DENIAL.search(opening) is not None


def is_silent(message: str) -> bool:
    """Whether a failure says nothing but, perhaps, that its exit code was 1."""
    return len(message) <= 120 and _NO_OUTPUT.fullmatch(message) is not None


def found_nothing(message: str) -> bool:
    """Whether a failure says no more than a search without matches would."""
    return len(message) <= 120 and is_silent(_NO_MATCH.sub("", message))


def is_about_one_item(message: str, *, looked_up: bool) -> bool:
    """Whether a failure says only that this item is absent, off or already dealt with, as many are in a sweep."""
    words = message.lower() if len(message) <= _SHORT else ""
    if "already " in words:
        return "in use" not in words and "running" not in words
    return words.strip() in _STATES or (looked_up and has_any(words, _ABSENT))


def removed_many(message: str) -> bool:
    """Whether it says that ten or more things were deleted. Those of the next such call cannot be the same ones."""
    return len(message) <= 120 and _REMOVED.search(message) is not None


def is_lasting(message: str) -> bool:
    """Whether a failure is of a kind that waiting does not mend."""
    return has_any(message[-_SHORT:].lower(), _LASTING)


def exception_of(message: str) -> str:
    """The exception that a traceback ends with, which stays the same when the script above it is reworded."""
    last = message[-_SHORT:].rstrip().rpartition("\n")[2]
    return _LINE_NUMBER.sub("", last) if ": " in last and _EXCEPTION.fullmatch(last) else ""


def own_answer(tool: str, fields: dict[str, Any]) -> dict[str, Any] | None:
    """The result, if it is that of one of nurse's tools. An MCP client adds to the name and wraps the result."""
    if not tool.endswith(_OWN_TOOLS):
        return None
    inner = parsed(wrapped) if isinstance(wrapped := fields.get("result"), str) else None
    answer = inner if isinstance(inner, dict) else fields
    return answer if "success" in answer and (tool in _OWN_TOOLS or "warnings" in answer) else None


def without_drift(answer: Mapping[str, Any]) -> object:
    """The news in a successful result of nurse's. Memory, rates and the words about them drift with the clock."""
    rows = answer.get("services") or [answer.get("status")]
    services = [[row.get(name) for name in _SERVICE_FIELDS] for row in rows if isinstance(row, dict)]
    return [services, *(answer.get(name) for name in ("headline", "outcome", "lines", "events"))]
