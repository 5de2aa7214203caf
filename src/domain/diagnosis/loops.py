"""Crash loops as findings: that of a service, and those that a saved log shows."""

from collections import Counter
from collections.abc import Sequence

from attrs import evolve

from ..advice import argument
from ..logs.events import LogEvent
from ..quantities import duration
from ..services.exits import Exit
from ..services.facts import Fact
from ..services.restarts import STABLE_SECONDS, restarts_in_words
from ..services.service import Service
from .ended import EndedLog
from .findings import LOOP, Finding
from .matching import compiled
from .ranking import Ranking
from .weights import Weight
from .wording import word_finding

_TIMES_IN_A_LOOP = 3
_RECENT_EVENTS = 80
_A_START = r"App \[[^\]]+\] starting in|spawned: '[^']+'|^> \S+@\d\S* \S+"
# pm2, uvicorn, Werkzeug and Django.
_A_WATCHER_RESTARTS = (
    r"Change detected on path (\S+)|[Dd]etected (?:file )?changes? in '([^']+)'|(\S+) changed, reloading"
)
_SOURCE_FILE = r"\.(?:py|[cm]?[jt]sx?|vue|rb|php|go)$"


def loop_evidence(service: Service, ending: Exit | None) -> list[str]:
    """What shows that the service is in a crash loop, if it is."""
    rate = service.rate
    if rate is None or not service.crash_loop:
        return []
    evidence = [f"{restarts_in_words(rate, service.history)}, none of them asked for"]
    if rate.gave_up:
        evidence.append(f"{service.supervisor} has stopped restarting it")
    if ending is not None and ending.code == 0:
        evidence.append("its last run exited with code 0")
    return evidence


def perhaps_over(finding: Finding, service: Service) -> Finding:
    """The cause of a loop that the present run has outlasted, as after a rollback."""
    up = duration(service.uptime_seconds or 0)
    return evolve(
        finding,
        severity="warning",
        explanation=f"It was looping, but has now been up for {up}, so this may be over. {finding.explanation}",
        remediation=(
            f"If that has been fixed, it counts as well after {duration(STABLE_SECONDS)} up, or at once with "
            f"`nurse repair {argument(service.key)} reset-failed`. If not: {finding.remediation}"
        ),
    )


def add_loop(ranking: Ranking, evidence: Sequence[str]) -> None:
    if evidence and (rule := ranking.rule(LOOP)):
        score = Weight.REPORTED.number
        finding = word_finding(rule, ranking.service, score=score, evidence=evidence, severity=rule.severity)
        ranking.add(finding, "It keeps dying. A loop gets the least score that is reported, so that its cause leads.")


def add_logged_loop(ranking: Ranking, log: EndedLog) -> None:
    """For a saved log, in which only the lines of a supervisor or of npm can show a loop."""
    deaths = [one.evidence[0] for one in log.exits if one.evidence]
    starts = [
        one.message(0) for one in log.events[-_RECENT_EVENTS:] if compiled(_A_START).search(one.messages[0], 0, 200)
    ]
    # Each instance of a cluster and each program has a start of its own.
    again = [line for line in starts if sum(_name_in(line) == _name_in(other) for other in starts) >= _TIMES_IN_A_LOOP]
    shown = deaths if len(deaths) >= _TIMES_IN_A_LOOP else again
    if all(finding.cause != LOOP for finding in ranking.findings):
        add_loop(ranking, shown[::-1])


def _name_in(start: str) -> str:
    return "".join(compiled(_A_START).findall(start)[:1])


def add_logged_watch_loop(ranking: Ranking, events: Sequence[LogEvent]) -> None:
    """For a saved log in which a watcher restarts the program over and over for one file that nobody edits by hand."""
    recent = (event.message(0) for event in events[-_RECENT_EVENTS:] if "hange" in event.messages[0])
    found = [match for text in recent if (match := compiled(_A_WATCHER_RESTARTS).search(text))]
    files = Counter(file for match in found for file in match.groups() if file)
    for file, times in files.most_common(1):
        if times >= _TIMES_IN_A_LOOP and not compiled(_SOURCE_FILE).search(file):
            evidence = tuple(match.string for match in reversed(found) if file in match.groups())
            ranking.add_fact(Fact(name="log.watch_loop", evidence=evidence, words={"file": file}))
