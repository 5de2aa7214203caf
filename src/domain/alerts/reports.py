"""What an alert says of one subject. These values are stored, so they hold only redacted text."""

from collections.abc import Sequence

from attrs import frozen

from .watch import GOOD_NEWS, Kind


@frozen(kw_only=True)
class Report:
    """What is wrong with a service, or with a supervisor that cannot be read, `since` a time in epoch seconds.

    `address` is what it cannot reach. `root` names its incident: the key of the service that took it down, or else
    that address, or else its own subject. `guessed` says that the link to that service is only likely.
    """

    subject: str
    kind: Kind
    since: float
    cause: str = ""
    explanation: str = ""
    evidence: str = ""
    next_step: str = ""
    address: str = ""
    root: str = ""
    guessed: bool = False
    is_up_again: bool = False
    """Whether it still counts as a loop, but has stayed up far longer than the runs of that did."""
    flapping: bool = False
    """Whether it has fallen so often that good news of it will wait until that has lasted."""

    @property
    def incident(self) -> str:
        return self.root or self.subject


@frozen(kw_only=True)
class Problem:
    """A report of something that is still wrong, and when that was last `told`."""

    report: Report
    told: float


@frozen(kw_only=True)
class Alert:
    """A report that waits to be sent, made by the check `at` that time. `given` holds the channels that have it.

    `news` is what had changed. It is None for a reminder, and for a report that only goes with its incident's news.
    """

    report: Report
    at: float
    news: Kind | None = None
    reminder: bool = False
    given: frozenset[str] = frozenset()

    @property
    def id(self) -> str:
        return f"{self.at!r} {self.report.subject}"

    @property
    def is_over(self) -> bool:
        return self.news in GOOD_NEWS


def owed_to(channel: str, alerts: Sequence[Alert]) -> list[Alert]:
    """Those of `alerts`, oldest first, that a channel has yet to get. A later one that it has cancels the earlier."""
    owed, told = [], set()
    for alert in reversed(alerts):
        if channel in alert.given:
            told.add(alert.report.subject)
        elif alert.report.subject not in told:
            owed.append(alert)
    return owed[::-1]
