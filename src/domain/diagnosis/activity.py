"""What an event shows a running service to be doing, apart from any failure that it reports."""

from typing import Literal

from ..logs.events import LogEvent
from .matching import compiled, is_access_line
from .recovery import reports_a_recovery
from .signs import is_trouble

Activity = Literal["work", "recovery", "attempt", "other", "trouble"]
"""Work that succeeded; a start or a connection that did; a try or a wait, which a failing service logs as well; any
other ordinary line; and a line that belongs to some failure, or is its supervisor's."""

_NO_ERRORS = (
    r"\b(?:0|no|zero|without) (?:\w{1,12} )?(?:errors?|fail\w{0,4}|exceptions?)\b"
    r"|\b\w{0,20}(?:errors?|fail\w{0,4}|err)(?:[ _](?:count|rate))?['\"]?"
    r" ?[=:] ?(?:0(?![\w.])|none|null|nil|<nil>|false)"
)
_VERBS = (
    "processed|handled|served|sent|delivered|saved|stored|wrote|written|synced|synchroni[sz]ed|updated|created|copied"
    "|uploaded|downloaded|published|indexed|imported|exported|answered|replied|posted|inserted|committed|flushed"
    "|completed?|finished|done|ok|succeeded|success(?:ful(?:ly)?)?|working|acked|fetched|polled"
    "|issued|granted"
)
_WORK = rf"\b(?:{_VERBS})\b(?!['\"]?[:=] ?false)|\b(?:status|statusCode|code|HTTP(?:/[\d.]{{1,3}})?)[ =:]{{1,2}}20\d\b"
_NOTHING_DONE = rf"\b(?:{_VERBS})[ :=]{{1,2}}0\b|\b(?:0|not|never|nothing) (?:\w{{1,12}} )?(?:{_VERBS})\b"
_A_FEW_FAILED = r"\b\d{1,9} (?:errors?|fail\w{0,4})\b|\b(?:errors|failed|failures)[=:] ?\d{1,9}|\b(?:on|after) .{0,30}"
_SIGN_OF_LIFE = r"heart ?beat|\b(?:alive|tick|ping|keep-?alive|uptime)\b|/(?:health|ready|live|metrics)"
_ATTEMPT = (
    r"\b(?:poll|sleep|wait|connect|check|fetch|start|restart|boot|process|handl|send|runn|try|sync|sign|logg|request"
    r"|call|load|open|resolv|watch)ing\b|\b(?:poll|next|idle|received|picked|got|begin|start|started|back-?off|getUpdates)\b"
)
_STATUS = r"(?:\" |^|\] | /\S{0,600} (?:-> |- )?|status(?:_?code)?=|Completed )([1-5])\d\d\b(?!\.\d)"
_PARTING = r"\b(?:disconnected|connection (?:was )?closed|closing (?:the )?connection|logged out|(?:good)?bye)\b"
_SOMEONE_ELSE = (
    r"client|user|peer|player|guest|socket \S|\d\.\d{1,3}\.\d|\b(?!info|debug|bot)[a-z]\w{0,30} (?:disc|logged)"
)
# A scheduler says this of any job that raised nothing, even one that caught and logged its own failure.
_RAN = r"\bJob \".{0,250}\" executed successfully"
_DEBUG = r"(?-i:\b(?:DEBUG|DBG|TRACE)\b)|\[debug\]|level=debug|\bdebug:"
_REQUEST_FIELDS = (
    r"\bmethod=\"?[A-Z]{3,7}\b.{0,300}\b(?:path|uri|url)=\"?/|\bresponseTime=|^request\b.{0,80}statusCode="
)


