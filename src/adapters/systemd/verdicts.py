"""Failures that systemd understands itself, and of which the service's own log says nothing."""

from collections.abc import Sequence

from ...domain.diagnosis.findings import Finding, Severity
from ...domain.redaction import one_line
from ...domain.service import Service
from . import journal
from .journal import Entry
from .units import Unit, number, programs

PROPERTIES = "AssertResult,AssertTimestampMonotonic,ExecStartPost"


def verdict(service: Service, unit: Unit, run: Sequence[Entry], absent_needs: Sequence[str]) -> Finding | None:
    """`run` is the latest one. A confidence under 0.5 lets anything in the service's log come first."""
    systemctl = "systemctl" if service.scope == "system" else "systemctl --user"
    cat = f"`{systemctl} cat {service.name}`"
    said = [
        entry.message for entry in run if entry.from_manager and entry.kind not in (journal.STARTING, journal.STARTED)
    ]

    def finding(cause: str, why: str, step: str, fact: str = "", confidence: float = 0.95) -> Finding:
        severity: Severity = "critical" if service.problem else "info" if cause == "stopped_cleanly" else "warning"
        evidence = tuple(map(one_line, [fact] if fact else said[-4:]))
        return Finding(
            cause=cause,
            severity=severity,
            confidence=confidence,
            explanation=one_line(why),
            evidence=evidence,
            remediation=step,
        )

    if service.state == "stopped":
        if unit.get("LoadState") == "masked":
            step = f"If it should run, `{systemctl} unmask {service.name}` first."
            return finding("stopped_cleanly", "It is masked, so it cannot be started.", step, "LoadState=masked")
        if (unit.get("AssertResult") == "no" and number(unit, "AssertTimestampMonotonic")) or _asserted(run):
            why = "It was not started, because an assertion in its unit file failed."
            return finding("config_invalid", why, f"See the `Assert...=` lines in {cat}.", "AssertResult=no")
        if absent_needs:
            why = f"It cannot start: it requires {absent_needs[0]}, which does not exist in its scope."
            step = f"Correct `Requires=` in {cat}. A user unit cannot require a system one."
            return finding("config_invalid", why, step, f"{absent_needs[0]}: LoadState=not-found")
        return None
    known = _of_a_failure(unit, run, " ".join(said), cat) if service.problem else None
    return known and finding(known[0], known[1], known[2], confidence=known[3])


def _asserted(run: Sequence[Entry]) -> bool:
    return bool(run) and run[-1].fields.get("JOB_RESULT") == "assert"


def _of_a_failure(unit: Unit, run: Sequence[Entry], said: str, cat: str) -> tuple[str, str, str, float] | None:
    ending = journal.exit_of(run)
    if "runtime time limit" in said:
        why = "systemd ended it for running longer than its RuntimeMaxSec=."
        return "killed_by_signal", why, f"Raise or remove that limit in {cat}.", 0.95
    if "result 'protocol'" in said:
        why = f"It exited without starting in the way that Type={unit.get('Type')} promises."
        return "config_invalid", why, f"Check `Type=` and `PIDFile=` in {cat}.", 0.45
    if ending and any(entry.kind == journal.STOPPING for entry in run):
        if "timed out" in said:
            why = "It was asked to stop, took too long, and was killed by systemd."
            return "killed_by_signal", why, f"Make it exit on SIGTERM, or raise `TimeoutStopSec=` in {cat}.", 0.95
        if ending.code in (130, 143):
            why = f"It was stopped on request, and answered with exit code {ending.code}, which counts as a failure."
            return "killed_by_signal", why, f"Add `SuccessExitStatus={ending.code}` to its unit.", 0.95
    failed = next((entry.fields.get("COMMAND") for entry in run if entry.kind == journal.PROCESS_EXIT), None)
    if failed in ("ExecStartPre", "ExecStartPost"):
        why = f"Its {failed}= command failed ({', '.join(programs(unit, failed))}), so it did not start."
        return "exec_failed", why, f"Run that command, which {cat} shows, by hand to see why.", 0.45
    return None
