"""Opens version 1 recordings, which filed each answer under the exact command that fetched it.

The commands below are the ones that version 1 ran. They never change, whatever the adapters run today.
"""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import product
from typing import Any

from ...ports.host import Output, Tail

Call = tuple[str, ...]

_SHOWS = {"Id,LoadState,LoadError,": "units", "Id,Environment,": "details", "Id,LoadState,ActiveState,": "needs"}
_LISTINGS = {"list-units": "active targets", "list-unit-files": "unit files", "show-environment": "environment"}
# Version 1 took the journal to be readable and to hold the whole of the last hour, and did not ask.
_AN_OLD_ENTRY = Output(code=0, stdout='{"__REALTIME_TIMESTAMP":"1"}\n')
_NOTHING = Output(code=0, stdout="")


def with_named_reads(answers: Mapping[Call, Any]) -> dict[Call, Any]:
    """The same answers, each filed under the name of its read."""
    questions = product(["run"], ["journal"], ("user", "system"), ("any", "older than an hour"))
    named: dict[Call, Any] = dict.fromkeys(questions, _AN_OLD_ENTRY)
    rounds: Counter[str] = Counter()
    # Each round of asking for restart events named fewer units than the one before.
    for call in sorted(answers, key=len, reverse=True):
        name = _name(call)
        if name[1:2] == ("journal",) and name[-1] == "events":
            scope = name[2]
            rounds[scope] += 1
            name = (*name, str(rounds[scope]))
        named[name] = answers[call]
    return _with_batched_units(named)


def _with_batched_units(answers: Mapping[Call, Any]) -> dict[Call, Any]:
    """The same answers, with units that were read by a pattern now listed and then shown, all in the first batch."""
    batched = dict(answers)
    for scope in ("user", "system"):
        read = ("run", "systemd", scope)
        shown = [answer for call, answer in answers.items() if call[:4] == (*read, "units")]
        if not shown:
            continue
        targets = answers.get((*read, "active targets"), _NOTHING)
        if failures := [
            one for one in (*shown, targets) if not isinstance(one, Output) or one.code or not one.complete
        ]:
            batched[*read, "loaded units"] = batched[*read, "search path"] = failures[0]
            continue
        blocks = [_with_memory(block, answers) for one in shown for block in one.stdout.split("\n\n") if block.strip()]
        lines = [*map(_listed, blocks), *(f"{name} loaded active active" for name in targets.stdout.split())]
        batched[*read, "loaded units"] = Output(code=0, stdout="\n".join(lines))
        batched.setdefault((*read, "search path"), _NOTHING)
        # A batch holds ten units or more, but for the last of each kind.
        batched |= {(*read, "batch", str(number)): _NOTHING for number in range(2, len(blocks) // 10 + 10)}
        batched[*read, "batch", "1"] = Output(code=0, stdout="\n\n".join(blocks))
    return batched


def _property(block: str, name: str) -> str:
    found = re.search(rf"(?m)^{name}=(.*)", block)
    return found[1] if found else ""


def _listed(block: str) -> str:
    return " ".join(_property(block, name) for name in ("Id", "LoadState", "ActiveState", "SubState"))


def _with_memory(block: str, answers: Mapping[Call, Any]) -> str:
    """Where systemd did not count a unit's memory, the size of its main process was read instead."""
    status = answers.get(("tail", f"/proc/{_property(block, 'MainPID')}/status"))
    resident = re.fullmatch(r"VmRSS:\s+(\d{1,15}) kB", status.text) if isinstance(status, Tail) else None
    return re.sub(r"(?m)^MemoryCurrent=.*", f"MemoryCurrent={int(resident[1]) * 1024}", block) if resident else block


def _name(call: Call) -> Call:
    match call:
        case ("run", "systemctl", scope, _, _, "show", _, properties, _, *units):
            wanted = properties.removeprefix("--property=")
            about = next((about for start, about in _SHOWS.items() if wanted.startswith(start)), wanted)
            return ("run", "systemd", scope.lstrip("-"), about, *units)
        case ("run", "systemctl", scope, _, _, listing, *_) if listing in _LISTINGS:
            return ("run", "systemd", scope.lstrip("-"), _LISTINGS[listing])
        case ("run", "journalctl", _, _, _, _, _, "--since=-65min", *_, manager):
            return ("run", "journal", "system" if manager == "_PID=1" else "user", "events")
        case ("run", "journalctl", _, _, _, _, _, unit, "--lines=1000"):
            option, _, name = unit.partition("=")
            return ("run", "journal", "system" if option == "--unit" else "user", "unit", name)
        case ("run", "journalctl", _, _, _, _, _, since, until, "--lines=500", *tags):
            return ("run", "journal", "unfiled", *(word.partition("=")[2] for word in (since, until, *tags)))
        case ("run", "ss" | "lsof" as program, _, port, *_):
            return ("run", "listeners", program, port.rpartition(":")[2])
        case ("run", "ps", "-o", "ppid=", "-p", pid):
            return ("run", "parent", pid)
        case ("exchange", _, request) if "getMonitorData" in request:
            return ("exchange", "pm2", call[1], "getMonitorData")
    return call
