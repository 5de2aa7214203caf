"""A unit's earlier runs, from the manager's entries in the journal, and the files that define it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import cast

from ...domain.services.runs import Run, with_lost_runs
from ...domain.services.service import Service
from ...ports import HostError
from ...ports.supervisor import Sources
from . import journal
from .commands import Commands
from .journal import Entry
from .units import Unit, environment_files

_STARTS = (journal.STARTING, journal.STARTED)
_ENDS = (journal.UNIT_FAILED, journal.RESTART_SCHEDULED, journal.STOPPING)
_KINDS = [f"MESSAGE_ID={kind}" for kind in (*_STARTS, *_ENDS)]
_ENTRIES = 1000
"""Some 300 restarts, which take about 0.05 s to read."""
# systemd writes these anew at each reload or start.
_GENERATED = ("/generator", "/transient/")


def sources(service: Service) -> Sources:
    unit = cast(Unit, service.handle)
    files = (unit.get("FragmentPath", ""), *unit.get("DropInPaths", "").split())
    return Sources(
        command=re.findall(r"argv\[\]=(.*?) ; ", unit.get("ExecStart", "")),
        definition_files=[path for path in files if path and not any(part in path for part in _GENERATED)],
        environment_files=[path for path, _ in environment_files(unit)],
    )


def past_runs(commands: Commands, service: Service) -> list[Run]:
    name = cast(Unit, service.handle)["Id"]
    with suppress(HostError):
        page = commands.manager_entries_of(name, "past runs", _KINDS, _ENTRIES)
        runs = runs_in(page.entries)
        if (missing := (service.restarts or 0) - len(runs)) <= 0:
            return runs
        # A long loop has crowded out its beginning, which its first restart marks.
        earlier: list[Run] = []
        for first in commands.manager_entries_of(name, "first restart", ["N_RESTARTS=1"], 1).entries:
            until = [f"--until=@{first.at:.6f}", *_KINDS]
            earlier = runs_in(commands.manager_entries_of(name, "first runs", until, _ENTRIES).entries)
        return with_lost_runs(runs, missing, earlier)
    return []


def runs_in(entries: Sequence[Entry]) -> list[Run]:
    """The runs that are over. One with no ending finished by itself, unless it is the last and may still be up."""
    groups = [list(group) for _, group in groupby(entries, key=lambda entry: entry.invocation)]
    runs = []
    for group in groups:
        end = next((entry for entry in group if entry.kind in _ENDS), None)
        # A unit that could not be started at all has an ending alone, as has one whose start is off the page.
        started = group[0].at if group[0].kind in _STARTS or group is not groups[0] else None
        if end is not None:
            runs.append(
                Run(began=started, ended=end.at, ending="stopped" if end.kind == journal.STOPPING else "crashed")
            )
        elif group is not groups[-1]:
            runs.append(Run(began=started, ended=group[-1].at, ending="finished"))
    return runs
