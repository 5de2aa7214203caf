"""Puts the log, the exit facts and the restart rate together into one ranked diagnosis."""

from collections.abc import Sequence

from attrs import evolve

from ..logs.events import Event, read_events
from ..logs.lines import Log, LogLine
from ..restarts import HOUR
from ..service import Exit, Service
from .exits import describe, exit_clues, plausibility
from .findings import SEVERITIES, Diagnosis, Finding, Severity
from .matching import find_subject, match_events
from .rules import Rule
from .weighing import GENERAL, Weighed, weigh_death, weigh_running
from .wording import Setting, fold, setting_of, word_finding

_MIN_SCORE = 0.25
_MAX_FINDINGS = 4
_LAST_LINES = 12
_SYMPTOMS = (GENERAL, "killed_by_signal", "unstable_restarts")


def diagnose(service: Service, log: Log, rules: Sequence[Rule], now: float) -> Diagnosis:
    """Diagnose a service by what ended its latest failed run or, if it is up, by its present run."""
    ending = log.last_exit or service.last_exit
    failed_run = [line for line in log.lines if line.run in ("failed", "unknown")]
    up = service.state in ("running", "starting") and not service.problem
    last_failure = None
    if up:
        present = [line for line in log.lines if line.run in ("current", "unknown")]
        findings = _ongoing(present, rules, service, now=now, unmarked_crashes=log.unmarked_crashes)
        if ending and ending.failed and service.rate and service.rate.count and now - (ending.at or now) < HOUR:
            last_failure = next(iter(_death(failed_run, ending, rules, service)), None)
        if last_failure and last_failure.cause == "out_of_memory":  # A leak outlives a restart.
            findings, last_failure = [evolve(last_failure, severity="warning"), *findings], None
    elif service.state == "stopped" and not service.crash_loop and not (ending and ending.failed):
        findings = _clean_stop(failed_run, ending, rules, service)
    else:
        findings = _death(failed_run, ending, rules, service) + _loop(rules, service)
    unexplained = not up and all(finding.cause in (*_SYMPTOMS[1:], "stopped_cleanly") for finding in findings)
    return Diagnosis(
        service=service,
        up=up,
        findings=tuple(findings),
        last_lines=_last_lines(log.lines) if unexplained else (),
        last_failure=last_failure,
        warnings=log.warnings,
    )


def diagnose_log(lines: Sequence[LogLine], rules: Sequence[Rule], *, running: bool, exit_code: int | None) -> Diagnosis:
    """Diagnose a log that belongs to no known service."""
    if running:
        return Diagnosis(service=None, up=True, findings=tuple(_ongoing(lines, rules, None)))
    ending = None if exit_code is None else Exit(code=exit_code)
    findings = _clean_stop(lines, ending, rules, None) if exit_code == 0 else _death(lines, ending, rules, None)
    return Diagnosis(
        service=None, up=False, findings=tuple(findings), last_lines=() if findings else _last_lines(lines)
    )


def _death(
    lines: Sequence[LogLine], ending: Exit | None, rules: Sequence[Rule], service: Service | None
) -> list[Finding]:
    events = read_events(lines)
    setting = setting_of(service, events)
    found: dict[str, Finding] = {}
    for weighed in weigh_death(events, match_events(events, rules)):
        rule = weighed.hits[0].rule
        score = weighed.score * plausibility(rule.cause, ending)
        if score >= _MIN_SCORE:
            found[rule.cause] = _from_log(weighed, events, setting, score, rule.severity)
    for clue in exit_clues(ending) if ending else ():
        logged = found.get(clue.cause)
        evidence = describe(ending) if ending else ()
        if logged is not None and (logged.subject or not clue.subject):
            score = max(clue.score, logged.confidence)
            found[clue.cause] = evolve(logged, confidence=score, evidence=fold([*logged.evidence, *evidence]))
        elif known := _rule(rules, clue.cause):
            subject = clue.subject or find_subject(known, evidence)
            evidence = (*(logged.evidence if logged else ()), *evidence)
            found[clue.cause] = word_finding(
                known, setting, score=clue.score, evidence=evidence, severity=known.severity, subject=subject
            )
    ranked = sorted(found.values(), key=lambda finding: (-finding.confidence, finding.cause in _SYMPTOMS))
    return ranked[:_MAX_FINDINGS]


def _ongoing(
    lines: Sequence[LogLine],
    rules: Sequence[Rule],
    service: Service | None,
    *,
    now: float | None = None,
    unmarked_crashes: int = 0,
) -> list[Finding]:
    events = read_events(lines)
    setting = setting_of(service, events)
    causes = weigh_running(events, match_events(events, rules), now=now, unmarked_crashes=unmarked_crashes)
    causes.sort(key=lambda weighed: (-weighed.score, -weighed.hits[0].event))
    return [
        _from_log(
            weighed,
            events,
            setting,
            weighed.score,
            max("warning", weighed.hits[0].rule.severity, key=SEVERITIES.index),
        )
        for weighed in causes[:_MAX_FINDINGS]
    ]


def _clean_stop(
    lines: Sequence[LogLine], ending: Exit | None, rules: Sequence[Rule], service: Service | None
) -> list[Finding]:
    """Many programs log a fatal error and then exit with 0, so an unrequested stop is looked into."""
    requested = ending is not None and ending.reason == "stopped"
    causes = [] if requested else [f for f in _death(lines, ending, rules, service) if f.confidence >= 0.75]
    rule = _rule(rules, "stopped_cleanly")
    if causes or rule is None:
        return causes
    evidence = (describe(ending) if ending else ()) or ("its supervisor reports it stopped, with no failure",)
    severity: Severity = "warning" if service is not None and service.problem else "info"
    return [word_finding(rule, Setting(service, None), score=0.9, evidence=evidence, severity=severity)]


def _loop(rules: Sequence[Rule], service: Service) -> list[Finding]:
    """The loop itself, which ranks below whatever causes it."""
    rule = _rule(rules, "unstable_restarts")
    if rule is None or service.rate is None or not service.crash_loop:
        return []
    rate = service.rate
    evidence = [f"{rate.count} unplanned restarts in {rate.seconds:.0f} s ({rate.per_hour:.0f} an hour)"]
    if rate.gave_up:
        evidence.append(f"{service.supervisor} has stopped restarting it")
    return [word_finding(rule, Setting(service, None), score=_MIN_SCORE, evidence=evidence, severity=rule.severity)]


def _from_log(weighed: Weighed, events: Sequence[Event], setting: Setting, score: float, severity: Severity) -> Finding:
    hit = weighed.hits[0]
    best = events[hit.event]
    context = [best.message(number) for number in range(len(best.messages))]
    line = context[hit.message]
    evidence = [
        line,
        *([context[-1]] if best.has_trace and context[-1] != line and len(context[-1]) > 20 else []),
    ]
    evidence += [events[other.event].message(other.message) for other in weighed.hits[1:50]]
    return word_finding(
        hit.rule,
        setting,
        score=score,
        evidence=evidence,
        severity=severity,
        subject=find_subject(hit.rule, [line, *context, *evidence]),
        pattern=hit.pattern,
    )


def _rule(rules: Sequence[Rule], cause: str) -> Rule | None:
    return next((rule for rule in rules if rule.cause == cause), None)


def _last_lines(lines: Sequence[LogLine]) -> tuple[str, ...]:
    newest_first = (line.text[:20_000] for line in reversed(lines[-200:]) if line.text.strip())
    return fold(newest_first, _LAST_LINES)[::-1]
