"""Reads the ends of many running units' logs with few runs of journalctl.

journalctl prints an entry as text in about 10 µs, and as JSON in 25. Matching 100 units at once makes it four times
slower. So one broad read of text comes first, which on a quiet machine is all of the journal. The units that it leaves
short are then asked about in small groups, each time without those that filled the answer before.

The broad read needs no unit's name, so it can be made while the manager is still describing the units.
"""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from math import inf
from typing import NamedTuple, cast

from ...background import Background
from ...domain.gaps import Gap
from ...domain.logs.lines import DEFAULT_LINES, RECENT_LINES, Glimpse, LogLine
from ...domain.redaction import one_line
from ...domain.services.service import Service
from ...ports import Clock, HostError, Output
from . import settings
from .commands import READ_TIMEOUT, Commands
from .namespaces import namespace_of
from .times import wall_clock
from .units import Moment, Unit, number

_GROUP = 20
_WORKERS = 2
# Each unit's share of an answer: twice the lines that are needed, of 150 bytes each.
_SHARE = 2 * RECENT_LINES * 150
_LEAST = 128 << 10
_MOST = 12 << 20
# The time, the unit, the user unit, and the message, whose further lines are indented.
_ENTRY = r"(?m)^\w{3} (\S+ \S+ UTC) ([^\s/\[]+)(?:/([^\s\[]+))?(?:\[\d+\])?: (.*\n(?: .*\n)*)"


class Ends(NamedTuple):
    """The last lines of each unit in one listing, newest first, as their text, second and stream.

    Of the units in `full` there are more lines than are needed. With `whole`, the listing left out nothing older.
    """

    lines: dict[str, list[tuple[str, float, str]]]
    full: set[str]
    whole: bool
    complained: bool


class Glimpser:
    """Gives the glimpses of one look."""

    def __init__(self, commands: Commands, clock: Clock) -> None:
        self._commands = commands
        self._clock = clock
        self._ahead: tuple[float, Background[Ends]] | None = None

    def read_ahead(self, running: int) -> None:
        """Start the broad read, if so many units will need one."""
        if running > _GROUP:
            self._ahead = self._clock.now(), Background(partial(_read, self._commands, (), running * _SHARE))

    def glimpses(self, services: Sequence[Service], seconds: float) -> dict[str, Glimpse]:
        """By key. Units that log to files are left out, as are those that there is no time for."""
        commands, units = self._commands, {one.key: cast(Unit, one.handle) for one in services}
        units = {key: one for key, one in units.items() if "InvocationID" in one and not settings.logs_to_files(one)}
        reader = _Reader(commands, self._clock, seconds)
        try:
            reader.read(list(units.values()), self._ahead)
            silent = {key for key, unit in units.items() if reader.may_be_hidden(unit)}
            hidden = silent if silent and not commands.sees_the_manager() else set()
            hidden |= {key for key in silent - hidden if commands.hides_the_journal_of(units[key])}
            why, step = "The journal shows this user nothing of them.", commands.journal_advice
        except HostError as error:
            hidden = set() if error.kind == "timeout" else set(units)
            why, step = one_line(f"The journal could not be read: {error}."), "Try `journalctl` by hand."
        unread = Glimpse(unread=Gap(what=f"logs of {commands.scope} units", why=why, next_step=step))
        found = {key: reader.found[unit["Id"]] for key, unit in units.items() if unit["Id"] in reader.found}
        return found | dict.fromkeys(hidden, unread)


