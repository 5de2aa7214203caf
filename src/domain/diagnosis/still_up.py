"""Ranks what is wrong with a service that is up: a death behind a process that lives on, or a failure that goes on."""

from collections.abc import Sequence

from attrs import evolve

from ..logs.events import LogEvent
from .closing_failures import closing_failures
from .ended import read_ended
from .findings import Course
from .hearsay import without_hearsay
from .last_words import fatal_ending, is_final, last_words, may_pass
from .matching import match_events
from .present import Present
from .ranking import Ranking
from .recovery import came_up
from .signs import carries_on
from .ticks import before_the_ticks
from .weighing import Weighed
from .weights import Weight

_LOADING_SECONDS = 15


def add_present_run(
    ranking: Ranking, events: Sequence[LogEvent], *, now: float | None = None, crashes: int = 0, lost: bool = False
) -> None:
    """Add the findings of the run that is up, from its judged events. `lost` says that its working process is gone."""
    ranking.lives = True
    events = without_hearsay(events)
    present = Present(events, match_events(events, ranking.rules), ranking.service, now, crashes)
    end = fatal_ending(present)
    if end is not None:
        _add_fatal_ending(ranking, present, end)
    elif lost:
        _add_death(ranking, last_words(present), "The process that logged it is gone.")
    else:
        ranking.add_ongoing(present)
        if _failed_to_load(present) and all(finding.course == "unconfirmed" for finding in ranking.findings):
            _add_failure_to_load(ranking, present)
        if not ranking.findings and (quiet := before_the_ticks(present)):
            _add_what_ticks_hide(ranking, quiet)
        if present.service is None and all(finding.course == "unconfirmed" for finding in ranking.findings):
            _add_closing_failures(ranking, present)


def _add_fatal_ending(ranking: Ranking, present: Present, end: int) -> None:
    _add_death(ranking, last_words(present, end), "Its process is alive, but it has done nothing since.")
    if not ranking.findings and (hit := ranking.hit_for("log.ends_on_a_fatal_line", end)):
        ranking.add_logged(Weighed((hit,)), present.events, None, "warning")


def _add_what_ticks_hide(ranking: Ranking, quiet: Present) -> None:
    """Judge the log as if it had fallen silent where its ticks begin, for failures that never pass unaided."""
    again = Ranking(ranking.rules, ranking.service, lives=True)
    if (end := fatal_ending(quiet)) is not None and is_final(end, quiet):
        _add_fatal_ending(again, quiet, end)
    elif refusals := [hit for hit in quiet.hits.values() if {"remote", "persists"} <= hit.profile.traits]:
        last = quiet.events[refusals[-1].event]
        if last.level != "warning" and not carries_on(last.messages[0][:300]):
            again.add_ongoing(quiet)
            lasting = (f for f in again.findings if f.cause == refusals[-1].rule.cause and f.course == "repeating")
            again.keep(lasting, "It has gone on ticking since, and this failure may have passed.")
    if again.findings:
        ranking.findings, ranking.candidates = again.findings, again.candidates


def _add_closing_failures(ranking: Ranking, present: Present) -> None:
    if not (ending := closing_failures(present)):
        return
    ranking.keep((), "The log ends on failures, which say more.")
    _add_death(ranking, [present.events[number] for number in ending.events], "It has done no work since.")
    if not ranking.findings and (hit := ranking.hit_for("log.ends_on_errors", ending.last)):
        ranking.add_logged(Weighed((hit,)), present.events, None, "warning")


def _failed_to_load(present: Present) -> bool:
    """Whether the log ends on a stack trace at start-up. A wrapper can keep such a process alive, doing nothing."""
    if not present.events or present.started is None:
        return False
    number, last = len(present.events) - 1, present.events[-1]
    if not last.certain_run or last.at is None or last.at - present.started > _LOADING_SECONDS:
        return False
    if not last.has_trace or last.level in ("warning", "info") or may_pass(last) or present.is_clients_fault(number):
        return False
    worked = "work" in present.activities or present.carried_on_beside(number)
    return not (present.listens or worked or came_up(present.events))


def _add_failure_to_load(ranking: Ranking, present: Present) -> None:
    """Weigh the same events as a death. A client that cannot connect at first may well go on trying in silence."""
    ranking.findings.clear()
    ranking.candidates.clear()
    why = "Its process is alive, but it failed as it started and has logged nothing since."
    _add_death(ranking, present.events, why)
    passing = any("passing" in ranking.profile(finding.cause).traits for finding in ranking.findings)
    course: Course = "repeating" if passing else "lasting"
    ranking.findings = [evolve(finding, course=course) for finding in ranking.findings]


def _add_death(ranking: Ranking, events: Sequence[LogEvent], why: str) -> None:
    least = Weight.FAILED_TO_LOAD.number
    ranking.add_death(read_ended(events, ranking.rules, None))
    sure = (finding for finding in ranking.findings[:1] if finding.confidence >= least)
    ranking.keep(
        (evolve(finding, severity="warning", explanation=f"{finding.explanation} {why}") for finding in sure),
        f"Its supervisor shows it as up, so only the best cause is reported, and only from {least} up.",
    )
