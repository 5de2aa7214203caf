"""What became of the alerts of one run."""

from attrs import frozen

from ..errors import NurseError
from .news import News


@frozen(kw_only=True)
class Receipt:
    """How many messages a channel was `sent`. `error` says why it got no more, and what to do about that."""

    channel: str
    sent: int = 0
    error: NurseError | None = None


@frozen(kw_only=True)
class Delivery:
    """The `news` that this run found, and a receipt for each channel."""

    news: tuple[News, ...] = ()
    receipts: tuple[Receipt, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def complete(self) -> bool:
        """Whether every channel has all that was meant for it."""
        return all(receipt.error is None for receipt in self.receipts)
