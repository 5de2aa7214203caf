"""Parses `journalctl -o json`, and reads restarts and exits out of the manager's own entries."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from attrs import evolve, frozen

from ...domain.logs.systemd_dialect import exit_reason
from ...domain.redaction import redact_lines, without_command
from ...domain.services.exits import Exit, signal_name

RESTART_SCHEDULED = "5eb03494b6584870a536b337290809b3"
PROCESS_EXIT = "98e322203f7a4ed290d09fe03c09fe15"
UNIT_FAILED = "d9b373ed55a64feb8242e02dbe79a49c"
STARTING = "7d4958e842da4a758f6c1cdc7b36dcc5"
STARTED = "39f53479d3a045ac8e11786248231fbf"
STOPPING = "de5b426a63be47a7b6ac3eaac82e2f6f"
STOPPED = "9d1aaa27d60140bd96365438aad20286"
OUT_OF_MEMORY = "fe6faa94e7774663a0da52717891d8ef"

FIELDS = (
    *("MESSAGE", "MESSAGE_ID", "UNIT", "USER_UNIT", "INVOCATION_ID", "USER_INVOCATION_ID", "_SYSTEMD_INVOCATION_ID"),
    *("_COMM", "EXIT_CODE", "EXIT_STATUS", "UNIT_RESULT", "JOB_TYPE", "JOB_RESULT", "_SYSTEMD_USER_UNIT"),
    *("_PID", "_STREAM_ID", "COMMAND"),
)
_TIME = "__REALTIME_TIMESTAMP"
_MAX_MESSAGE = 20_000
_EXITED = re.compile(r": (?:Main|Control) process exited, code=(\w+),? status=(\d+)")
_FAILED = re.compile(r": Failed with result '([\w-]+)'")

Wanted = Callable[[dict[str, str]], bool]
"""Picks the entries that belong to the unit asked about. Another unit's would have the wrong values masked."""


@frozen
class Entry:
    """`kind` is the MESSAGE_ID of an entry that the manager wrote, and empty for anyone else's."""

    at: float
    message: str
    unit: str
    invocation: str
    from_manager: bool
    kind: str
    fields: dict[str, str]


@frozen
class Page:
    """Entries, oldest first. They are `complete` unless older ones were left out for the sake of a limit."""

    entries: list[Entry]
    complete: bool
    complaint: str = ""


def parse_entries(text: str, wanted: Wanted, limit: int) -> list[Entry]:
    """The first `limit` entries of a newest-first listing, oldest first."""
    entries = []
    for record in islice(filter(wanted, _records(text)), limit):
        manager = record.get("_COMM") == "systemd"
        fields = _with_kind(record) if manager else record
        own = "" if manager else fields.get("_SYSTEMD_INVOCATION_ID", "")
        entries.append(
            Entry(
                at=int(fields[_TIME]) / 1e6,
                message=fields.get("MESSAGE", ""),
                unit=fields.get("USER_UNIT") or fields.get("UNIT", ""),
                invocation=fields.get("USER_INVOCATION_ID") or fields.get("INVOCATION_ID") or own,
                from_manager=manager,
                kind=fields.get("MESSAGE_ID", "") if manager else "",
                fields=fields,
            )
        )
    return entries[::-1]


def _with_kind(fields: dict[str, str]) -> dict[str, str]:
    """systemd 239 gives an exit and a failure no MESSAGE_ID, so they are known by their words."""
    message = "" if "MESSAGE_ID" in fields else fields.get("MESSAGE", "")
    if (exited := _EXITED.search(message)) and (exited[1], exited[2]) != ("exited", "0"):
        return {"MESSAGE_ID": PROCESS_EXIT, "EXIT_CODE": exited[1], "EXIT_STATUS": exited[2], **fields}
    if failed := _FAILED.search(message):
        return {"MESSAGE_ID": UNIT_FAILED, "UNIT_RESULT": failed[1], **fields}
    return fields


def scrubbing(mask: Callable[[str], str], wanted: Wanted, limit: int) -> Callable[[str], str]:
    """The scrub for a listing: no cursor or boot id, and messages as a diagnosis would see them."""

    def scrub(text: str) -> str:
        kept = list(islice(filter(wanted, _records(text)), limit))
        said = [(without_command if one.get("_COMM") == "systemd" else str)(one.get("MESSAGE", "")) for one in kept]
        messages = redact_lines([mask(message) for message in reversed(said)])[::-1]  # The listing is newest first.
        records = ({**fields, "MESSAGE": message} for fields, message in zip(kept, messages, strict=True))
        return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)

    return scrub


