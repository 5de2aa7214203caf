"""Takes the waiting alerts to the channels, side by side, so that one which hangs holds up no other."""

import logging
from collections.abc import Callable, Collection, Sequence
from functools import partial

from attrs import frozen

from ...background import Background
from ...domain.alerts.delivery import Receipt
from ...domain.alerts.messages import Letter, Message, messages_for
from ...domain.alerts.mutes import is_muted
from ...domain.alerts.reports import Alert, owed_to
from ...domain.errors import NurseError
from ...ports import Clock
from ...ports.alerts import Channel
from .queueing import Attempt, Queue

_LOG = logging.getLogger(__name__)
_LATE = 900
"""Seconds after which an alert is no longer the news of the moment."""


@frozen
class Courier:
    queue: Queue
    word: Callable[[Message], Letter]
    clock: Clock

    def deliver(self, channels: Sequence[Channel], muted: Collection[str]) -> tuple[Receipt, ...]:
        """Raises NurseError if another sender does not finish."""
        ids = [channel.id for channel in channels]
        with self.queue.outbox.sending():
            self.queue.file(ids, muted)  # A fault of the outbox shows now, in time for the message to warn of it.
            waiting = [one for one in self.queue.waiting() if not is_muted(one.report.subject, muted)]
            with self.queue.state() as state:
                state.attempts = {key: one for key, one in state.attempts.items() if key in ids}
            wrong = [one.report.subject for one in state.problems]
            now, fault = self.clock.now(), self.queue.fault
            rounds = []
            for channel in channels:
                due = owed_to(channel.id, waiting)
                last = state.attempts.get(channel.id)
                missed = any(now - one.at > _LATE or (last and last.error and one.at <= last.at) for one in due)
                messages = messages_for(due, now, after_an_outage=missed, warning=str(fault or ""), still_wrong=wrong)
                rounds.append(Background(partial(self._send, channel, messages)))
            receipts = tuple(one.result() for one in rounds)
            self.queue.file(ids, muted)
        return receipts

    def test(self, channels: Sequence[Channel]) -> tuple[Receipt, ...]:
        rounds = [Background(partial(self._send, channel, [Message(self.clock.now())])) for channel in channels]
        return tuple(one.result() for one in rounds)

    def _send(self, channel: Channel, messages: Sequence[Message]) -> Receipt:
        """Each message is marked as soon as it is taken. After one that is not, the rest wait for the next run."""
        for sent, message in enumerate(messages):
            try:
                channel.send(self.word(message))
            except NurseError as error:
                _LOG.debug("%s", error.problem)
                self.queue.mark((), channel.id, Attempt(at=self.clock.now(), error=str(error)))
                return Receipt(channel=channel.label, sent=sent, error=error)
            _LOG.debug("%s took a message", channel.label)
            alerts: list[Alert] = [alert for incident in message.incidents for alert in incident.alerts]
            self.queue.mark(alerts, channel.id, Attempt(at=self.clock.now()))
        return Receipt(channel=channel.label, sent=len(messages))
