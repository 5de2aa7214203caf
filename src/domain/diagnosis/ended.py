"""Reads the log of something that has ended: which run is to be explained, and how that run ended."""

from collections.abc import Sequence

from attrs import evolve, field, frozen

from ..logs import systemd_dialect
from ..logs.events import LogEvent
from ..logs.other_dialects import exits_in, mark_supervisors
from ..services.exits import Exit
from .findings import LOOP
from .habits import Habits
from .matching import Hit, match_events
from .rules import Rule


@frozen
class EndedLog:
    """Its events, their hits, its runs up to the one to explain, and that run's exit."""

    events: Sequence[LogEvent]
    hits: dict[int, Hit]
    runs: Sequence[systemd_dialect.LoggedRun]
    ending: Exit | None
    exits: Sequence[Exit] = ()
    """Every exit that a supervisor reports in it and that nobody asked for, oldest first."""
    unfinished: range = range(0)
    """The events of a later run that the log only begins."""
    unmarked_deaths: int = 0
    """How many runs may have left lines in it with nothing to tell them apart."""
    _habits: dict[range, Habits] = field(factory=dict, init=False)

    def habits(self, run: range) -> Habits:
        if run not in self._habits:
            self._habits[run] = Habits(self.events, run, self.unmarked_deaths)
        return self._habits[run]


def read_ended(events: Sequence[LogEvent], rules: Sequence[Rule], ending: Exit | None) -> EndedLog:
    """Match the events and find the run to explain. `ending` is how that run ended, if the caller knows."""
    hits = match_events(events, rules)
    runs = systemd_dialect.logged_runs(events)

    def has_errors(run: range) -> bool:
        return any(hits[n].rule.cause != LOOP for n in run if n in hits and events[n].level not in ("warning", "info"))

    # A log often stops partway into the next start, which has nothing to say yet.
    while len(runs) > 1 and runs[-1].ending is None and not has_errors(runs[-1].numbers) and _may_explain(runs[-2]):
        runs.pop()
    exits = [run.ending for run in runs if run.ending and not (run.asked_to_stop or run.is_a_job)]
    ending = systemd_dialect.agreed_ending(ending, runs[-1].ending)
    return EndedLog(events, hits, runs, ending, exits, range(runs[-1].end, len(events)))


def read_saved(events: Sequence[LogEvent], rules: Sequence[Rule], exit_code: int | None) -> EndedLog:
    """As `read_ended`, for a log whose supervisor is known only by the lines that it has left in it."""
    mark_supervisors(events)
    log = read_ended(events, rules, None if exit_code is None else Exit(code=exit_code))
    ending, others = systemd_dialect.with_reason(log.ending, events), exits_in(events)
    if ending is not None and not ending.failed and log.runs[-1].asked_to_stop:
        ending = evolve(ending, reason="stopped")
    if log.runs[-1].ending is not None or not others:
        return evolve(log, ending=ending)
    # Several programs may share the log, and the others are stopped once one has failed.
    unasked = [one for one in others if one.reason != "stopped"]
    failed = [one for one in unasked if one.failed]
    last = ([one for one in failed if one.code == exit_code] or failed or others)[-1]
    return evolve(log, ending=systemd_dialect.agreed_ending(ending, last), exits=unasked, unmarked_deaths=len(unasked))


def _may_explain(earlier: systemd_dialect.LoggedRun) -> bool:
    """Whether a run can say why the next one is down. One that ended in order, or in another boot, cannot."""
    ended_well = earlier.ending is not None and not earlier.ending.failed and not earlier.brought_back
    return not (ended_well or earlier.asked_to_stop or earlier.ends_a_boot)
