"""The Past port for one systemd manager: its entries in the journal, and the output of its units' runs."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf
from typing import cast

from ...domain.errors import NurseError
from ...domain.gaps import Gap
from ...domain.logs.lines import LogLine
from ...domain.quantities import first_few
from ...domain.redaction import has_stand_in, mask_across_lines, one_line, shown_name, without_command
from ...domain.timeline.occurrences import LogFile, Occurrence
from ...ports import Clock, Host, HostError
from ..logfiles.crashes import read_crash_file
from . import secrets, settings, unfiled
from .archive import Archive
from .commands import Commands
from .journal import Entry
from .occurrences import Run, occurrences_in
from .properties import DETAILS
from .unit_files import UNIT_NAME
from .units import Unit, programs

_MARGIN = 300.0
"""Seconds read on each side of the time asked about, since what an entry means depends on those around it."""
_LAG = 1.0
"""The journal can date a process's last lines after the manager's word of its exit."""
_UNFILED_READS = 24
_PROPERTIES = (
    "Id,LoadState,MainPID,ExecStart,EnvironmentFiles,StandardOutput,StandardError,FragmentPath,DropInPaths,"
    f"NeedDaemonReload,User,LogNamespace,{DETAILS}"
)


class SystemdPast:
    """Making one reads the manager's entries. Raises AbsentError if there are none, and no manager either."""

    jobs = ()

    def __init__(
        self, host: Host, clock: Clock, commands: Commands, span: tuple[float, float], named: str | None
    ) -> None:
        self._host, self._clock, self._commands = host, clock, commands
        self._archive = Archive(host, commands.scope)
        self._units: dict[str, Unit | None] = {}
        self._masks: dict[str, Callable[[str], str] | None] = {}
        self._unfiled_reads = 0
        self.occurrences: list[Occurrence] = []
        self.unseen: list[Gap] = []
        self.whole_since = inf
        try:
            self._read(max(span[0] - _MARGIN, 0), span[1] + _MARGIN, None if has_stand_in(named or "") else named)
        except HostError as error:
            self._unreadable(one_line(f"The journal could not be read: {error}."), "Try a shorter time.")

    def _read(self, since: float, until: float, unit: str | None) -> None:
        entries, noisy, cut_at = self._archive.manager_entries(since, until, unit)
        boots = [Occurrence(at=at, service="", kind="boot") for at in self._archive.boots(since)]
        self.occurrences = [*boots, *occurrences_in(entries)]
        if not (entries or self._commands.sees_the_manager()):
            why = f"The journal shows nothing of the {self._commands.scope} units."
            self._unreadable(why, self._commands.journal_advice)
            return
        self.whole_since = cut_at or self._archive.oldest() or inf
        if noisy or cut_at:
            names = first_few(sorted(noisy), 5, shown_name) or "the units"
            left = "the oldest were not read" if cut_at else "of the older ones only failures were read"
            self._note(f"There are so many entries about {names} that {left}.", "Ask about a shorter time.")

    def _unreadable(self, why: str, step: str) -> None:
        self._commands.search_path()  # This raises if there is no such manager.
        self._note(why, step)

    def _note(self, why: str, step: str) -> None:
        self.unseen.append(Gap(what=f"record of {self._commands.scope} units", why=why, next_step=step))

    def last_words(self, crashes: Sequence[Occurrence]) -> Mapping[Occurrence, Sequence[LogLine]]:
        runs = {crash: cast(Run, crash.handle) for crash in crashes}
        self._show([run.unit for run in runs.values()])
        with suppress(HostError):
            invocations = [run.invocation for run in runs.values() if run.invocation]
            found = self._archive.entries_of_runs(invocations, filter(None, self._units.values()))
            return {crash: self._lines(crash, found.get(run.invocation, [])) for crash, run in runs.items()}
        return {}

    def files(self, crashes: Sequence[Occurrence]) -> Sequence[LogFile]:
        name = cast(Run, crashes[0].handle).unit
        unit, mask = self._units.get(name), self._mask(name) or str
        paths = reversed(settings.output_files(self._host, unit).values()) if unit else ()
        read = (read_crash_file(self._host, path, crashes, mask, self._clock.utc_offset()) for path in paths)
        return list(filter(None, read))

    def is_masked(self, crash: Occurrence) -> bool:
        return self._mask(cast(Run, crash.handle).unit) is not None

    def _lines(self, crash: Occurrence, entries: Sequence[Entry]) -> list[LogLine]:
        name = cast(Run, crash.handle).unit
        if entries and all(entry.from_manager for entry in entries) and crash.exit and crash.exit.code:
            entries = self._with_unfiled(crash, entries)
        # What the manager says of the exit is known already, and a later run's lines can bear this one's label.
        own = [one for one in entries if crash.last_words_from - _LAG <= one.at <= crash.at + _LAG and not one.kind]
        own = [one for one in own if not (one.from_manager and one.at > crash.at)]
        mask = self._mask(name) or str
        texts = mask_across_lines(
            [mask(without_command(one.message) if one.from_manager else one.message) for one in own]
        )
        return [
            LogLine(line, entry.at, "systemd" if entry.from_manager else "")
            for entry, text in zip(own, texts, strict=True)
            for line in text.split("\n")
        ]

    def _with_unfiled(self, crash: Occurrence, entries: Sequence[Entry]) -> Sequence[Entry]:
        """Lines that name no unit are matched by program and time, so only if no other unit could have written them."""
        name = cast(Run, crash.handle).unit
        unit = self._units.get(name)
        if unit is None or self._unfiled_reads >= _UNFILED_READS:
            return entries
        rivals = set(self._crashed_beside(crash)) - {name}
        self._show(sorted(rivals))
        if any((other := self._units[rival]) is None or _tags(other) & _tags(unit) for rival in rivals):
            return entries
        self._unfiled_reads += 1
        run = [entry for entry in entries if entry.at <= crash.at]
        return unfiled.with_unfiled_entries(self._commands, unit, run, lambda _: "", []) if run else entries

    def _crashed_beside(self, crash: Occurrence) -> Iterator[str]:
        for other in self.occurrences:
            if other.kind == "crashed" and crash.last_words_from - _LAG / 10 <= other.at <= crash.at + _LAG / 10:
                yield cast(Run, other.handle).unit

    def _show(self, names: Sequence[str]) -> None:
        """Look these units up, in one call. One that has been deleted, or cannot be shown, stays None."""
        new = sorted(set(names) - self._units.keys())
        self._units |= dict.fromkeys(new)
        with suppress(NurseError):
            shown = self._commands.show(list(filter(UNIT_NAME.fullmatch, new)), _PROPERTIES, about="past")
            self._units |= {unit["Id"]: unit for unit in shown if unit.get("LoadState") == "loaded"}

    def _mask(self, name: str) -> Callable[[str], str] | None:
        if name not in self._masks:
            self._masks[name] = None
            with suppress(NurseError, secrets.UnknownValuesError):
                if unit := self._units.get(name):
                    self._masks[name] = secrets.log_mask(self._host, unit, self._inherited)
        return self._masks[name]

    @cached_property
    def _inherited(self) -> list[str]:
        return self._commands.manager_environment()


def _tags(unit: Unit) -> set[str]:
    """What the journal may call the writer of a unit's lines."""
    names = {posixpath.basename(path) for path in programs(unit, "ExecStart", "ExecStartPre")}
    return {unit["SyslogIdentifier"]} if unit.get("SyslogIdentifier") else names
