"""Whether the log of a service that is up ends as that of a dead one does, and with which events."""

from collections.abc import Sequence

from ..logs.events import LogEvent
from .activity import is_error, wording_of
from .matching import compiled
from .once import SETTLING
from .present import Present
from .signs import carries_on

# nodemon, `node --watch`, concurrently and supervisord, which stay up when the program that they ran has died.
_WRAPPERS = ("app crashed - waiting", "Failed running '", "entered FATAL state", "Application startup failed")
# "ALERT" and "SEVERE" are levels too, but programs go on after them. After some words, none of these is a level.
_LEVEL = (
    r"(\b(?:an?|no|non|to|the|is|as|sent|any)[ -]|(?:log[ _]?level|threshold)[ :=]{1,3})?"
    r"\b(?:fatal|fata|ftl|panic|emerg|crit|critical|(alert|severe))\b"
)
_SURVIVED = r"WORKER TIMEOUT|panic serving|recovered"
_GIVES_UP = r"\b(?:giving up|gave up|exiting|aborting|shutting down|stopp(?:ed|ing) (?:the )?(?:bot|polling|worker))\b"
_UNCAUGHT = r"^Exception in thread \"main\"|^Unhandled exception\. "
_THREAD_DIED = r"^Exception in thread |\bthread '.{0,80} panicked"
# A handler of last resort, or the end of one thread or task. A server outlives these, as each is one request's.
_ESCAPED = (
    r"\bun(?:caught|handled) ?(?:promise ?)?(?:exception|rejection|error(?! event)|\w{1,20}Error)"
    rf"|exception was never retrieved|{_THREAD_DIED}"
)
_HAS_ENDED = (
    r"\b(?:unrecoverable|irrecoverable|non-recoverable|(?:cannot|can't|unable to) (?:continue|recover)"
    r"|(?:bot|loop|polling|poller|consumer|scheduler|listener|thread|worker) (?:has |was )?"
    r"(?:stopped|died|crashed|terminated))\b"
)
# What ended is replaced, or was only one piece of its work.
_ONLY_A_PART = (
    r"restart|respawn|\bchild\b|by (?:the )?user|\b(?:job|message|request|file|item|record|task) \S{0,40}\d"
    r"|\bin (?:\w{1,20} )?(?:command|handler)|while (?:handling|processing)"
)
# git and Ansible begin with "fatal: " whatever ends their own run, which their caller outlives.
_OF_A_TOOL = (
    r"(?-i:\bfatal: )(?:\[[\w.-]{1,80}\]: |.{0,80}(?:\bgit\b|repository|revision|(?-i:HEAD)|branch|such remote"
    r"|\brefs?\b|\btags?\b|pathspec|No names found|ambiguous argument|work ?tree))"
)
_AN_ALERT = r"\d ?(?:%|°)|threshold|\b(?:alert|notification|page|e?mail)s? (?:sent|raised|fired)|notified|paged"
_WINDING_DOWN = r"clos|drain|bye|clean|sleep|idl(?:e|ing)|waiting for (?:file|change|a restart)|keeping|staying"
_PASSING = r"time(?:d ?)?out|reset|hang up|reconnect|disconnect|temporar"
_REPEATS = 3
"""A program that has logged the same fatal line this often survives it, or is run again and again."""
_TOLD_WITHIN = 5
"""Events of each stream, and seconds between streams. A dying program says why just before it ends."""
_FLUSHED_WITHIN = 0.5
"""Seconds. What a program had buffered for its other stream comes out as it dies."""


def may_be_fatal(event: LogEvent) -> bool:
    """Whether an event that is no error may still be a `fatal_ending`. This is cheap enough to ask of every line."""
    text = event.messages[0]
    return text.startswith(("Fatal error", "PHP Fatal error")) or any(map(text.__contains__, _WRAPPERS))


def may_have_escaped(event: LogEvent) -> bool:
    """Whether an event with no level and no frames may still report an uncaught error. This is as cheap."""
    text = event.messages[0]
    return "panicked" in text or "Uncaught " in text or "Unhandled " in text or "Unrecoverable " in text


def is_final(number: int, present: Present) -> bool:
    """Whether a fatal ending holds although the program's timers still fire. It outlives most traces and alerts."""
    event = present.events[number]
    text = event.messages[0][:300]
    if compiled(f"{_HAS_ENDED}|{_GIVES_UP}|{_THREAD_DIED}").search(text):
        return True
    if event.has_trace and number and compiled(_THREAD_DIED).search(present.events[number - 1].messages[0][:300]):
        return True
    return event.level == "fatal" and not compiled(r"\bcrit").search(text)


def fatal_ending(present: Present) -> int | None:
    """The number of the fatal line, uncaught trace or wrapper's report after which the service has done nothing."""
    for stream in reversed(present.streams.values()):
        for number in reversed(stream[-_TOLD_WITHIN:]):
            if _is_fatal(number, present) and _nothing_follows(number, present):
                return number
    return None


