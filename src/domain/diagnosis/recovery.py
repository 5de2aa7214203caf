"""Whether a later success shows that a failure is over."""

import re
from collections.abc import Sequence

from ..logs.events import LogEvent
from .matching import Hit, compiled
from .signs import is_after

# A finished start puts every earlier error behind it. A connection ends only trouble with that peer.
_STARTED = (
    r"\b(?:listening (?:on|at)|(?:server|bot|app\w*) (?:is )?(?:started|running)|startup complete|ready"
    r"|started successfully|successfully started|(?:running|serving) (?:on|at) (?:http|port)|logged in as"
    r"|initialization sequence completed|has completed initialization|resuming normal operations)\b"
)
RENEWED = (
    r"\b(?:refreshed|renewed|re-?authenticated|(?:token|key|credentials) (?:was |were )?(?:rotated|reloaded|updated)"
    r"|(?:got|obtained|received|acquired|fetched|loaded|using) (?:an? |the )?(?:new|fresh) (?:\w{1,12} )?"
    r"(?:token|key|session|credentials)|new (?:\w{1,12} )?(?:token|session) (?:obtained|received|acquired))\b"
)
"""How a program says that it has new credentials."""
_CONNECTED = (
    rf"{RENEWED}|\b(?:(?:is|are|came|'s) back(?! ?(?:off|ing|-))|back up\b(?! \w)"
    r"|(?:up|reachable|available|online|healthy|responding) again|is (?:now )?(?:reachable|responding)"
    r"|(?:redis|database|db|postgres\w{0,2}|mysql|mongo\w{0,2}|broker) is (?:now )?(?:up|available|online))\b|"
    r"\b(?:(?:re)?connected|resumed|established|logged in|authenticated|registered tunnel|back online"
    r"|200 OK|(?:login|connect|auth|retry)\w*.{0,30} succe\w+)\b"
)
_SUCCEEDED = r"\b(?:recovered|succeeded|success(?:ful(?:ly)?)?|restored)\b"
_INBOUND = r"\b(?:user|new client|player|peer)\b.{0,40}\b(?:connected|logged in)|\"[A-Z]{3,7} /"
_PEERS = {
    "sql": r"postgres|psycopg|mysql|mariadb|database|\bdb\b|\b(?:5432|3306)\b",
    "mongo": r"mongo|database|\bdb\b|\b27017\b",
    "redis": r"redis|valkey|\b6379\b",
    "broker": r"amqp|rabbit|mqtt|kafka|\b(?:5672|1883|9092)\b",
    "discord": "discord",
    "telegram": "telegram",
    "slack": "slack",
    "model": r"openai|anthropic|openrouter|ollama|gemini|\b11434\b",
}
_WORD = r"\b(?!info|erro|warn|debu|with|from|main|succ)([a-z]{4})[a-z]*"
# Advice and bad news use the same words: "stop the process that's listening on port 80".
_NEGATED = (
    r"\b(?:not|never|no|until|fail\w*|error|unable|cannot|closed|stop\w*|shut\w*|exit\w*"
    r"|be|if|when|whether|ensure|verify|check\w*|waiting)\b|n't|\?|make sure"
)


def find_recoveries(events: Sequence[LogEvent], hits: dict[int, Hit]) -> list[int]:
    """The events near the end that report a success."""
    found = [
        number
        for number in range(max(min(hits, default=len(events)), len(events) - 1000), len(events))
        if number not in hits
        and events[number].level in ("", "info")
        and not events[number].supervisor
        and _reports(events[number].messages[0][:300], _STARTED, _CONNECTED, _SUCCEEDED)
    ]
    return found[-40:]


def reports_a_recovery(text: str) -> bool:
    """Whether a line says that the program has started, or has reached a peer."""
    return _reports(text, _STARTED, _CONNECTED, r"\b(?:recovered|restored)\b") and "200 OK" not in text


def reports_a_start(text: str) -> bool:
    """Whether a line says that the program has started."""
    return _reports(text, _STARTED)


def _reports(text: str, *kinds: str) -> bool:
    return any(compiled(kind).search(text) for kind in kinds) and not compiled(_NEGATED).search(
        text.partition(" after ")[0]
    )


def has_recovered(hit: Hit, events: Sequence[LogEvent], recoveries: Sequence[int]) -> bool:
    """Whether any of the successes numbered `recoveries` came after the hit and bears on it."""
    event = events[hit.event]
    later = (events[number] for number in reversed(recoveries) if number > hit.event)
    return any(bears_on(success.messages[0][:300], hit, event) for success in later if is_after(success, event))


def bears_on(success: str, hit: Hit, event: LogEvent) -> bool:
    """Whether a success bears on a failure. Reaching Redis frees no disk, and reaches no database."""
    if compiled(_STARTED).search(success):
        return True
    if compiled(_INBOUND).search(success):
        return False
    failure, success = " ".join(event.messages[:3])[:600].lower(), success.lower()
    peers, failed_peers = _peers(success), _peers(failure)
    if peers and failed_peers and peers.isdisjoint(failed_peers):
        return False
    remote = "remote" in hit.profile.traits
    if remote and compiled(_CONNECTED).search(success):
        return True
    stems = set(compiled(_WORD).findall(success))
    return (remote and len(stems) < 2) or not stems.isdisjoint(compiled(_WORD).findall(failure))


def _peers(text: str) -> set[str]:
    return {name for name, sign in _PEERS.items() if re.search(sign, text)}


def came_up(events: Sequence[LogEvent]) -> bool:
    """Whether the program has said that it is ready."""
    texts = (event.messages[0][:300] for event in events if not event.has_trace)
    return any(
        (compiled(_STARTED).search(text) or compiled(_CONNECTED).search(text)) and not compiled(_NEGATED).search(text)
        for text in texts
    )
