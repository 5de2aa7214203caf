"""Gives a diagnosis its key line: the evidence of its cause or, where no rule names one, the most telling line."""

from collections.abc import Iterator, Sequence
from itertools import chain

from attrs import evolve

from ..logs.events import LogEvent
from ..logs.pager import was_cut
from ..redaction import one_line
from .activity import is_error
from .ended import EndedLog
from .findings import CLEAN_STOP, LOOP, UNWANTED_EXIT, Diagnosis, Finding
from .habits import Habits
from .key_line import Place, context_of, most_telling, telling_message
from .matching import compiled
from .phrasing import gives_a_reason, is_advice, is_boilerplate, substance
from .ranking import UNKNOWN_ERROR, Ranking
from .rules import Trait
from .weights import Weight

_RUNS = 3
_NEAR = 8
_FILES = 3
_NAMES_A_LOG = (
    r"\blog(?:s|ging|ged|[ _-]?file)?\b[^/\n]{0,40}(/[\w./@+-]{2,200})|\b(?:see|check|examine) (/[\w./@+-]{2,200}\.log)"
)
_UNANSWERED = "No work is logged after the key line. That alone shows no lasting failure, but does not rule one out."
_CUT = "A pager cut the key line short. Save the log with `--no-pager --full` to get the rest."


def with_key_line_of_an_end(diagnosis: Diagnosis, ranking: Ranking, log: EndedLog) -> Diagnosis:
    """For something that is down."""
    first = next(iter(diagnosis.findings), None)
    place = ranking.places.get(first.cause) if first else None
    if first is not None and first.cause == CLEAN_STOP:
        return (
            _pointing_at(diagnosis, log.events, place) if place else evolve(diagnosis, key_line=_if_logged(first, log))
        )
    traits = ranking.profile(first.cause).traits if first else frozenset()
    if place is not None and _speaks_for_itself(log, place, traits):
        return _pointing_at(diagnosis, log.events, place)
    if first is not None and "kills" in traits and first.confidence >= Weight.DEFINITE.number:
        return evolve(
            diagnosis, key_line=_if_logged(first, log)
        )  # What it logged before a kill from outside is chance.
    for run in _runs_that_may_tell(log):
        habits = log.habits(run)
        since = _earliest(habits, place) if first and first.cause != LOOP else 0
        ended_at, matched = log.ending.at if log.ending else None, place.event if place else None
        if (telling := most_telling(habits, since=since, ended_at=ended_at, matched=matched)) is not None:
            return _pointing_at(diagnosis, log.events, telling)
    if place is not None and "catch_all" in traits:
        return _pointing_at(diagnosis, log.events, Place(place.event, len(log.events[place.event].messages) - 1))
    if first is not None and ("symptom" not in traits or "kills" in traits or first.cause == UNWANTED_EXIT):
        return evolve(diagnosis, key_line=_if_logged(first, log))
    key_line = _for_want_of_a_cause(first, log)
    return evolve(diagnosis, key_line=key_line, no_cause_in_log=True, other_logs=_logs_named_in(log.events))


def with_key_line_while_up(diagnosis: Diagnosis, events: Sequence[LogEvent]) -> Diagnosis:
    """For something that is up. The line is that of its first finding, and it has none without one."""
    if not diagnosis.findings or (line := diagnosis.findings[0].first_evidence) is None:
        return diagnosis
    for number in reversed(range(len(events))):
        event = events[number]
        for message in range(len(event.messages)) if not event.supervisor else ():
            if one_line(event.message(message)) == line:
                vague = diagnosis.headline == UNKNOWN_ERROR or is_boilerplate(line)
                habits = Habits(events, range(number + 1))
                better = most_telling(habits, since=number - _NEAR, matched=number) if vague else None
                return _pointing_at(diagnosis, events, better or Place(number, message))
    return diagnosis


