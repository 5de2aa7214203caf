"""Shares a fixed time among jobs, some of which may never end.

A regular expression cannot be interrupted, so the jobs run in a forked copy of this process, which is killed when
one of them overruns its turn. A fresh copy takes about a millisecond and carries on with the next job. Forking is
safe only because the worker has a single thread: nothing but the worker may use this module.

Every job first gets a short turn, so that slow jobs cannot starve a fast one that comes after them. Those that
overran then split what time is left, the earlier ones getting more.
"""

import json
import os
import resource
import select
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from signal import SIGKILL
from typing import Any, NoReturn

_FIRST_TURN = 1 / 8
"""The part of the time that a first turn lasts. It shrinks with each overrun, to leave room for many slow jobs."""
_SECOND_TURNS = 4
"""What is left is divided by at most this, plus one for each job already lost. So a fast job near the front, which
overran only because the machine was busy, gets a real second chance."""
_SHORTEST_TURN = 0.005
"""Seconds. An ordinary rule needs about a fifth of this for an ordinary log."""
_ORPHAN_CPU_SECONDS = 2
"""The kernel ends a copy that has computed for this long, which matters only if the worker itself was killed."""

Outcome = dict[str, Any]
"""`cpu`, the seconds that a job computed for, with its `value` or its `fault` unless it did not finish."""


def take_turns(job: Callable[[str], object], names: Sequence[str], seconds: float, memory: int) -> dict[str, Outcome]:
    """Run `job` on each name, within `seconds` in all and `memory` bytes. Values must suit JSON."""
    deadline = time.monotonic() + seconds
    outcomes: dict[str, Outcome] = {name: {"cpu": 0.0} for name in names}
    waiting = deque(names)
    overran: set[str] = set()
    lost = 0
    while waiting and time.monotonic() < deadline:
        copy = _Copy(job, waiting, memory)
        name, outcome = "", None
        while waiting:
            name, left = waiting.popleft(), deadline - time.monotonic()
            if name in overran:
                turn = left / min(1 + len(waiting), _SECOND_TURNS + lost)
            else:
                turn = min(max(seconds * _FIRST_TURN / (1 + len(overran)), _SHORTEST_TURN), left)
            outcome = copy.next_outcome(turn)
            if outcome is None:
                break
            outcomes[name] = outcome
        unreported = copy.end()
        if outcome is None:
            outcomes[name]["cpu"] += unreported
            if name in overran:
                lost += 1
            else:
                overran.add(name)
                waiting.append(name)
    return outcomes


class _Copy:
    """A forked process that runs the jobs in order, and reports on each with a line of JSON."""

    def __init__(self, job: Callable[[str], object], names: Iterable[str], memory: int) -> None:
        self._pipe, writing = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            os.close(self._pipe)
            _run(job, names, memory, writing)
        os.close(writing)
        self._received = bytearray()
        self._reported = 0.0

    def next_outcome(self, seconds: float) -> Outcome | None:
        """The outcome of the next job, or None if it does not come within `seconds`."""
        deadline = time.monotonic() + seconds
        while (end := self._received.find(b"\n")) < 0:
            ready, _, _ = select.select([self._pipe], [], [], max(deadline - time.monotonic(), 0))
            if not ready or not (chunk := os.read(self._pipe, 1 << 16)):
                return None
            self._received += chunk
        outcome: Outcome = json.loads(self._received[:end])
        del self._received[: end + 1]
        self._reported += outcome["cpu"]
        return outcome

    def end(self) -> float:
        """Kill the process, and return the seconds that it computed for since its last outcome."""
        os.kill(self._pid, SIGKILL)
        _, _, usage = os.wait4(self._pid, 0)
        os.close(self._pipe)
        return usage.ru_utime + usage.ru_stime - self._reported


def _run(job: Callable[[str], object], names: Iterable[str], memory: int, pipe: int) -> NoReturn:
    try:
        for kind, limit in ((resource.RLIMIT_CPU, _ORPHAN_CPU_SECONDS), (resource.RLIMIT_DATA, memory)):
            with suppress(ValueError, OSError):  # A lower limit is in force already, or the system has none.
                resource.setrlimit(kind, (limit, limit))
        with open(pipe, "w", encoding="ascii") as reports:
            for name in names:
                began = time.process_time()
                outcome = _attempt(job, name)
                print(json.dumps(outcome | {"cpu": time.process_time() - began}), file=reports, flush=True)
    finally:
        os._exit(0)


def _attempt(job: Callable[[str], object], name: str) -> Outcome:
    try:
        return {"value": job(name)}
    except MemoryError:
        return {"fault": "it takes too much memory"}
    except Exception as error:
        return {"fault": str(error) or repr(error)}