class _Reader:
    def __init__(self, commands: Commands, clock: Clock, seconds: float) -> None:
        self._commands = commands
        self._clock = clock
        self._moment = Moment(clock.now(), clock.monotonic())
        self._deadline = self._moment.monotonic + seconds
        self._complained = False
        self.found: dict[str, Glimpse] = {}

    def read(self, units: Sequence[Unit], ahead: tuple[float, Background[Ends]] | None) -> None:
        """`ahead` is a broad read, and when it began. It knows nothing of a run that has started since."""
        apart = [unit for unit in units if namespace_of(unit)]  # A broad read is of the default journal.
        units = [unit for unit in units if not namespace_of(unit)]
        if ahead is not None:
            units = self._keep(ahead[1].result(), units, read_at=ahead[0])
        elif len(units) > _GROUP:
            units = self._ask(units, (), _SHARE * len(units))
        units += apart
        groups = deque(units[start : start + _GROUP] for start in range(0, len(units), _GROUP))

        def work() -> None:
            with suppress(IndexError):
                while True:
                    self._read_group(groups.popleft())

        for worker in [Background(work) for _ in range(min(len(groups), _WORKERS))]:
            worker.result()

    def may_be_hidden(self, unit: Unit) -> bool:
        """Whether nothing was found of a unit of which the journal should hold something."""
        glimpse = self.found.get(unit["Id"])
        return glimpse is not None and not glimpse.lines and bool(self._complained or number(unit, "ExecMainPID"))

    def _read_group(self, units: Sequence[Unit]) -> None:
        share = _SHARE
        while units and share <= _MOST and self._clock.monotonic() < self._deadline:
            short = self._ask(units, units, share * len(units))
            share *= 16 if len(short) == len(units) else 1  # Their lines are long.
            units = short

    def _ask(self, units: Sequence[Unit], asked: Sequence[Unit], limit: int) -> list[Unit]:
        """Keep the glimpses that one read completes, and return the units that are still short."""
        timeout = max(self._deadline - self._clock.monotonic(), 0.1)
        return self._keep(_read(self._commands, asked, limit, timeout), units, read_at=inf)

    def _keep(self, ends: Ends, units: Sequence[Unit], *, read_at: float) -> list[Unit]:
        self._complained |= ends.complained
        for unit in units:
            began = _start_of_run(unit, self._moment)
            if began < read_at and (glimpse := glimpse_of(unit["Id"], began, ends)):
                self.found[unit["Id"]] = glimpse
        return [unit for unit in units if unit["Id"] not in self.found]


def _read(commands: Commands, asked: Sequence[Unit], limit: int, timeout: float = READ_TIMEOUT) -> Ends:
    return parse_ends(commands.latest_lines(asked, min(max(limit, _LEAST), _MOST), timeout), commands.scope)


def parse_ends(listing: Output, scope: str) -> Ends:
    """Sort a newest-first listing by unit."""
    lines: defaultdict[str, list[tuple[str, float, str]]] = defaultdict(list)
    full: set[str] = set()
    seconds = lru_cache(4096)(wall_clock)
    for entry in re.finditer(_ENTRY, listing.stdout):
        # All that a user's units print is also filed under the system's user@UID.service.
        name, stream = entry[3] if scope == "user" or entry[3] else entry[2], ""
        if name == "init.scope" and "OOM killer" in entry[4]:
            name, stream = entry[4].partition(": ")[0], "systemd"
        if name in full or not name or (scope != "user" and entry[3]):
            continue
        found, at, message = lines[name], seconds(entry[1]) or 0, entry[4][:-1]
        if "\n" in message:
            (message, *further), indent = message.split("\n"), entry.start(4) - entry.start()
            found += [(text[indent:], at, stream) for text in reversed(further)]
        found.append((message, at, stream))
        # It takes more than the recent lines only where a stack trace makes one event of many.
        if len(found) >= DEFAULT_LINES or (
            len(found) == RECENT_LINES and not any(text[:1] in " \t" for text, _, _ in found)
        ):
            full.add(name)
    return Ends(dict(lines), full, listing.complete, bool(listing.stderr.strip()))


def glimpse_of(name: str, began: float, ends: Ends) -> Glimpse | None:
    """The glimpse of a unit whose run `began` then, or None if the listing is not enough for one.

    The listing dates a line to the second, so a glimpse may begin with the last lines of the run before.
    """
    found, lines = ends.lines.get(name, ()), []
    for text, at, stream in found:
        if at + 1 <= began:
            break
        lines.append(LogLine(text, at if at > began else began, stream, "current"))
    whole = len(lines) < len(found) or len(lines) >= DEFAULT_LINES or (ends.whole and name not in ends.full)
    if whole or len(lines) >= RECENT_LINES:
        return Glimpse(lines=tuple(reversed(lines[:DEFAULT_LINES])), whole=whole)
    return None


def _start_of_run(unit: Unit, moment: Moment) -> float:
    """The earlier by the two clocks, so that setting the clock back hides no line.

    A unit that is restarted leaves the inactive state as soon as its last run has ended, or never enters it.
    """
    restarted = number(unit, "NRestarts") and number(unit, "MainPID") and unit.get("Type") != "forking"
    stamp = "ExecMainStart" if restarted else "InactiveExit"
    return min(moment.of(unit, stamp) or 0, moment.epoch - (moment.since(unit, stamp) or 0))
