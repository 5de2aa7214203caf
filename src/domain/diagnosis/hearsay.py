"""Takes out of a running service's log what it only passes on: its users' messages, and its reports on other hosts."""

from collections.abc import Sequence

from attrs import evolve

from ..logs.events import LogEvent
from .matching import compiled

# A date, a mild level and tags such as "[#general]". After an error's level, the words are the service's own.
# The group is atomic because Python 3.11.2, which Debian 12 has, misreads it as a possessive repeat.
_LEAD = (
    r"(?>(?:[\d\s:.,+/TZ|\[\]-]|(?:info|debug)\b|\[(?!err|warn|fatal|crit)[#\w .-]{1,40}\]|#[\w-]{1,40}"
    r"|[\w.]{1,40}(?= - (?:info|debug))){0,90})"
)
_NO_PERSON = (
    r"(?!(?:the )?(?:err(?:or)?|warn(?:ing)?|fatal|crit(?:ical)?|info|debug|main|std(?:out|err)|server|remote|upstream"
    r"|backend|api|gateway|broker|worker|child|db|database|redis|postgres|mysql|telegram|discord|slack|github"
    r"|openai)\b)"
)
_PERSON = rf"{_NO_PERSON}(?:user )?[@+]?\w[\w#.@-]{{0,40}}(?: \([^)]{{1,40}}\))?(?: (?:in|on|to) \S{{1,40}})?"
_QUOTE = (
    rf"{_LEAD}(?:<{_NO_PERSON}[@+]?[a-z][\w|^-]{{0,30}}> "
    rf"|(?:(?:new|got|received|incoming) (?:an? )?)?(?:message|msg|dm|comment|question|mention|e?mail|sms|post|ticket)"
    rf"(?: received)? (?:from|by) {_PERSON}: "
    rf"|(?:repl(?:y|ied|ying)|answer(?:ed|ing)?|sent(?: message)?) to {_PERSON}: (?!fail|error)"
    r"|(?:alert|notification|webhook|report) (?:forwarded|relayed|received|sent|delivered)(?: to \S{1,40})?: "
    r"|(?:forward|relay)(?:ed|ing) (?:an? )?(?:alert|notification|webhook|report|message)(?: to \S{1,40})?: (?!fail"
    r"|error)"
    rf"|@[\w.-]{{1,40}}(?: said| says)?: |user [\w#.@-]{{1,40}} (?:said|says): "
    rf"|{_PERSON} (?:wrote|asked|asks|typed): )"
)
_STATE = (
    r"(?<!\S)([\w.:/-]{2,200}?):? (?:is (?:still |now )?|-> |=> |- )?(?:(up|online)|down|offline)(?=$|[:,.!]| [(\d-])"
)
_SITE = r"https?://|[a-z]\.[a-z]{2,12}$"


def without_hearsay(events: Sequence[LogEvent]) -> list[LogEvent]:
    """The events, with each that passes something on replaced by a routine line."""
    states = [_state_in(event) for event in events]
    seen_up = {state[0] for state in states if state and state[1]}
    return [_own_part(event, state and state[0], seen_up) for event, state in zip(events, states, strict=True)]


def _own_part(event: LogEvent, target: str | None, seen_up: set[str]) -> LogEvent:
    text = event.messages[0][:300]
    if target and _is_watched(target, text, seen_up):
        return evolve(event, messages=["Probed a target"], level="info")
    if not event.supervisor and not event.has_trace and compiled(_QUOTE).match(text):
        return evolve(event, messages=["A message"], level="info")
    return event


def _state_in(event: LogEvent) -> tuple[str, bool] | None:
    """What the event says is up or down, and whether it is up."""
    text = event.messages[0][:300]
    lower = text.lower()
    if event.supervisor or event.has_trace or not any(word in lower for word in (" up", " down", "nline", "ffline")):
        return None
    found = compiled(_STATE).search(text)
    if found is None or not (" is " in found[0] or found[0][-2:].isupper() or compiled(_SITE).search(found[1])):
        return None  # "Starting up" and "shutting down" name nothing.
    return found[1], found[2] is not None


def _is_watched(name: str, text: str, seen_up: set[str]) -> bool:
    """Whether it is one of a monitor's targets: a site beside another that is up, or any name beside two."""
    others = len(seen_up - {name})
    if compiled(_SITE).search(name):
        return others > 0 or " DOWN" in text
    return others > 1
