"""Weighs matched events by their level, their place in the log and what came after them.

For a run that died, the question is which event ended it. For a service that is up, it is whether a
failure is still going on.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from attrs import frozen

from ..logs.events import Event
from ..restarts import HOUR
from .matching import GENERAL, SURE_BUG, Hit

_BY_LEVEL = {"fatal": 1.0, "error": 1.0, "": 0.95, "warning": 0.56, "info": 0.42}
# The program says that it carries on.
_TOLERATED = re.compile(
    r"\b(?:retry(?:ing)? in|retrying|will (?:retry|try)|reconnecting|falling back|ignor(?:ed|ing)|skip(?:ping)?"
    r"|non-?fatal|(?:continuing|proceeding) (?:without|with|anyway)|trying (?:again|another|port|next))\b",
    re.I,
)
_GIVES_UP = re.compile(
    r"\b(?:terminating|exiting|aborting|giving up|shutting down|fatal|uncaught)\b(?<!non-fatal)", re.I
)
_TROUBLE = re.compile(r"fail|error|unable|could ?n.?t|cannot|retry|again|attempt|reconnect|exit|abort|shut|stop", re.I)
# A finished start puts every earlier error behind it. A connection ends only trouble with that peer.
_STARTED = re.compile(
    r"\b(?:listening (?:on|at)|(?:server|bot|app\w*) (?:is )?(?:started|running)|startup complete|ready"
    r"|started successfully|successfully started|(?:running|serving) (?:on|at) (?:http|port)|logged in as"
    r"|initialization sequence completed|has completed initialization|resuming normal operations)\b",
    re.I,
)
_CONNECTED = re.compile(
    r"\b(?:(?:re)?connected|resumed|established|refreshed|logged in|authenticated|registered tunnel|back online"
    r"|200 OK|(?:login|connect|auth|retry)\w*.{0,30} succe\w+)\b",
    re.I,
)
_SUCCEEDED = re.compile(r"\b(?:recovered|succeeded|success(?:ful(?:ly)?)?|restored)\b", re.I)
_INBOUND = re.compile(r"\b(?:user|new client|player|peer)\b.{0,40}\b(?:connected|logged in)|\"[A-Z]{3,7} /", re.I)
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
_WORD = re.compile(r"\b(?!info|erro|warn|debu|with|from|main|succ)([a-z]{4})[a-z]*")
_FAILURE = re.compile(
    r"fail|err|exception|unable|\bnot\b|cannot|n't|denied|refused|reject|invalid|unreachable|timed? ?out|\b[45]\d\d\b"
    r"|(?-i:\bE[A-Z]{4})",
    re.I,
)
_FAILED = re.compile(r"\b(?:failed|unable|could ?n.?t|cannot)\b", re.I)
# Advice and bad news use the same words: "stop the process that's listening on port 80".
_NEGATED = re.compile(
    r"\b(?:not|never|no|until|fail\w*|error|unable|cannot|closed|stop\w*|shut\w*|exit\w*"
    r"|be|if|when|whether|ensure|verify|check\w*|waiting)\b|n't|\?|make sure",
    re.I,
)
# The exception with which a program gives up, after it has logged why.
_WRAPPER = re.compile(
    r"fail|giving up|gave up|unable|could ?n.?t|cannot (?:start|continue)|error while|exit|abort", re.I
)
_PASSING = ("dependency_unreachable", "rate_limited")
_REMOTE = (*_PASSING, "auth_expired", "tls_error", "lock_held")
# In a service that is up, these end a worker or a child, and another takes its place.
_KILLS = ("killed_by_signal", "out_of_memory", "watchdog_timeout")
# What a program goes on to complain of, once it has run into each cause.
_FILE_TROUBLE = ("data_corrupt", "lock_held", "file_missing", "config_invalid")
_CONSEQUENCES = {
    "disk_full": (*_FILE_TROUBLE, "out_of_memory", "permission_denied", "dependency_unreachable"),
    "too_many_open_files": (*_FILE_TROUBLE, "dependency_unreachable"),
    "permission_denied": _FILE_TROUBLE,
    "out_of_memory": ("data_corrupt", "dependency_unreachable"),
    "tls_error": ("auth_expired", "dependency_unreachable"),
    "missing_env": ("auth_expired", "dependency_unreachable", "config_invalid"),
    "start_timeout": ("killed_by_signal",),
    "watchdog_timeout": ("killed_by_signal", "out_of_memory"),
}
_CASCADE = 5
_LASTING = 0.6
_UNMISTAKABLE = 0.92
_SERIOUS = 0.8


@frozen
class Weighed:
    """A cause's score from 0 to 1, and the hits that show it, the strongest first."""

    score: float
    hits: tuple[Hit, ...]