def _records(text: str) -> Iterator[dict[str, str]]:
    for line in text.split("\n"):
        try:
            record = json.loads(line)
        except ValueError:
            continue  # The entry that the output cap cut through.
        if isinstance(record, dict) and str(record.get(_TIME)).isdecimal():
            yield {key: _text(record[key]) for key in (_TIME, *FIELDS) if record.get(key) is not None}


def _text(value: Any) -> str:
    """A field with control characters comes as a list of bytes, and a repeated one as a list of values."""
    if isinstance(value, list):
        if all(isinstance(item, int) and 0 <= item < 256 for item in value):
            return bytes(value[:_MAX_MESSAGE]).decode("utf-8", "replace")
        return _text(value[0])
    return str(value)[:_MAX_MESSAGE]


def lifetime(entries: Sequence[Entry]) -> tuple[float | None, list[float]]:
    """When one unit was last started deliberately, if `entries` reach that far, and its restarts since."""
    since: float | None = None
    restarts: list[float] = []
    scheduled, invocation = False, None
    for entry in entries:
        if entry.kind == RESTART_SCHEDULED:
            restarts.append(entry.at)
            scheduled = True
        elif entry.kind in (STARTING, STARTED) and entry.invocation != invocation:
            if not scheduled:
                since, restarts = entry.at, []
            scheduled, invocation = False, entry.invocation
    return since, restarts


def exit_of(run: Sequence[Entry]) -> Exit | None:
    """How the run that `run` holds failed, if it did."""
    exits = [entry for entry in run if entry.kind == PROCESS_EXIT]
    results = [entry for entry in run if entry.kind == UNIT_FAILED]
    if not exits and not results:
        return None
    fields = exits[0].fields if exits else {}
    status = int(text) if (text := fields.get("EXIT_STATUS", "")).isdecimal() else None
    exited = fields.get("EXIT_CODE") == "exited"
    reason = exit_reason(status if exited else None, results[0].fields.get("UNIT_RESULT", "") if results else "")
    if reason == "start_timeout" and any(entry.kind == STARTED for entry in run):
        reason = None  # It had started; what ran out was its time to stop, or RuntimeMaxSec.
    told = [*exits[:1], *results[:1]]
    return Exit(
        code=status if exited else None,
        signal=signal_name(status) if status and not exited else None,
        reason=reason,
        at=told[0].at,
        evidence=tuple(entry.message for entry in told),
    )


def without_requested_exit(run: list[Entry]) -> list[Entry]:
    """The run without the failure that systemd makes of an exit code given in answer to a request to stop."""
    kinds = [entry.kind for entry in run]
    if STOPPING not in kinds or PROCESS_EXIT in kinds[: kinds.index(STOPPING)]:
        return run
    if any(entry.fields.get("UNIT_RESULT", "exit-code") != "exit-code" for entry in run):
        return run
    return [entry for entry in run if entry.kind not in (PROCESS_EXIT, UNIT_FAILED)]


def split_runs(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Group entries by invocation. One that names none belongs to the run in which it falls."""
    runs: dict[str, list[Entry]] = {}
    current = ""
    for entry in _with_true_invocations(entries):
        if entry.fields.get("JOB_RESULT") == "dependency":
            current = "dependency"
            runs.pop(current, None)
            runs[current] = [entry]
        elif entry.invocation and entry.invocation in runs:
            runs[entry.invocation].append(entry)
        else:
            current = entry.invocation or current
            runs.setdefault(current, []).append(entry)
    return list(runs.values())


def _with_true_invocations(entries: Sequence[Entry]) -> list[Entry]:
    """With `RestartMode=direct` the journal goes on labelling a program's lines with its first run's invocation.

    Each run has streams of its own, so one that first speaks after a restart was scheduled is the next run's.
    A run's only stream keeps its label, since the lines of a process that died at once can arrive late.
    """
    announced = {entry.invocation for entry in entries if entry.from_manager}
    # From the end: the invocation that the manager next names, at each entry.
    upcoming, following = [], ""
    for entry in reversed(entries):
        following = entry.invocation if entry.from_manager and entry.invocation else following
        upcoming.append(following)
    mended, true_run, spoken, over, running = [], {}, set[str](), set[str](), ""
    for entry, following in zip(entries, reversed(upcoming), strict=True):
        stream = entry.fields.get("_STREAM_ID") or entry.fields.get("_PID", "")
        if entry.kind == RESTART_SCHEDULED:
            over.add(entry.invocation)
            running = ""
        elif entry.from_manager:
            running = entry.invocation or running
        elif entry.invocation and stream not in true_run:
            stale = entry.invocation in spoken and entry.invocation in over
            stale = stale or (bool(running or over) and entry.invocation not in announced)
            true_run[stream] = (running or following) if stale else ""
            spoken.add(entry.invocation)
        run = "" if entry.from_manager else true_run.get(stream)
        mended.append(evolve(entry, invocation=run) if run else entry)
    return mended
