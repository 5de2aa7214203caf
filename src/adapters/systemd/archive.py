"""Asks the journal about the past, across boots. What it reads is not masked, so none of it is recorded."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ...domain.logs.lines import LAST_WORDS_LINES
from ...domain.services.identity import Scope
from ...ports.host import Host, Output, reading
from . import journal
from .commands import READ_TIMEOUT
from .journal import Entry, Page
from .namespaces import journals_of
from .occurrences import FAILURES, KINDS
from .units import Unit

_PAGE_BYTES = 8 << 20
"""About 14,000 of a manager's entries, or 3,000 restarts. Reading them takes under a second."""
_PAGES = 4
_NOISY_SHARE = 0.05
_RUNS_BYTES = 2 << 20
_RUNS_AT_ONCE = 200
_QUERIES_OF_RUNS = 24
_SMALL = 256 << 10
_STARTUP_FINISHED = ("b07a249cd024414a82dd00cd181378ff", "eed00a68ffd84e31882105fd973abdd1")
_SLOWEST_BOOT = 900.0


class ManagerEntries(NamedTuple):
    """Oldest first. Of the `noisy` units' older entries only failures were read, and none at all before `cut_at`."""

    entries: list[Entry]
    noisy: Collection[str]
    cut_at: float | None


class Archive:
    """Every method raises HostError if journalctl does not answer."""

    def __init__(self, host: Host, scope: Scope) -> None:
        self._host, self._scope = host, scope
        self._user = "USER_" if scope == "user" else ""
        self._manager = (f"_UID={host.caller().uid}" if scope == "user" else "_PID=1", "_COMM=systemd")

    def manager_entries(self, since: float, until: float, unit: str | None) -> ManagerEntries:
        """One read serves every unit.

        If a few of them fill it, it is continued with only the failures of those, or with nothing but the one `unit`.
        """
        entries: list[Entry] = []
        noisy: set[str] = set()
        # Giving up has no MESSAGE_ID, and on systemd 239 neither has an exit. They are warnings and notices.
        wanted = [[f"MESSAGE_ID={kind}" for kind in KINDS], ["PRIORITY=4", "PRIORITY=5"]]
        groups = wanted
        for number in range(_PAGES):
            matches = [word for group in groups for word in ("+", *self._manager, *group)][1:]
            window = [f"--since=@{since:.6f}", f"--until=@{until:.6f}"]
            page = self._page(f"past {number}", [*window, *matches], _PAGE_BYTES)
            # Root's own manager has the same user as the system's.
            entries[:0] = own = [entry for entry in page.entries if f"{self._user}UNIT" in entry.fields]
            if page.complete or not page.entries:
                return ManagerEntries(entries, noisy, None)
            until, counts = page.entries[0].at - 1e-6, Counter(entry.unit for entry in own)
            units = {unit} if unit else self._units()
            noisy |= {name for name in units if counts[name] > _NOISY_SHARE * len(page.entries)}
            loud = [*self._about(noisy), *(f"MESSAGE_ID={kind}" for kind in FAILURES)]
            quiet = self._about(units - noisy)
            groups = [*([*quiet, *group] for group in wanted if quiet), *([loud] if noisy else [])] or wanted
        return ManagerEntries(entries, noisy, until)

    def _about(self, units: Collection[str]) -> list[str]:
        return [f"{self._user}UNIT={unit}" for unit in sorted(units)]

    def _units(self) -> set[str]:
        """Every service that the journal has ever named. It has no way to match all units but some."""
        names = self._journalctl("units", [f"--field={self._user}UNIT"], _PAGE_BYTES).stdout.split("\n")
        return {name for name in names if name.endswith(".service")}

    def entries_of_runs(self, invocations: Sequence[str], units: Iterable[Unit]) -> dict[str, list[Entry]]:
        """The last entries of each run of these units. Those that a talkative run crowds out are asked for again."""
        found: dict[str, list[Entry]] = {}
        waiting, journals = list(invocations), journals_of(units)
        for number in range(_QUERIES_OF_RUNS):
            if not (asked := waiting[:_RUNS_AT_ONCE]):
                break
            own, about = ([f"{field}INVOCATION_ID={one}" for one in asked] for field in ("_SYSTEMD_", self._user))
            page = self._page(f"runs {number}", [*journals, *own, "+", *about], _RUNS_BYTES)
            runs: dict[str, list[Entry]] = {}
            for entry in page.entries:
                runs.setdefault(entry.invocation, []).append(entry)
            found |= {invocation: run[-LAST_WORDS_LINES:] for invocation, run in runs.items()}
            longest = max(map(len, runs.values()), default=0)
            whole = {one for one, run in runs.items() if len(run) >= min(longest, LAST_WORDS_LINES) or _is_whole(run)}
            done = set(asked) if page.complete else whole
            waiting = [one for one in waiting if one not in done]
        return found

    def oldest(self) -> float | None:
        """The date of the oldest entry that this user can see."""
        return next((at for at, _, _ in self._stamps("oldest", [], 4 << 10)), None)

    def boots(self, since: float) -> list[float]:
        """When the machine was started, from the clocks' readings as a manager finished starting.

        A container's monotonic clock is that of the machine outside, so there the system manager's start stands in.
        """
        arguments = [f"--since=@{since:.0f}", "_COMM=systemd", *(f"MESSAGE_ID={kind}" for kind in _STARTUP_FINISHED)]
        return [
            at - uptime if uptime < _SLOWEST_BOOT else at
            for at, uptime, record in self._stamps("boots", arguments, _SMALL)
            if uptime < _SLOWEST_BOOT or record.get("_PID") == "1"
        ]

    def _stamps(self, name: str, arguments: Sequence[str], limit: int) -> Iterator[tuple[float, float, dict[str, Any]]]:
        """For each entry, oldest first, its time on the wall clock and since the boot, and its fields."""
        for line in self._journalctl(name, ["--output=json", "--output-fields=_PID", *arguments], limit).stdout.split(
            "\n"
        ):
            with suppress(ValueError, KeyError):
                record = json.loads(line)
                yield int(record["__REALTIME_TIMESTAMP"]) / 1e6, int(record["__MONOTONIC_TIMESTAMP"]) / 1e6, record

    def _page(self, name: str, arguments: Sequence[str], limit: int) -> Page:
        form = ["--reverse", "--all", "--output=json", f"--output-fields={','.join(journal.FIELDS)}"]
        output = self._journalctl(name, [*form, *arguments], limit)
        return Page(journal.parse_entries(output.stdout, bool, limit), complete=output.complete)

    def _journalctl(self, name: str, arguments: Sequence[str], limit: int) -> Output:
        return reading(self._host, "journal", self._scope, name).run(
            ["journalctl", "--no-pager", *arguments],
            timeout=READ_TIMEOUT,
            limit=limit,
            env={"SYSTEMD_COLORS": "0"},
            scrub=lambda _: "",
        )


def _is_whole(run: Sequence[Entry]) -> bool:
    return run[0].kind in (journal.STARTING, journal.STARTED)
