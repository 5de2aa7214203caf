"""Folds the alerts that one channel has not been given into as few messages as tell them."""

from collections.abc import Collection, Sequence
from typing import Literal

from attrs import frozen

from .reports import Alert, Report

_MOST_MESSAGES = 3
"""More incidents than this in one run are a flood, and are sent as a summary."""


@frozen(kw_only=True)
class Standing:
    """One subject's part in a message. `failures` counts those that the channel has not heard of."""

    report: Report
    failures: int = 0
    recovered_at: float | None = None

    @property
    def is_news(self) -> bool:
        return self.failures > 0 or self.recovered_at is not None


@frozen(kw_only=True)
class Incident:
    """Problems with one root, whose `name` is a key or an address. `root` is None if there is no alert about it."""

    name: str
    root: Standing | None
    others: tuple[Standing, ...]
    alerts: tuple[Alert, ...]

    @property
    def members(self) -> tuple[Standing, ...]:
        return (self.root, *self.others) if self.root else self.others

    @property
    def is_over(self) -> bool:
        return all(one.recovered_at is not None or one.report.kind == "crashed" for one in self.members)

    @property
    def is_news(self) -> bool:
        return any(one.is_news for one in self.members)


@frozen
class Message:
    """One incident, or a summary of several, to be sent `at` that time. With none it is a test.

    `warning` says what is wrong with nurse's own store. `unchanged` counts the problems that it has no word on.
    """

    at: float
    incidents: tuple[Incident, ...] = ()
    warning: str = ""
    unchanged: int = 0


@frozen(kw_only=True)
class Letter:
    """A message in words. `title` is plain text for a subject line, and `text` is whole without it."""

    title: str
    text: str
    tone: Literal["failure", "warning", "success"]


def messages_for(
    alerts: Sequence[Alert], now: float, *, after_an_outage: bool, warning: str, still_wrong: Collection[str] = ()
) -> list[Message]:
    """The messages that tell of these alerts. What is still wrong comes first, and then the larger incident.

    `alerts` are oldest first, and `still_wrong` holds the subjects of all present problems.
    """
    by_subject: dict[str, list[Alert]] = {}
    for alert in alerts:
        by_subject.setdefault(alert.report.subject, []).append(alert)
    by_root: dict[str, list[list[Alert]]] = {}
    for own in by_subject.values():
        by_root.setdefault(own[-1].report.incident, []).append(own)
    incidents = [_incident(name, members) for name, members in by_root.items()]
    incidents.sort(key=lambda one: (one.is_over, not one.is_news, -len(one.members)))
    only_reminders = not any(one.is_news for one in incidents)
    if incidents and (after_an_outage or only_reminders or len(incidents) > _MOST_MESSAGES):
        unchanged = 0 if only_reminders else len(set(still_wrong) - by_subject.keys())
        return [Message(now, tuple(incidents), warning, unchanged)]
    return [Message(now, (one,), warning) for one in incidents]


def _incident(name: str, members: Sequence[Sequence[Alert]]) -> Incident:
    standings = {own[-1].report.subject: _standing(own) for own in members}
    root = standings.pop(name, None)
    others = sorted(standings.values(), key=lambda one: (not one.is_news, one.report.subject))
    return Incident(name=name, root=root, others=tuple(others), alerts=tuple(one for own in members for one in own))


def _standing(alerts: Sequence[Alert]) -> Standing:
    failures = sum(one.news is not None and not one.is_over for one in alerts)
    last = alerts[-1]
    return Standing(report=last.report, failures=failures, recovered_at=last.at if last.is_over else None)