def weigh_death(events: Sequence[Event], hits: dict[int, Hit], run: range) -> list[Weighed]:
    """Score each cause by how likely it is to have ended the run, whose events are numbered `run`."""
    hits = {number: hit for number, hit in hits.items() if number in run}
    events = events[: run.stop]
    recoveries = _recoveries(events, hits)
    weighed = []
    for numbers in _by_cause(hits.values()):
        # Later events only ever lower a score, so only a pattern's last few hits can be the best.
        recent = {(hits[n].pattern.match, events[n].level, events[n].stream): n for n in numbers}
        score, best = max((_score(n, events, hits, recoveries), n) for n in {*recent.values(), *numbers[-4:]})
        others = (hits[number] for number in reversed(numbers) if number != best)
        weighed.append(Weighed(score, (hits[best], *others)))
    return weighed


def _by_cause(hits: Iterable[Hit]) -> Iterable[list[int]]:
    numbers: defaultdict[str, list[int]] = defaultdict(list)
    for hit in hits:
        numbers[hit.rule.cause].append(hit.event)
    return numbers.values()


def _score(number: int, events: Sequence[Event], hits: dict[int, Hit], recoveries: Sequence[int]) -> float:
    event, hit = events[number], hits[number]
    if event.supervisor:
        return hit.pattern.confidence
    gravity = _gravity(event, hit)
    score = hit.pattern.confidence * gravity
    if any(_provokes(earlier, number, events, hits) for earlier in range(number - _CASCADE, number)):
        score *= 0.7
    if _recovered(hit, events, recoveries):
        # After a crash, a success is more likely the next run starting than this one recovering.
        crashed = event.has_trace or event.level == "fatal" or hit.rule.cause not in _PASSING
        score *= 0.45 if crashed and gravity > _SERIOUS else 0.27
    left, ordinary = 1.0, 0
    for rival in range(number + 1, min(number + 200, len(events))):
        later = events[rival]
        if later.supervisor or not _after(later, event):
            continue
        if rival not in hits:
            ordinary += _is_ordinary(later)
        elif hits[rival].rule.cause != hit.rule.cause and not _provokes(number, rival, events, hits):
            left = min(left, _superseded(event, later, hits[rival], went_on=ordinary > 0))
    # A dying program may print a good deal after its error, but work after a mere warning means it lived.
    return score * left * (max(0.65, 0.985**ordinary) if gravity > _SERIOUS else max(0.3, 0.92**ordinary))


def _provokes(first: int, then: int, events: Sequence[Event], hits: dict[int, Hit]) -> bool:
    """Whether event `then` is what comes of event `first`: a full disk, and at once a damaged file."""
    hit = hits.get(first)
    if hit is None or then - first > _CASCADE:
        return False
    # Go returns nil beside an error, and a program that only logs the error trips over the nil.
    unchecked = then == first + 1 and "nil pointer dereference" in events[then].messages[0]
    if not unchecked and hits[then].rule.cause not in _CONSEQUENCES.get(hit.rule.cause, ()):
        return False
    event = events[first]
    if event.has_trace and hit.rule.cause != "disk_full":  # That crash ended an earlier run.
        return False
    serious = min(hit.pattern.confidence, _gravity(event, hit)) > _SERIOUS
    return serious and _after(events[then], event) and sum(map(_is_ordinary, events[first + 1 : then])) <= 1


def _gravity(event: Event, hit: Hit) -> float:
    """How seriously the program itself took the event, from 0 to 1."""
    text = event.message(hit.message)
    tolerated = _TOLERATED.search(text)
    if _GIVES_UP.search(text) and not (tolerated and event.level == "info"):
        return max(_BY_LEVEL[event.level], 0.9)
    return _BY_LEVEL[event.level] * (0.7 if tolerated else 1.0)


