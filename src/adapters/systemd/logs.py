"""A unit's log: its journal entries by run, and the files that it writes instead, if any."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import cast

from attrs import evolve

from ...domain.errors import NurseError
from ...domain.logs.lines import MAX_LINES, Log, LogLine, RunLabel
from ...domain.redaction import mask_across_lines, one_line, without_command
from ...domain.services.exits import Exit
from ...domain.services.restarts import STABLE_SECONDS
from ...domain.services.service import Service
from ...ports.host import Host, HostError
from ..logfiles.runs import Runs, read_files
from . import facts, journal, needs, relations, secrets, settings, unfiled
from .commands import Commands
from .journal import Entry
from .properties import DETAILS
from .units import Moment, Unit, has_details, number, was_stopping_at_its_exit

_DETAILS = f"Id,ExecStart,StandardOutput,StandardError,FragmentPath,DropInPaths,{DETAILS}"
_UNMASKED = "Its log is not shown: systemd did not give its environment, whose values could not be masked. Try again."
_BOOKKEEPING = (journal.RESTART_SCHEDULED, journal.STARTING, journal.STARTED, journal.STOPPED)


def read_log(
    host: Host, commands: Commands, service: Service, lines: int, moment: Moment, inherited: Callable[[], list[str]]
) -> Log:
    """Read up to `lines` lines of each run. Nothing is read unless the unit's secrets can be masked.

    `inherited` gives the manager's environment.
    """
    unit = cast(Unit, service.handle)
    try:
        details = unit if has_details(unit) else commands.show([unit["Id"]], _DETAILS, about="details")[0]
        mask = secrets.log_mask(host, {**unit, **details}, inherited())
    except secrets.UnknownValuesError as error:
        return Log(warnings=(f"Its log is not shown, since its secrets could not be masked: {error}",), unread=True)
    except (NurseError, IndexError):
        return Log(warnings=(_UNMASKED,), unread=True)
    warnings: list[str] = []
    started = moment.of(unit, "ExecMainStart")
    restarted_at = started if service.restarts and service.pid else None
    entries = _entries(commands, unit, max(lines, MAX_LINES), mask, warnings, restarted_at)
    runs = journal.split_runs(entries or ())
    if service.state == "stopped":
        runs = list(map(journal.without_requested_exit, runs))
    current = next((run for run in runs if run[-1].invocation == unit.get("InvocationID")), None)
    if service.state not in ("running", "starting"):
        current = None
    over = _finished_runs([run for run in runs if run is not current], service)
    ending = _ending(over[-1], service, commands) if over else None
    cut_short = _cut_short(over) if ending is not None and ending.reason == "stopped" else []
    over = cut_short or over
    if over and journal.exit_of(over[-1]):
        over[-1][:] = unfiled.with_unfiled_entries(commands, {**unit, **details}, over[-1], mask, warnings)
    failed = _runs_to_explain(over, service) if over else []

    def label(run: list[Entry], entry: Entry) -> RunLabel:
        if entry.kind in _BOOKKEEPING or not (run is current or any(run is one for one in failed)):
            return "earlier"
        return "current" if run is current else "failed"

    found = [
        LogLine(text, entry.at, "systemd" if entry.from_manager else "", label(run, entry))
        for run in runs
        for entry, message in zip(run, mask_across_lines([mask(entry.message) for entry in run]), strict=True)
        for text in message.split("\n")
        if text or not entry.from_manager
    ]
    # However much the present run has printed, the failed one keeps its own share of lines.
    found = sorted(
        [line for run in ("earlier", "failed", "current") for line in [x for x in found if x.run == run][-lines:]],
        key=lambda line: line.at or 0,
    )
    times = Runs(failed=failed[0][0].at if failed else None, current=started if service.pid else None)
    files = settings.output_files(host, details)
    files |= {path: path for path in service.extra_logs if path not in files.values()}
    found += read_files(host, files, lines, times, mask, warnings)
    if service.problem:
        warnings += settings.lost_output(host, details, files)
    blocked, failed_needs = _dependencies(commands, details, service, runs[-1] if runs else [])
    absent = needs.absent_needs(commands, details) if service.state == "stopped" else []
    return Log(
        blocked=blocked,
        failed_needs=failed_needs,
        lines=tuple(found),
        last_exit=ending,
        died_before_stop=journal.exit_of(cut_short[-1]) if cut_short else None,
        facts=facts.facts_of(service, {**unit, **details}, failed[-1] if failed else [], absent),
        unmarked_crashes=sum(journal.exit_of(run) is not None for run in runs),
        warnings=tuple(warnings),
        unread=entries is None and not found,
    )


def _dependencies(
    commands: Commands, details: Unit, service: Service, last_run: Sequence[Entry]
) -> tuple[str | None, tuple[str, ...]]:
    """systemd's line that blames a dependency, if there is one, and the keys of the failed units that it needs."""
    if part := next((fact for fact in service.symptoms if fact.name == relations.PART_DOWN), None):
        return part.evidence[0], (part.words["part_key"],)
    if service.state != "running" and last_run and last_run[0].fields.get("JOB_RESULT") == "dependency":
        return last_run[0].message, needs.failed_needs(commands, details, needs.HARD)
    if service.state == "stopped":
        # BindsTo= stops a unit, as if on request, when the other one dies.
        stops = [entry.message for entry in last_run if entry.kind == journal.STOPPED]
        bound = needs.failed_needs(commands, details, ("BindsTo",)) if stops else ()
        return (stops[-1] if bound else None), bound
    return None, needs.failed_needs(commands, details, needs.LINKS) if needs.has_own_needs(details) else ()


