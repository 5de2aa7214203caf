"""Reduces a call to the few hashes and flags that stall detection compares.

To do so it reads what a result says of itself: that work is pending, that a person said no, that one item is not there.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ..redaction.text import has_any
from . import calls
from .calls import Effect, ToolCall, argument, arguments_of, effect_of, named_effect, without_remarks
from .hashing import canonical, digest, echoed_ids, flattened, parsed, steady_hash, text_of

_ENDED = ("exited", "killed", "failed")
_ONE_WORD = 130
_LONGEST_ANSWER = 128 << 10
_POSITIONS = frozenset(
    {"page", "page_number", "pageNumber", "page_token", "pageToken", "offset", "skip", "cursor", "after"}
)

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


class Step(NamedTuple):
    """One call. Every field is a hash or a flag, and 0 stands for no hash. A saved turn holds them in order."""

    tool: int
    batch: int
    outcome: int
    """Equal for the same call with the same result."""
    likeness: int = 0
    """What it has in common with other calls that fare the same: its error, or a page's or a search's whole result.

    A silent failure, one about a single item, and any other success have nothing.
    """
    failed: bool = False
    lasting: bool = False
    """The failure is not one that time will mend."""
    reads: bool = False
    changes: bool = False
    moves: bool = False
    after_a_wait: bool = False


class _Failure(NamedTuple):
    likeness: int
    lasting: bool


class CallReading(NamedTuple):
    """Whether a call let time pass, and its step if it says anything about progress."""

    waited: bool
    step: Step | None = None


def read_call(call: ToolCall) -> CallReading:
    args, text = arguments_of(call), text_of(call.result)
    if call.failed and _is_denial(text):
        return CallReading(waited=False)
    value = parsed(text)
    fields = value if isinstance(value, dict) else {}
    if answer := _own_answer(call.tool, fields):
        return CallReading(waited=False, step=_own_step(call, canonical(args), answer))

    named = args if isinstance(args, dict) else {}
    command, message = argument(named, "command", "cmd"), _message_of(fields, text)
    effect, status = effect_of(call, named, command), _status_of(fields)
    if _is_pending(status, message, is_a_check=effect == "check") and not _starts_work(call.tool, named):
        return CallReading(waited=True)
    failed = bool(call.failed) and not _reports_success(fields)
    if failed and _is_an_answer(call.tool, command, fields, message):
        failed, effect = False, "wait" if effect == "wait" else "check"
    if effect == "wait" and not failed and status not in _ENDED:
        return CallReading(waited=True)

    asked = canonical(without_remarks(named, command) if command else args)
    result = _result_hash(text, value, message, failed=failed)
    if failed:
        said = message if "output" in fields or "stdout" in fields else message or text
        step = _step(call, asked, result, error=_error(result, call.tool, asked, effect, said))
        # A command that sleeps and then fails has waited. A tool whose whole job is to wait has only failed.
        return CallReading(effect == "wait" and bool(command), step)
    if len(message) <= _ONE_WORD and len(message.split()) == 1:
        result = digest(str(result), message)  # An id that is the whole answer, such as a checksum, is no noise.
    if effect == "change" and _removed_many(message):
        effect = "move"
    step = _step(call, asked, result, effect=effect)
    if step.reads:
        step = step._replace(likeness=_answer_hash(call.tool, named, text, is_json=value is not None))
    return CallReading(False, step)


def _result_hash(text: str, value: dict[str, Any] | list[Any] | None, message: str, *, failed: bool) -> int:
    """A result's hash. In a failure the order of lines is ignored, since parallel tests report in any order."""
    any_order = failed and "\n" in message
    if any_order and isinstance(value, dict):
        # Otherwise whichever line comes first would be joined to its field's name.
        for name in MESSAGE_FIELDS:
            if isinstance(said := value.get(name), str):
                value = value | {name: f"\n{said}"}
    return steady_hash(text if value is None else flattened(value), failed=failed, any_order=any_order)


def _answer_hash(tool: str, args: dict[str, Any], text: str, *, is_json: bool) -> int:
    """Equal for two pages of one listing, or two searches that find links, if their results are the same to the letter.

    Noise counts here, since real pages may differ in nothing but ids and times. Any other read gets 0: a sweep
    often finds the same in many places, and so may the pages of a repetitive text.
    """
    if len(text) > _LONGEST_ANSWER:
        return 0
    if (is_json or not text) and not _POSITIONS.isdisjoint(args):
        return digest(tool, canonical({name: args[name] for name in args.keys() - _POSITIONS}), text)
    return digest(tool, text) if "search" in tool.lower() and "query" in args and text.count("://") > 1 else 0


_name_hash = lru_cache(maxsize=256)(digest)


def _step(
    call: ToolCall, asked: str, result: int, *, effect: Effect | None = None, error: _Failure | None = None
) -> Step:
    """The step of a call. A success has an `effect`, and a failure an `error`."""
    failed = error is not None
    likeness, lasting = error or (0, False)
    batch = 0 if call.batch is None else digest(str(call.batch))
    outcome = digest(call.tool, asked, f"{result} {failed}")
    does = effect == "read", effect == "change", effect == "move"
    return Step(_name_hash(call.tool), batch, outcome, likeness, failed, lasting, *does)