def _is_ordinary(event: Event) -> bool:
    """Whether the event is the service at its work, rather than more of its trouble."""
    if event.level in ("error", "fatal") or event.has_trace or event.supervisor:
        return False
    heading = not event.level and event.messages[0].endswith(":")
    return not heading and not _TROUBLE.search(event.messages[0], 0, 300)


def _superseded(event: Event, later: Event, hit: Hit, *, went_on: bool) -> float:
    """How much of an event's score is left after a later event that points to another cause.

    A program that logs why it fails often throws something vaguer straight afterwards. But after a crash,
    a warning or ordinary work, a new error stands alone: the first ended an earlier run, or was survived.
    """
    if later.level in ("warning", "info") or hit.rule.cause == "unstable_restarts":
        return 1.0
    if hit.rule.cause == "killed_by_signal":
        return 0.97
    apart = went_on or event.has_trace or event.level in ("warning", "info")
    own_crash = apart and later.has_trace and not any(_WRAPPER.search(later.message(n)) for n in (hit.message, -1))
    if hit.rule.cause != GENERAL:
        return 0.55 if own_crash else 1.0 - 0.3 * hit.pattern.confidence
    if hit.pattern.confidence >= SURE_BUG:
        return 0.45 if apart else 0.6
    return 0.42 if own_crash else 0.92


def weigh_running(
    events: Sequence[Event], hits: dict[int, Hit], *, now: float | None, unmarked_crashes: int
) -> list[Weighed]:
    """The causes that a service which is up keeps running into."""
    lasting = (hit for hit in hits.values() if hit.rule.while_running and _is_complaint(events[hit.event], hit))
    recoveries = _recoveries(events, hits)
    weighed = []
    for numbers in _by_cause(lasting):
        last = events[numbers[-1]]
        stale = now is not None and last.at is not None and now - last.at > HOUR
        last_words_of_a_crash = not last.certain_run and _most_repeats(numbers, events, hits) <= unmarked_crashes
        hit = hits[numbers[-1]]
        # The start of yet another worker is no recovery from what keeps killing them.
        replaced = hit.rule.cause in _KILLS and _most_repeats(numbers, events, hits) > 1
        if stale or last_words_of_a_crash or (not replaced and _recovered(hit, events, recoveries)):
            continue
        if _goes_on(numbers, events, hits):
            score = hit.pattern.confidence * (0.9 if len(numbers) > 1 else 0.7)
            weighed.append(Weighed(score, tuple(hits[number] for number in reversed(numbers))))
    return weighed


def _is_complaint(event: Event, hit: Hit) -> bool:
    """Whether the event reports a failure. A line with no level may only mention one: "session expired"."""
    cause = hit.rule.cause
    if hit.pattern.confidence < _LASTING and cause not in _PASSING:
        return False
    if cause in ("killed_by_signal", "watchdog_timeout"):
        return not event.supervisor  # A supervisor speaks of a run that is over.
    if cause == "missing_env" and event.level in ("warning", "info"):  # An optional feature that is off.
        return _FAILED.search(event.message(hit.message)) is not None
    if cause == "port_in_use" and event.has_trace:
        return False  # No run outlives that.
    if event.level or event.has_trace or hit.pattern.confidence >= _UNMISTAKABLE:
        return True
    return _FAILURE.search(event.message(hit.message)) is not None


def _most_repeats(numbers: Sequence[int], events: Sequence[Event], hits: dict[int, Hit]) -> int:
    """How often the commonest wording occurs. One crash may report its cause in several."""
    return max(Counter(re.sub(r"\d+", "", events[n].message(hits[n].message)) for n in numbers).values())