def _entries(
    commands: Commands,
    unit: Unit,
    limit: int,
    mask: Callable[[str], str],
    warnings: list[str],
    restarted_at: float | None,
) -> list[Entry] | None:
    """None if the journal cannot be read, as opposed to holding nothing of this unit."""
    try:
        if commands.hides_the_journal_of(unit):
            warnings.append(f"The journal of its LogNamespace= shows nothing. {commands.journal_advice}")
            return None
        entries, complaint = commands.unit_entries(unit, limit, mask)
        if entries and restarted_at is not None:
            entries = _with_the_run_before(commands, unit, entries, restarted_at, mask)
        if not entries and (complaint or number(unit, "ExecMainPID")):
            readable = commands.sees_the_manager()
            why = "It may have been rotated away." if readable and not complaint else commands.journal_advice
            warnings.append(f"The journal shows nothing for this unit. {why}")
            return [] if readable else None
    except HostError as error:
        warnings.append(one_line(f"The journal could not be read: {error}. Try `journalctl` by hand."))
        return None
    # The manager's words also become evidence without passing through the log's lines.
    return [evolve(e, message=mask(without_command(e.message))) if e.from_manager else e for e in entries]


def _with_the_run_before(
    commands: Commands, unit: Unit, entries: list[Entry], restarted_at: float, mask: Callable[[str], str]
) -> list[Entry]:
    """Add what a talkative run has pushed out of `entries`: the end of the run that failed before it."""
    earlier = [entry for entry in entries if entry.at < restarted_at]
    whole = any(entry.kind == journal.STARTED for entry in earlier)
    if not whole and len(earlier) < MAX_LINES // 2:
        with suppress(HostError):
            before = commands.entries_before(unit, restarted_at, MAX_LINES, mask)
            # The manager's word of the start falls in the gap, and without it the two runs would read as one.
            start = Entry(restarted_at, "", unit["Id"], unit.get("InvocationID", ""), True, journal.STARTED, {})
            return [*(entry for entry in before if entry.at < restarted_at), start, *entries[len(earlier) :]]
    return entries


def _finished_runs(runs: Sequence[list[Entry]], service: Service) -> Sequence[list[Entry]]:
    """The runs up to the one to explain. In a loop, a newer one may have begun since the table was read."""
    if service.state == "restarting" or service.crash_loop:
        ends = (journal.UNIT_FAILED, journal.RESTART_SCHEDULED)
        return [run for run in runs if any(entry.kind in ends for entry in run)] or runs
    return runs


def _cut_short(runs: Sequence[list[Entry]]) -> Sequence[list[Entry]]:
    """The runs up to the failure that came just before a requested stop, if one did."""
    if journal.exit_of(runs[-1]):
        return runs
    before = runs[-2] if len(runs) > 1 else []
    restarted = any(entry.kind == journal.RESTART_SCHEDULED for entry in before)
    return runs[:-1] if restarted and runs[-1][-1].at - before[-1].at < STABLE_SECONDS else []


def _runs_to_explain(runs: Sequence[list[Entry]], service: Service) -> list[list[Entry]]:
    """The last run. If the journal lost its output, a recent run with the same exit code is put before it."""
    last, ending = runs[-1], journal.exit_of(runs[-1])
    if ending is not None and ending.code and service.restarts and all(entry.from_manager for entry in last):
        for run in reversed(runs[-1 - min(service.restarts, 4) : -1]):
            other = journal.exit_of(run)
            if other is not None and other.code == ending.code and not all(entry.from_manager for entry in run):
                return [run, last]
    return [last]


def _ending(run: Sequence[Entry], service: Service, commands: Commands) -> Exit | None:
    """How the run ended, from the journal and the unit's properties together."""
    known = service.last_exit
    if known is not None and known.reason == "bad_definition":
        return known
    stop = next((entry for entry in run if entry.fields.get("JOB_TYPE") == "stop"), None)
    if service.state == "stopped" and stop is not None:
        return evolve(known or Exit(), reason="stopped", at=stop.at, evidence=(stop.message,))
    if service.state == "stopped" and known is not None and known.signal:
        return evolve(known, reason=None)  # systemd calls SIGTERM a success even when it did not send it.
    # With `ExecStart=-`, systemd does not log that the main process was killed, only that `ExecStop=` then failed.
    logged = next((entry for entry in run if entry.kind == journal.PROCESS_EXIT), None)
    cleaning_up = logged is not None and logged.fields.get("COMMAND", "").startswith("ExecStop")
    if known is not None and known.signal and cleaning_up and stop is None:
        return known
    if logged_exit := journal.exit_of(run):
        return logged_exit
    # A unit that ends well may be unloaded. Then only the lack of a stop job shows that nobody asked for that.
    is_unexplained = known is None or (known.reason and not was_stopping_at_its_exit(cast(Unit, service.handle)))
    if service.state == "stopped" and not service.finishes and is_unexplained:
        return Exit(at=run[-1].at) if any(one.from_manager for one in run) or commands.sees_the_manager() else None
    return None
