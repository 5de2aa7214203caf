"""Works out how a container's latest run ended, and when it was restarted.

Its state alone misleads. A stop on request leaves the same codes as a crash, a container that is up again has forgotten
its last exit, and the restart count has no dates. The events tell all three, for as long as they are kept. After that,
what the restart policy would have done rules some endings out, and the rest are given as lost.
"""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve

from ...domain.services.exits import Exit
from ...domain.services.restarts import HOUR, RestartHistory, RestartRate, is_crash_loop, rate_from_history
from .containers import Details
from .events import Run

UP = ("running", "paused")
_KILLED = 137
_BY_A_STOP = (_KILLED, 143)
"""What SIGKILL and SIGTERM leave, whoever sent them."""
_SLACK = 0.01


class Ending(NamedTuple):
    """`exit` is None if there was none, or it is `lost`. `cut_short` is the crash that a stop followed."""

    exit: Exit | None = None
    lost: bool = False
    witnessed: bool = False
    """Whether the events hold it, so that a request to stop would be known."""
    cut_short: Exit | None = None


def exit_of(code: int, at: float | None, *, out_of_memory: bool = False) -> Exit:
    if out_of_memory:
        return Exit(code=code, reason="memory", at=at, evidence=(f"exited with code {code}; Docker reports OOMKilled",))
    return Exit(code=code, at=at)


def ended_runs(container: Details, runs: Sequence[Run]) -> list[Run]:
    """Its runs up to the one whose end its state tells of. They are empty if that one has been forgotten."""
    for number, run in enumerate(runs if container.finished else ()):
        if run.ended is not None and run.ended >= (container.finished or 0) - _SLACK:
            return [one for one in runs[: number + 1] if one.ended is not None]
    return []


def ending_of(container: Details, ended: Sequence[Run]) -> Ending:
    last, code = ended[-1] if ended else None, container.code
    if container.finished is None or container.status not in (*UP, "restarting", "exited", "removing", "dead"):
        return Ending()
    if container.status in UP:
        if not container.restarts or last is None:
            return Ending()
        return Ending(exit_of(last.code, container.finished, out_of_memory=last.ran_out_of_memory))
    # The flag stays set from any process that was killed in this run, so it explains only a death by SIGKILL.
    starved = (container.out_of_memory and code == _KILLED) or (last is not None and last.ran_out_of_memory)
    own = exit_of(code, container.finished, out_of_memory=starved)
    asked = Exit(code=code, reason="stopped", at=container.finished)
    if container.status == "restarting":
        return Ending(own)
    if last is not None:
        if last.was_asked_to_end:
            return Ending(asked, witnessed=True)
        if last.stopped is not None:
            return Ending(evolve(asked, at=last.stopped), witnessed=True, cut_short=own if own.failed else None)
        return Ending(own, witnessed=True)
    if would_restart(container):
        # Only a stop keeps the policy from acting, or any signal that was once sent with `docker kill`.
        return Ending(asked) if code in (0, *_BY_A_STOP) and not starved else Ending(lost=True)
    return Ending(lost=True) if code in _BY_A_STOP and not (starved or has_given_up(container)) else Ending(own)


def would_restart(container: Details) -> bool:
    """Whether its policy brings it back after such an exit."""
    if container.policy == "on-failure":
        return container.code != 0 and not has_given_up(container)
    return container.policy != "no"


def has_given_up(container: Details) -> bool:
    used_up = container.policy == "on-failure" and 0 < container.most_retries <= container.restarts
    return used_up and container.status == "exited" and container.code != 0


def restarts_of(
    container: Details, ended: Sequence[Run], ending: Ending, whole_since: float, now: float
) -> tuple[RestartHistory | None, RestartRate | None]:
    """Its restarts since it was last started by hand, which is when the engine zeroes their count."""
    count, was_stopped = (
        container.restarts,
        ending.lost or (ending.exit is not None and ending.exit.reason == "stopped"),
    )
    if was_stopped or container.error or not count:
        began = (container.finished if was_stopped else container.started) or container.created
        history = RestartHistory(began=min(began, now), whole_since=min(began, now))
        return history, rate_from_history(history, now)
    # The count goes up at the death, and the death that left it down brought no restart.
    restarted = (ended if container.status != "exited" else ended[:-1])[-count:]
    known = container.finished if container.status != "exited" else container.started
    dates = tuple(run.ended for run in restarted if run.ended) or tuple(filter(None, [known]))
    history = RestartHistory(restarts=dates, gave_up_at=container.finished if has_given_up(container) else None)
    if len(restarted) == count and restarted[0].began is not None:
        history = evolve(history, began=restarted[0].began, whole_since=restarted[0].began)
    elif count == 1:
        history = evolve(history, whole_since=0.0)
    else:
        history = evolve(history, whole_since=min((whole_since, *dates)))
    rate = rate_from_history(history, now)
    # However many dates are gone, every restart came after the container was made.
    at_least = RestartRate(count=count, seconds=now - container.created, gave_up=bool(rate and rate.gave_up))
    if not is_crash_loop(rate, None) and at_least.seconds < HOUR and is_crash_loop(at_least, None):
        return None, at_least
    return history, rate
