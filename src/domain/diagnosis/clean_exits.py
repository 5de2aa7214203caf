"""An end with no failure: a stop that someone asked for, a task that is done, or an exit that nobody wanted."""

from collections.abc import Sequence

from attrs import evolve

from ..logs.events import LogEvent
from ..logs.other_dialects import was_brought_back
from .activity import activity_of, is_error
from .ended import EndedLog
from .exits import describe
from .findings import CLEAN_STOP, LOOP, UNWANTED_EXIT, Severity
from .key_line import Place
from .matching import compiled
from .phrasing import winds_down
from .ranking import Ranking
from .weights import Weight
from .wording import word_finding

_TOLD_TO_STOP = (
    r"\b(?:SIGTERM|SIGINT|SIGQUIT)\b|\bsignal[ :=\"]{1,3}(?:15|terminated|interrupt)\b|\bgraceful(?:ly)? (?:shut|stop"
    r"|exit)"
    r"|(?:shut(?:ting)? ?down|exit(?:ing)?) gracefully|\b(?:received|got|caught) (?:an? |the )?(?:\w+ )?(?:shutdown"
    r"|stop|termination"
    r"|exit|quit) "
    r"(?:signal|request)|(?:shutdown|stop) (?:was )?requested|normal shutdown"
)
_MAY_BE_MEANT = r"\(by signal|; expected|migrat|init|setup|seed|backup|job|task"
"""An exit's line from s6, which does not say who asked, or about a program that is there to finish."""
_SHUTDOWN_EVENTS = 25
_BRIEF_RUN_EVENTS = 30
_TOO_OFTEN = 3
_SOON = 5


def add_clean_exit(ranking: Ranking, log: EndedLog, *, unwanted: bool) -> None:
    """Report an end with no failure. Many programs log a fatal error and exit with 0, so that is looked for first."""
    requested = log.ending is not None and log.ending.reason == "stopped"
    if not requested:
        ranking.add_death(log)
        if unwanted:
            _add_unwanted_exit(ranking, log)
            return
        least = Weight.DESPITE_CLEAN_EXIT
        clear = (one for one in ranking.findings if one.confidence >= least.number or one.cause == UNWANTED_EXIT)
        ranking.keep(clear, f"Its score is under {least.number}. {least.reason}")
    if not ranking.findings and not (ranking.service is not None and ranking.service.exit_lost):
        _add_clean_stop(ranking, log, requested=requested)


def looks_unwanted(log: EndedLog) -> bool:
    """Whether a saved log shows that nobody wanted its exit with 0: it was brought back, or had only just begun."""
    run = log.runs[-1]
    if log.ending is None or log.ending.reason == "stopped" or run.is_a_job:
        return False
    is_a_loop = run.brought_back or len(log.exits) > 1 or was_brought_back(log.events)
    if is_a_loop or any("not expected" in line for line in log.ending.evidence):
        return True
    own = [log.events[number] for number in run.numbers if not log.events[number].supervisor]
    is_brief = len(own) <= _BRIEF_RUN_EVENTS and not any(activity_of(event) == "work" for event in own)
    has_begun = run.has_begun if run.ending else any(not compiled(_MAY_BE_MEANT).search(x) for x in log.ending.evidence)
    return has_begun and is_brief and not run.has_lasted and told_to_stop(log.events) is None


def told_to_stop(events: Sequence[LogEvent]) -> int | None:
    """The number of the event in which the program says that it was told to stop, if it then did so in order."""
    own = [number for number in range(max(len(events) - 500, 0), len(events)) if not events[number].supervisor]
    told = [number for number in own if compiled(_TOLD_TO_STOP).search(events[number].messages[0], 0, 300)]
    last = [number for number in told if number in own[-_SHUTDOWN_EVENTS:]]
    if not last or len(told) - len(last) >= _TOO_OFTEN:
        return None
    rest = [events[number] for number in own if number >= last[0]]
    went_on = any(activity_of(event) == "recovery" or is_error(event) for event in rest)
    return last[0] if not went_on and any(winds_down(event.messages[0]) for event in rest) else None


def add_orderly_shutdown(ranking: Ranking, log: EndedLog) -> None:
    """Where the exit is not known, a log that ends on a shutdown that was asked for shows a clean stop."""
    if (told := told_to_stop(log.events)) is None or any(one.cause == LOOP for one in ranking.findings):
        return
    habits = log.habits(log.runs[-1].numbers)
    if any(is_error(log.events[n]) and not habits.is_routine(n) for n in range(max(told - _SOON, 0), told)):
        return  # A program that has failed often has itself stopped, or is stopped by what runs it.
    earlier = (one for one in ranking.findings if one.confidence >= Weight.CONCLUSIVE.number)
    ranking.keep(earlier, "It went on to shut down in order when it was told to.")
    if not ranking.findings:
        _add_clean_stop(ranking, log, requested=True, evidence=[log.events[told].message(0)])
        ranking.places[CLEAN_STOP] = Place(told, 0)


def _add_unwanted_exit(ranking: Ranking, log: EndedLog) -> None:
    rule, weight = ranking.rule(UNWANTED_EXIT), Weight.UNWANTED_EXIT
    if rule is not None and all(finding.cause != UNWANTED_EXIT for finding in ranking.findings):
        evidence = (describe(log.ending) if log.ending else ()) or ("exited with code 0",)
        finding = word_finding(rule, ranking.service, score=weight.number, evidence=evidence, severity=rule.severity)
        ranking.add(evolve(finding, at=log.ending.at if log.ending else None), weight.reason)
        ranking.findings.sort(key=lambda one: -one.confidence)


def _add_clean_stop(ranking: Ranking, log: EndedLog, *, requested: bool, evidence: Sequence[str] = ()) -> None:
    service, rule = ranking.service, ranking.rule(CLEAN_STOP)
    if rule is None:
        return
    evidence = evidence or (describe(log.ending) if log.ending else ())
    severity: Severity = "warning" if service is not None and service.problem else "info"
    finding = word_finding(
        rule,
        service,
        score=Weight.TELLING_EXIT.number,
        evidence=evidence or ("its supervisor reports it stopped, with no failure",),
        severity=severity,
    )
    if service is not None and service.seems_done:
        why = f"It exited with {(log.ending and log.ending.code) or 0} by itself, and its log shows no error."
        finding = evolve(finding, explanation=why, remediation=f"Nothing, if it is a task. {finding.remediation}")
    elif service is not None and service.finishes and not requested:
        finding = evolve(finding, remediation="Nothing needs doing: it runs only when it is called for.")
    ranking.add(finding, Weight.TELLING_EXIT.reason)
