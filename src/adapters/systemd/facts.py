"""What systemd knows about a failure of which the service's own log says nothing. Rule files word these facts."""

from collections.abc import Sequence

from ...domain.services.facts import Fact
from ...domain.services.service import Service
from . import journal
from .journal import Entry
from .units import Unit, number, programs


def facts_of(service: Service, unit: Unit, run: Sequence[Entry], absent_needs: Sequence[str]) -> tuple[Fact, ...]:
    """The most telling fact about a unit that is stopped or has a problem, if any. `run` is its latest one."""
    if service.state == "stopped":
        fact = _why_not_started(unit, run, absent_needs)
    else:
        fact = _how_it_failed(unit, run) if service.down_or_looping else None
    return (fact,) if fact else ()


def _why_not_started(unit: Unit, run: Sequence[Entry], absent_needs: Sequence[str]) -> Fact | None:
    if unit.get("LoadState") == "masked":
        return _fact("masked", ["LoadState=masked"])
    logged = bool(run) and run[-1].fields.get("JOB_RESULT") == "assert"
    if logged or (unit.get("AssertResult") == "no" and number(unit, "AssertTimestampMonotonic")):
        return _fact("assertion_failed", ["AssertResult=no"])
    if absent_needs:
        return _fact("required_unit_absent", [f"{absent_needs[0]}: LoadState=not-found"], unit=absent_needs[0])
    if unit.get("ExecMainCode") == "1" and (code := unit.get("ExecMainStatus")) in ("130", "143"):
        return _fact("stopped_with_code", [f"ExecMainStatus={code}"], code=code or "")
    return None


def _how_it_failed(unit: Unit, run: Sequence[Entry]) -> Fact | None:
    said = [one.message for one in run if one.from_manager and one.kind not in (journal.STARTING, journal.STARTED)]
    text, ending = " ".join(said), journal.exit_of(run)
    if "runtime time limit" in text:
        return _fact("runtime_limit_reached", said)
    if "result 'protocol'" in text:
        return _fact("start_protocol_broken", said, type=unit.get("Type", ""))
    if ending and any(entry.kind == journal.STOPPING for entry in run):
        if "timed out" in text:
            return _fact("stop_timed_out", said)
        if ending.code in (130, 143):
            return _fact("stop_exit_code", said, code=str(ending.code))
    setting = next((entry.fields.get("COMMAND") for entry in run if entry.kind == journal.PROCESS_EXIT), None)
    if setting in ("ExecStartPre", "ExecStartPost"):
        name = "pre_start_failed" if setting == "ExecStartPre" else "post_start_failed"
        return _fact(name, said, programs=", ".join(programs(unit, setting)))
    return None


def _fact(name: str, evidence: Sequence[str], **words: str) -> Fact:
    return Fact(name=f"systemd.{name}", evidence=tuple(evidence[-4:]), words=words)