def _own_step(call: ToolCall, asked: str, answer: dict[str, Any]) -> Step | None:
    """The step for a call of one of nurse's own tools, whose answers are known whatever the caller says of them."""
    if answer.get("outcome") == "denied":
        return None
    if not answer["success"]:
        result = steady_hash(str(answer.get("error")), failed=True)
        return _step(call, asked, result, error=_Failure(result, lasting=False))
    effect: Effect = "read" if answer.get("outcome") in (None, "planned") else "change"
    return _step(call, asked, digest(canonical(_without_drift(answer))), effect=effect)


def _starts_work(tool: str, args: dict[str, Any]) -> bool:
    """Whether a call starts a job, and so has not waited although it is told that the job is pending."""
    return named_effect(tool[:128]) == "change" and not argument(args, "command", "cmd", "code", "query", "sql")


def _is_an_answer(tool: str, command: str, fields: dict[str, Any], message: str) -> bool:
    """Whether a failure is only a search that found nothing, or a comparison that found a difference."""
    code, silent = exit_code_of(fields), _found_nothing(message)
    if code != 1 and (code is not None or not silent):
        return False
    return (silent and "grep" in tool.lower()) or (bool(command) and calls.exit_1_is_an_answer(command, silent=silent))


def _error(result: int, tool: str, asked: str, effect: Effect, message: str) -> _Failure:
    looked_up = effect in ("read", "check") or "delete" in tool or "remove" in tool
    if _is_silent(message) or _is_about_one_item(message, looked_up=looked_up):
        return _Failure(0, lasting=False)
    if "\n" in message and (exception := _exception_of(message)):
        result, message = steady_hash(exception, failed=True), exception
    if ids := echoed_ids(asked, message):
        result = digest(str(result), *ids)
    return _Failure(result, _is_lasting(message))


def _message_of(fields: Mapping[str, Any], text: str) -> str:
    """What a result says in words: its own text, or the fields of a JSON object that hold any."""
    if not fields:
        return text
    return "\n".join([said for name in (*MESSAGE_FIELDS, "result") if isinstance(said := fields.get(name), str)])


def exit_code_of(fields: Mapping[str, Any]) -> object:
    return fields.get("exit_code", fields.get("returncode"))


def _reports_success(fields: Mapping[str, Any]) -> bool:
    """Whether a result says that it succeeded. Some hosts call any result failed that holds even `"failed": 0`."""
    return fields.get("success") is True and not (fields.get("error") or fields.get("failed") or exit_code_of(fields))


def _status_of(fields: Mapping[str, Any]) -> str:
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


def _is_pending(status: str, message: str, *, is_a_check: bool) -> bool:
    """Whether it says that what was asked about is still under way. A check may say so in a whole table."""
    if status and _PENDING_STATUS.fullmatch(status):
        return True
    too_long = len(message) > (_TABLE if is_a_check else _SHORT)
    if too_long or not has_any(words := message.strip().lower(), _PENDING_CUES):
        return False
    if _CERTAINLY_PENDING.search(words) or (len(words) < 40 and _PENDING_STATUS.fullmatch(words)):
        return True
    return _PENDING_WORDS.search(words) is not None and not _TROUBLE.search(words)


def _is_denial(text: str) -> bool:
    """Whether a failure is a person's no."""
    opening = text[:400].lower()
    return has_any(opening, _DENIAL_CUES) and _DENIAL.search(opening) is not None


def _is_silent(message: str) -> bool:
    """Whether a failure says nothing but, perhaps, that its exit code was 1."""
    return len(message) <= 120 and _NO_OUTPUT.fullmatch(message) is not None


def _found_nothing(message: str) -> bool:
    """Whether a failure says no more than a search without matches would."""
    return len(message) <= 120 and _is_silent(_NO_MATCH.sub("", message))


def _is_about_one_item(message: str, *, looked_up: bool) -> bool:
    """Whether a failure says only that this item is absent, off or already dealt with, as many are in a sweep."""
    words = message.lower() if len(message) <= _SHORT else ""
    if "already " in words:
        return "in use" not in words and "running" not in words
    return words.strip() in _STATES or (looked_up and has_any(words, _ABSENT))


def _removed_many(message: str) -> bool:
    """Whether it says that ten or more things were deleted. Those of the next such call cannot be the same ones."""
    return len(message) <= 120 and _REMOVED.search(message) is not None


def _is_lasting(message: str) -> bool:
    """Whether a failure is of a kind that waiting does not mend."""
    return has_any(message[-_SHORT:].lower(), _LASTING)


def _exception_of(message: str) -> str:
    """The exception that a traceback ends with, which stays the same when the script above it is reworded."""
    last = message[-_SHORT:].rstrip().rpartition("\n")[2]
    return _LINE_NUMBER.sub("", last) if ": " in last and _EXCEPTION.fullmatch(last) else ""


def _own_answer(tool: str, fields: dict[str, Any]) -> dict[str, Any] | None:
    """The result, if it is that of one of nurse's tools. An MCP client adds to the name and wraps the result."""
    if not tool.endswith(_OWN_TOOLS):
        return None
    inner = parsed(wrapped) if isinstance(wrapped := fields.get("result"), str) else None
    answer = inner if isinstance(inner, dict) else fields
    return answer if "success" in answer and (tool in _OWN_TOOLS or "warnings" in answer) else None


def _without_drift(answer: Mapping[str, Any]) -> object:
    """The news in a successful result of nurse's. Memory, rates and the words about them drift with the clock."""
    rows = answer.get("services") or [answer.get("status")]
    services = [[row.get(name) for name in _SERVICE_FIELDS] for row in rows if isinstance(row, dict)]
    return [services, *(answer.get(name) for name in ("headline", "outcome", "lines", "events"))]
