"""Reads starts, stops and crashes out of what a manager logged about its units.

Whatever follows a request to stop is no crash, though systemd calls an exit code of 1 or a kill after the timeout a
failure. A run that ends well is a crash if systemd then brings the unit back.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from attrs import evolve

from ...domain.redaction import shown_name
from ...domain.services.exits import Exit
from ...domain.timeline.occurrences import ASKED_TO_STOP, ENDED, GAVE_UP, RESTARTED, Occurrence
from . import journal
from .journal import PROCESS_EXIT, RESTART_SCHEDULED, STARTED, STARTING, STOPPED, STOPPING, UNIT_FAILED, Entry

SUCCEEDED = "7ad2d189f7e94e70a38c781354912448"
JOB_FAILED = "be02cf6855d2428ba40df7e9d022f03d"
FAILURES = (PROCESS_EXIT, UNIT_FAILED, STOPPING)
"""The entries that tell of crashes, and tell them from stops."""
KINDS = (*FAILURES, STARTING, STARTED, STOPPED, RESTART_SCHEDULED, SUCCEEDED, JOB_FAILED)

_START_LIMIT = "tart request repeated too quickly"
_BLOCKED = "It was not started, because a unit that it needs had failed."


class Run(NamedTuple):
    unit: str
    invocation: str


def occurrences_in(entries: Iterable[Entry]) -> list[Occurrence]:
    """What a manager's entries tell of its services."""
    by_unit = defaultdict(list)
    for entry in entries:
        if entry.unit.endswith(".service"):
            by_unit[entry.unit].append(entry)
    return [one for unit, own in by_unit.items() for one in _of_unit(shown_name(unit), own)]


def _of_unit(name: str, entries: Sequence[Entry]) -> Iterator[Occurrence]:
    runs: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.kind == JOB_FAILED and entry.fields.get("JOB_RESULT") == "dependency":
            yield Occurrence(at=entry.at, service=name, kind="gave_up", cause="dependency_unreachable", detail=_BLOCKED)
        else:
            runs[entry.invocation or next(reversed(runs), "")].append(entry)
    automatic = False
    for run in runs.values():
        yield from _of_run(name, run, automatic=automatic)
        kinds = [entry.kind for entry in run]
        after = run[kinds.index(RESTART_SCHEDULED) :] if RESTART_SCHEDULED in kinds else []
        automatic = bool(after) and not any(_is_refusal(one) or one.fields.get("JOB_TYPE") == "stop" for one in after)


def _of_run(name: str, run: Sequence[Entry], *, automatic: bool) -> Iterator[Occurrence]:
    """A run's invocation also labels what comes between it and the next: a restart, a refusal or a stop."""
    end = next((n for n, entry in enumerate(run) if entry.kind == RESTART_SCHEDULED or _is_refusal(entry)), len(run))
    life, after = [entry for entry in run[:end] if not _is_harmless_exit(entry)], run[end:]
    first = {entry.kind: entry for entry in reversed(life)}
    if started := first.get(STARTED):
        yield Occurrence(at=started.at, service=name, kind="started", automatic=automatic, detail=RESTARTED * automatic)
    closing = next((entry for entry in life if entry.kind in (*FAILURES, STOPPED, SUCCEEDED)), None)
    brought_back = bool(after) and after[0].kind == RESTART_SCHEDULED
    # A unit that is stopped while it starts logs no "Stopping", and dies of the signal that systemd sends it.
    cancelled = STARTING in first and not started and STOPPED in first and JOB_FAILED not in first
    if closing is not None and (closing.kind == STOPPING or cancelled) and not brought_back:
        yield Occurrence(at=closing.at, service=name, kind="stopped", detail=ASKED_TO_STOP)
        after = [entry for entry in after if entry.kind != STOPPED]
    elif UNIT_FAILED in first or brought_back:
        ending, began = journal.exit_of(life), first.get(STARTING) or started
        yield Occurrence(
            at=(closing or after[0]).at,
            service=name,
            kind="crashed",
            automatic=automatic,
            exit=evolve(ending, at=None, evidence=()) if ending else Exit(),
            began=began.at if began else None,
            handle=Run(run[0].unit, run[0].invocation),
        )
        after = [*(entry for entry in life if entry.kind == STOPPED), *after]
    elif stopped := first.get(STOPPED):
        yield Occurrence(at=(closing or stopped).at, service=name, kind="stopped", detail=ASKED_TO_STOP)
    elif closing is not None and closing.kind == SUCCEEDED and started and started.at < closing.at:
        yield Occurrence(at=closing.at, service=name, kind="stopped", detail=ENDED)
    if refusal := next(filter(_is_refusal, after), None):
        yield Occurrence(at=refusal.at, service=name, kind="gave_up", detail=GAVE_UP)
    if stop := next((one for one in after if one.kind == STOPPED and one.fields.get("JOB_TYPE") == "stop"), None):
        yield Occurrence(at=stop.at, service=name, kind="stopped", detail=ASKED_TO_STOP)


def _is_refusal(entry: Entry) -> bool:
    return entry.fields.get("UNIT_RESULT") == "start-limit-hit" or (not entry.kind and _START_LIMIT in entry.message)


def _is_harmless_exit(entry: Entry) -> bool:
    """A failed reload or an unmet condition ends no run."""
    harmless = entry.fields.get("COMMAND") in ("ExecReload", "ExecCondition") or entry.fields.get("EXIT_STATUS") == "0"
    return entry.kind == PROCESS_EXIT and harmless
