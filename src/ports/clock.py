"""Time."""

from typing import Protocol


class Clock(Protocol):
    def now(self) -> float:
        """Epoch seconds."""

    def monotonic(self) -> float:
        """Seconds on the clock that systemd dates its units by. It never steps, and restarts at boot."""

    def utc_offset(self) -> float:
        """Seconds that local time is ahead of UTC."""

    def sleep(self, seconds: float) -> None: ...
