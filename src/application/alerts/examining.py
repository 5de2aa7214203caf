"""What doctor says of alerts: whether checks really run, and whether each channel takes them. It sends nothing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

from ...background import Background
from ...domain.alerts.reports import Alert, owed_to
from ...domain.doctor import DoctorItem
from ...domain.errors import NurseError
from ...domain.quantities import duration
from ...ports.alerts import Channel
from . import HOW_TO_SET_A_CHANNEL
from .queueing import Attempt, Queue

_OVERDUE_INTERVALS = 3
_SHORTEST_INTERVAL = 300
"""Seconds. One check may take four minutes, and checks by hand make the interval seem shorter than it is."""
_SCHEDULE_THEM = "`nurse alerts setup` makes it run by itself."


def examine_delivery(queue: Queue, read_channels: Callable[[], Sequence[Channel]], now: float) -> Iterator[DoctorItem]:
    """There are no items where alerts are not in use."""
    try:
        channels = read_channels()
    except NurseError as error:
        yield DoctorItem("alerts", "fail", f"No alert can be sent. {error}")
        return
    with queue.state() as state:
        is_expected = bool(state.runs) and abs(now - state.runs[-1]) <= _OVERDUE_INTERVALS * _interval(state.runs)
    if not channels:
        if is_expected:
            yield DoctorItem(
                "alerts", "fail", f"`nurse check --notify` runs, but no channel is set. {HOW_TO_SET_A_CHANNEL}"
            )
        return
    waiting = queue.waiting()
    items = [Background(partial(_examine, one, state.attempts.get(one.id), waiting, now)) for one in channels]
    if not state.runs:
        yield DoctorItem("checks", "fail", f"`nurse check --notify` has never run with this state. {_SCHEDULE_THEM}")
    else:
        last = f"`nurse check --notify` last ran {duration(max(now - state.runs[-1], 0))} ago."
        yield (
            DoctorItem("checks", "ok", last)
            if is_expected
            else DoctorItem("checks", "fail", f"{last} {_SCHEDULE_THEM}")
        )
    yield from (item.result() for item in items)
    if queue.fault is not None:
        yield DoctorItem("outbox", "fail", str(queue.fault))


def _interval(runs: Sequence[float]) -> float:
    """The median time between runs."""
    gaps = sorted(later - earlier for earlier, later in pairwise(runs))
    return max(gaps[(len(gaps) - 1) // 2] if gaps else 0, _SHORTEST_INTERVAL)


def _examine(channel: Channel, last: Attempt | None, waiting: Sequence[Alert], now: float) -> DoctorItem:
    owed = [one.at for one in owed_to(channel.id, waiting)]
    backlog = f" Alerts have been waiting for it for {duration(max(now - min(owed), 0))}." if owed else ""
    try:
        channel.verify()
    except NurseError as error:
        return DoctorItem("alerts", "fail", f"{error}{backlog}")
    if last is None:
        untried = f"{channel.label} has been sent nothing yet. Try it with `nurse alerts test`."
        return DoctorItem("alerts", "ok", f"{untried}{backlog}")
    ago = duration(max(now - last.at, 0))
    if last.error is not None:
        return DoctorItem("alerts", "fail", f"{last.error} That was {ago} ago.{backlog}")
    return DoctorItem("alerts", "ok", f"{channel.label} last took a message {ago} ago.{backlog}")