def activity_of(event: LogEvent) -> Activity:
    """What the event shows. A line of unknown wording is "other"."""
    text = event.messages[0][:300]
    if is_a_failed_request(event):
        return "trouble"
    if not event.supervisor and not event.has_trace and is_access_line(text):
        return _of_a_request(text)
    if event.supervisor or event.has_trace or is_error(event) or not compiled(r"(?![\s}\])]).*?\w").match(text):
        return "trouble"
    text = compiled(_NO_ERRORS).sub("", text)
    if (compiled(_SIGN_OF_LIFE).search(text) and not is_trouble(text)) or compiled(_RAN).search(text):
        return "attempt"
    if event.level != "warning" and reports_a_recovery(text):
        return "recovery"
    if compiled(_WORK).search(text) and not is_trouble(compiled(_A_FEW_FAILED).sub("", text)):
        return "attempt" if compiled(_NOTHING_DONE).search(text) else "work"
    if is_trouble(text) or is_a_parting(text) or (not event.level and event.messages[0].endswith(":")):
        return "trouble"
    return "attempt" if compiled(_ATTEMPT).search(text) or is_debug(text) else "other"


def _of_a_request(text: str) -> Activity:
    status = compiled(_STATUS).search(text)
    if status and status[1] in "45":
        return "work" if status[1] == "4" else "trouble"
    return "attempt" if compiled(_SIGN_OF_LIFE).search(text) else "work"


def is_debug(text: str) -> bool:
    """Whether a line is marked as detail for debugging, which a program logs whether or not it gets anything done."""
    return compiled(_DEBUG).search(text, 0, 100) is not None


def is_a_refused_request(event: LogEvent) -> bool:
    """Whether the event is a server's record of a 4xx answer, which shows nothing of what the server depends on."""
    text = event.messages[0][:300]
    status = compiled(_STATUS).search(text)
    return status is not None and status[1] == "4" and is_access_line(text)


def is_a_parting(text: str) -> bool:
    """Whether a line says that the program's own connection has ended, which is how many a failure ends."""
    return compiled(_PARTING).search(text) is not None and not compiled(_SOMEONE_ELSE).search(text)


def is_a_failed_request(event: LogEvent) -> bool:
    """Whether the event is a server's record of a request that it failed. A 501 or 505 is the client's fault."""
    text = event.messages[0]
    if (" 50" not in text and "=50" not in text) or event.supervisor:
        return False
    status = compiled(rf"{_STATUS}|\| ([1-5])\d\d \|").search(text, 0, 600)
    if status is None or not compiled(r"50[0234](?: \|)?$").search(status[0]):
        return False
    return is_access_line(text[:600]) or compiled(_REQUEST_FIELDS).search(text, 0, 600) is not None


def is_error(event: LogEvent) -> bool:
    """Whether the service logged the event as an error, or with a stack trace and no milder level."""
    if event.supervisor or event.level in ("warning", "info"):
        return False
    if event.has_trace or not event.level:
        return event.has_trace
    text = event.messages[0][:300]
    # In "ok: 5 error: 0" and in "GET /ERROR", what looks like a level is none.
    rest = compiled(_NO_ERRORS).sub("", text)
    emptied = rest != text and not compiled(r"err|fail|fatal|crit").search(rest)
    return not emptied and not is_access_line(text)


def says_it_failed(event: LogEvent) -> bool:
    """Whether an event with no level says, in so many words, that something failed."""
    text = event.messages[0][:300]
    if event.level or event.supervisor or "fail" not in text.lower():
        return False
    return compiled(r"(?<!\d )(?<!no )\bfailed\b(?![=:] ?\d{1,9}(?:$|[,;]| \w{1,12}[=:]))").search(text) is not None


def wording_of(event: LogEvent) -> tuple[str, ...]:
    """What stays the same each time a program logs the event: its first words, and the name of its exception."""
    text = compiled(r"'[^']{0,80}'|\S{0,80}\d\S{0,80}").sub("", event.messages[0][:300])
    words = [word for word in text.split() if any(map(str.isalpha, word))][:6]
    return (*words, *(event.messages[-1].split()[:1] if event.has_trace else ()))
