"""Finds a run's last words where the journal has not filed them under its unit.

The journal looks a line's unit up by its writer's PID. For a process that exits at once, such as a
command in a start script, it can be too late, and the entry then has only a PID, a stream and a tag.
"""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...ports.host import HostError
from .commands import Commands
from .journal import Entry
from .units import Unit, number, programs

GUESSED = (
    "The journal names no unit for this run's lines. They were matched to it by program name and time, "
    "and could be another unit's."
)
_BEFORE_THE_END = 5.0
_LAG = 1.0


def with_unfiled_entries(
    commands: Commands, unit: Unit, run: Sequence[Entry], mask: Callable[[str], str], warnings: list[str]
) -> list[Entry]:
    """The run's entries, with those that share a stream with it. A match by time alone adds a warning."""
    names = {posixpath.basename(path) for path in programs(unit, "ExecStart", "ExecStartPre")}
    tags = sorted({unit["SyslogIdentifier"]} if unit.get("SyslogIdentifier") else names)
    end = run[-1].at
    since = max(run[0].at - 0.1, end - _BEFORE_THE_END)
    found: list[Entry] = []
    with suppress(HostError):
        found = commands.unfiled_entries(unit, tags, since, end + _LAG, mask) if tags else []
    found = [entry for entry in found if entry not in run]
    main = number(unit, "ExecMainPID") or 0
    streams = {_stream(entry) for entry in run} | {_stream(entry) for entry in found if _pid(entry) == main}
    streams.discard("")
    if not streams:
        children = {_stream(entry) for entry in found if _pid(entry) > main and entry.at <= end + 0.1}
        if len(children) == 1:
            streams = children
            warnings.append(GUESSED)
    return sorted([*run, *(entry for entry in found if _stream(entry) in streams)], key=lambda entry: entry.at)


def _stream(entry: Entry) -> str:
    return entry.fields.get("_STREAM_ID", "")


def _pid(entry: Entry) -> int:
    return number(entry.fields, "_PID") or 0