def with_unanswered_error(diagnosis: Diagnosis, events: Sequence[LogEvent]) -> Diagnosis:
    """For the saved log of something that is up and has no finding. Trouble at its end is still shown."""
    habits = Habits(events, range(len(events)))
    worked = (number for number in habits.numbers if habits.activity(number) in ("work", "recovery"))
    place = None if diagnosis.findings else most_telling(habits, since=max(worked, default=-1) + 1)
    if place is None or not habits.is_trouble(place.event) or habits.is_routine(place.event):
        return diagnosis
    return _pointing_at(evolve(diagnosis, warnings=(*diagnosis.warnings, _UNANSWERED)), events, place)


def _for_want_of_a_cause(first: Finding | None, log: EndedLog) -> str | None:
    """A last error that says only that it failed or, for a loop or a silent program, its supervisor's line."""
    spoken = [event for event in log.events[-200:] if not event.supervisor and telling_message(event) is not None]
    if spoken and is_error(spoken[-1]) and not is_advice(spoken[-1].messages[0]):
        return one_line(spoken[-1].message(0))
    exits = (one.evidence[0] for one in (log.ending, *reversed(log.exits)) if one and one.evidence)
    of_the_exit = next(map(one_line, exits), None)
    if first is None:
        return None if spoken else of_the_exit
    is_a_line_of_the_log = first.cause == LOOP and of_the_exit and not of_the_exit.startswith(("Process:", "Main PID"))
    return of_the_exit if is_a_line_of_the_log else _if_logged(first, log) or of_the_exit


def _if_logged(finding: Finding, log: EndedLog) -> str | None:
    """Its evidence, unless that is nurse's own wording of an exit or a state."""
    of_exits = (line for one in (log.ending, *log.exits[-1:]) if one for line in one.evidence)
    of_events = (event.message(n) for event in reversed(log.events[-200:]) for n in range(len(event.messages)))
    line = finding.first_evidence
    return line if line and line in map(one_line, chain(of_exits, of_events)) else None


def _runs_that_may_tell(log: EndedLog) -> Iterator[range]:
    """The run that failed, then those that failed just before it, whose output may be all that was kept."""
    yield log.runs[-1].numbers
    for run in reversed(log.runs[-_RUNS:-1]):
        if run.asked_to_stop or run.ends_a_boot:
            break
        yield run.numbers
    yield log.unfinished


def _earliest(habits: Habits, evidence: Place | None) -> int:
    """The first event that can add to a finding: one just before its evidence, or else before the exit."""
    before = [number for number in habits.numbers if evidence is None or number <= evidence.event]
    return min(before[-_NEAR:], default=0)


def _speaks_for_itself(log: EndedLog, place: Place, traits: frozenset[Trait]) -> bool:
    """Whether the line that a rule matched says why, and not only that something failed."""
    event, confidence = log.events[place.event], log.hits[place.event].pattern.confidence
    if "catch_all" in traits or ("symptom" in traits and confidence < Weight.CONCLUSIVE.number):
        return False
    if event.supervisor:
        return confidence >= Weight.SURE.number
    text = event.messages[place.message]
    says_why = substance(text) > (confidence < Weight.SURE.number)
    is_an_aside = is_boilerplate(text) or text.rstrip().endswith(":") or (is_advice(text) and not gives_a_reason(text))
    return says_why and not is_an_aside and confidence >= Weight.CONCLUSIVE.number


def _pointing_at(diagnosis: Diagnosis, events: Sequence[LogEvent], place: Place) -> Diagnosis:
    event = events[place.event]
    line = one_line(event.message(place.message), 500)
    return evolve(
        diagnosis,
        key_line=line,
        key_context=() if event.supervisor else context_of(events, place),
        warnings=(*diagnosis.warnings, *([_CUT] if was_cut(line) and diagnosis.service is None else [])),
    )


def _logs_named_in(events: Sequence[LogEvent]) -> tuple[str, ...]:
    """The files and folders of which the program itself says that it logs there."""
    own = (event for event in (*events[:100], *events[100:][-100:]) if not event.supervisor)
    texts = (event.message(0) for event in own if "/" in event.messages[0] and not is_boilerplate(event.messages[0]))
    found = (match for text in texts if (match := compiled(_NAMES_A_LOG).search(text)))
    paths = (one_line(match[1] or match[2]).rstrip(".") for match in found)
    return tuple(dict.fromkeys(path for path in paths if "log" in path.lower()))[-_FILES:]