def _goes_on(numbers: Sequence[int], events: Sequence[Event], hits: dict[int, Hit]) -> bool:
    """Whether the log has not moved on: the next failure is no more than due.

    An outage or a rate limit ends by itself, so it takes more to show that one still lasts.
    """
    last, hit = events[numbers[-1]], hits[numbers[-1]]
    passing = hit.rule.cause in _PASSING
    since = sum(_after(event, last) and _is_ordinary(event) for event in events[numbers[-1] + 1 :])
    serious = _is_serious(hit, events)
    grace = 0 if passing else 2
    repeats = _most_repeats(numbers, events, hits)
    if all(hits[number].pattern.confidence < _LASTING for number in numbers):
        return repeats >= 3 and since == 0 and numbers[-1] - numbers[0] < 4 * len(numbers)
    if hit.rule.cause == "port_in_use" and repeats < 2:
        return False
    if len(numbers) == 1 and hit.rule.cause == "permission_denied" and not (last.level or last.has_trace):
        return serious and len(events) - numbers[-1] <= 2  # Start-up scripts are refused things all the time.
    if len(numbers) == 1:
        return serious and since <= grace
    plain = hit.pattern.confidence >= _UNMISTAKABLE and not _TOLERATED.search(last.message(hit.message))
    if plain and since == 0 and _FAILED.search(last.message(hit.message)):
        return True
    if not serious and repeats < (3 if passing or last.level == "info" else 2):
        return False
    gap = (numbers[-1] - numbers[0]) / (len(numbers) - 1)
    return since <= 2 * gap - 1 + grace


def _is_serious(hit: Hit, events: Sequence[Event]) -> bool:
    """Whether one such event is enough to report a service that is up."""
    event, cause = events[hit.event], hit.rule.cause
    if _gravity(event, hit) > _SERIOUS:
        return True
    if event.level == "warning":  # A master process logs the death of a worker as no more.
        return cause in _KILLS
    if event.level == "info":  # An HTTP client logs a refusal as routine, and leaves the complaint to its caller.
        return cause in _REMOTE and any(e.level == "error" for e in events[hit.event + 1 : hit.event + 2])
    # It says that it will retry, but that cures nothing which is wrong on this machine.
    return cause not in _REMOTE and hit.pattern.confidence >= _UNMISTAKABLE


def _recoveries(events: Sequence[Event], hits: dict[int, Hit]) -> list[int]:
    """The events near the end that report a success."""
    found = [
        number
        for number in range(max(min(hits, default=len(events)), len(events) - 1000), len(events))
        if number not in hits
        and events[number].level in ("", "info")
        and not events[number].supervisor
        and any(kind.search(events[number].messages[0], 0, 300) for kind in (_STARTED, _CONNECTED, _SUCCEEDED))
        and not _NEGATED.search(events[number].messages[0][:300].partition(" after ")[0])
    ]
    return found[-40:]


def _recovered(hit: Hit, events: Sequence[Event], recoveries: Sequence[int]) -> bool:
    event = events[hit.event]
    later = (events[number] for number in reversed(recoveries) if number > hit.event)
    return any(_ends(success.messages[0][:300], hit, event) for success in later if _after(success, event))


def _ends(success: str, hit: Hit, event: Event) -> bool:
    """Whether a success bears on a failure. Reaching Redis frees no disk, and reaches no database."""
    if _STARTED.search(success):
        return True
    if _INBOUND.search(success):
        return False
    failure, success = " ".join(event.messages[:3])[:600].lower(), success.lower()
    peers, failed_peers = _peers(success), _peers(failure)
    if peers and failed_peers and peers.isdisjoint(failed_peers):
        return False
    if hit.rule.cause in _REMOTE and _CONNECTED.search(success):
        return True
    stems = set(_WORD.findall(success))
    return (hit.rule.cause in _REMOTE and len(stems) < 2) or not stems.isdisjoint(_WORD.findall(failure))


def _peers(text: str) -> set[str]:
    return {name for name, sign in _PEERS.items() if re.search(sign, text)}


def _after(later: Event, event: Event) -> bool:
    """Whether an event further down the log also happened later. Between streams, only dates can tell."""
    if later.stream == event.stream:
        return True
    return later.at is not None and event.at is not None and later.at > event.at + 0.1


def came_up(events: Sequence[Event]) -> bool:
    """Whether the program has said that it is ready."""
    texts = (event.messages[0][:300] for event in events if not event.has_trace)
    return any((_STARTED.search(text) or _CONNECTED.search(text)) and not _NEGATED.search(text) for text in texts)
