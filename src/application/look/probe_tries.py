"""Runs probes side by side, and tries again those that fail."""

from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from attrs import evolve

from ...background import Background
from ...domain.health.probes.judging import SECONDS_BETWEEN_TRIES, needs_another_try
from ...domain.health.probes.values import Answer, Probe
from ...ports import Clock
from ...ports.probes import Prober

_LAST_START = 8.0
"""Seconds after which no try begins. With the usual timeout, all have then ended well within a look's time limit."""
_CONNECTIONS_AT_ONCE = 32
_COMMANDS_AT_ONCE = 8
"""Commands use the processor. Many at once on a small machine would make each other time out."""

_Turn = tuple[str, float]
"""A probe's name, and the moment on the monotonic clock before which it is not to be tried."""


def run_probes(prober: Prober, clock: Clock, probes: Mapping[str, Probe]) -> dict[str, Answer]:
    """A `ProbeRunner`. Each probe has its first try before any has a second, so those that hang starve few others."""
    longest = max((probe.timeout_seconds for probe in probes.values()), default=0)
    last_start = clock.monotonic() + max(_LAST_START, longest + SECONDS_BETWEEN_TRIES)
    answers: dict[str, Answer] = {}
    first_tried: dict[str, float] = {}

    def work(turns: deque[_Turn]) -> None:
        with suppress(IndexError):
            while clock.monotonic() < last_start:
                name, due = turns.popleft()
                clock.sleep(max(due - clock.monotonic(), 0))
                began = clock.monotonic()
                answers[name] = evolve(
                    prober(probes[name]),
                    tries=answers[name].tries + 1 if name in answers else 1,
                    seconds=round(clock.monotonic() - first_tried.setdefault(name, began), 1),
                )
                if needs_another_try(answers[name]):
                    turns.append((name, began + SECONDS_BETWEEN_TRIES))

    commands = deque((name, 0.0) for name, probe in probes.items() if probe.kind == "command")
    connections = deque((name, 0.0) for name, probe in probes.items() if probe.kind != "command")
    workers = [
        Background(partial(work, turns))
        for turns, at_once in ((commands, _COMMANDS_AT_ONCE), (connections, _CONNECTIONS_AT_ONCE))
        for _ in range(min(len(turns), at_once))
    ]
    deadline = last_start + SECONDS_BETWEEN_TRIES + longest
    for worker in workers:
        with suppress(TimeoutError):
            worker.result(max(deadline - clock.monotonic(), 0))
    return dict(answers)