def last_words(present: Present, end: int | None = None) -> list[LogEvent]:
    """The events that may say why the run ended: each stream's last few, if no work is known to have followed them."""
    worked = [n for n, activity in enumerate(present.activities) if activity in ("work", "recovery")]
    ends = [present.events[n].at for n in (worked if end is None else [end])]
    earliest = max((at for at in ends if at is not None), default=0) - (
        _FLUSHED_WITHIN if end is None else _TOLD_WITHIN
    )
    words = []
    for stream in present.streams.values():
        for number in reversed(stream[-_TOLD_WITHIN:]):
            at = present.written_by(number)
            if number in worked or (at is not None and at < earliest):
                break
            if not present.is_clients_fault(number):
                words.append(number)
    return [present.events[number] for number in sorted(words)]


def may_pass(event: LogEvent) -> bool:
    """Whether an error reads like a passing hitch in a connection."""
    return any(compiled(_PASSING).search(text[:300]) for text in (event.messages[0], event.messages[-1]))


def _is_fatal(number: int, present: Present) -> bool:
    event = present.events[number]
    text = event.messages[0][:300]
    if may_be_fatal(event) and not event.supervisor:
        return True
    if not (is_error(event) or (not event.level and not event.supervisor and may_have_escaped(event))):
        return False
    if carries_on(text) or present.is_clients_fault(number) or compiled(_OF_A_TOOL).search(text):
        return False
    if (event.has_trace and _is_uncaught(number, present)) or _has_ended_its_work(number, present):
        return True
    if compiled(r"\bcrit").search(text) and compiled(_AN_ALERT).search(text) and not is_final(number, present):
        return False
    if event.level == "fatal" and not compiled(_SURVIVED).search(text):
        level = compiled(_LEVEL).search(text, 0, 100)  # That of a JSON record is not among its words.
        return level is None or not any(level.groups())
    known = (present.hits.get(n) for n in range(number - 2, number + 1))
    return bool(compiled(_GIVES_UP).search(text)) and any(hit and hit.rule.while_running for hit in known)


def _has_ended_its_work(number: int, present: Present) -> bool:
    """Whether an error escaped the program's own code, or is said to have stopped it, and it has fallen silent."""
    events, event = present.events, present.events[number]
    text = event.messages[0][:300]
    if compiled(r"^thread 'main'.{0,20} panicked").search(text):
        return True
    if present.listens or compiled(_ONLY_A_PART).search(text):
        return False
    stream = present.streams[event.stream]
    earlier = stream[: stream.index(number)]
    # asyncio puts its heading and the task on lines of their own, before the traceback.
    headings = [events[n].messages[0][:300] for n in earlier[-2:]] if text.startswith("Traceback") else []
    escaped = any(compiled(_ESCAPED).search(one) for one in (text, *headings))
    if not compiled(_HAS_ENDED).search(text) and (not escaped or may_pass(event)):
        return False
    if not (event.has_trace or event.level or compiled(r"^(?:[^a-z]|[TZ]\b){0,60}(?:un|thread ')").match(text)):
        return False
    if not event.has_trace and any(events[n].has_trace for n in present.rest_of_stream(number)):
        return False  # The trace under this heading is judged instead.
    first = next((n for n in earlier if wording_of(events[n]) == wording_of(event)), number)
    outlived = any(present.activities[n] == "work" for n in earlier if n > first)
    return not outlived and (present.now is None or event.at is None or present.age(number) >= SETTLING)


def _is_uncaught(number: int, present: Present) -> bool:
    """Whether the trace is the one that a runtime prints as it exits, and not one that a handler logged."""
    event = present.events[number]
    if "\nNode.js v" in event.frames or compiled(_UNCAUGHT).search(event.messages[0]):
        return True
    if not event.messages[0].startswith("Traceback") or present.listens:
        return False
    if number and present.events[number - 1].messages[0].startswith("Exception in thread "):
        return not may_pass(event)
    # `traceback.print_exc()` at the top level prints the same. Had Python itself died, its supervisor would know.
    program = present.service.program if present.service else None
    runs = [f"{program.interpreter}", f"{program.path}"] if program else ["python"]
    direct = any(compiled(r"python[\d.]{0,5}$|\.py$").search(name) for name in runs)
    first_frame = event.frames.lstrip("\n").partition("\n")[0]
    return not direct and first_frame.endswith(("<module>", "_run_module_as_main"))


def _nothing_follows(number: int, present: Present) -> bool:
    events, rest = present.events, present.rest_of_stream(number)
    if not events[number].certain_run and present.service is not None:
        told = all(
            is_error(events[n]) or compiled(f"{_GIVES_UP}|{_WINDING_DOWN}").search(events[n].messages[0]) for n in rest
        )
        if present.crashes or not told:
            return False
    wording = wording_of(events[number])
    survived = sum(wording_of(event) == wording for event in events) >= _REPEATS and number in present.hits
    if survived and present.age(number) < _TOLD_WITHIN and not events[number].has_trace:
        return False
    if (at := present.written_by(number)) is not None:
        others = (stream[-1] for stream in present.other_streams(number))
        rest += [last for last in others if (events[last].at or 0) > at + _FLUSHED_WITHIN]
    return not _shows_life(rest, present)


def _shows_life(numbers: Sequence[int], present: Present) -> bool:
    for number in numbers:
        text, activity = present.events[number].messages[0][:300], present.activities[number]
        if activity in ("work", "recovery") or carries_on(text):
            return True
        if (
            activity != "trouble"
            and not may_be_fatal(present.events[number])
            and not compiled(_WINDING_DOWN).search(text)
        ):
            return True
    return False
