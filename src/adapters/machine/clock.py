"""The real clock, and the stopped one of a recording."""

import time

from attrs import frozen

from ...ports import Clock


class SystemClock:
    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def utc_offset(self) -> float:
        return time.localtime().tm_gmtoff

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


@frozen
class StoppedClock:
    epoch: float
    since_boot: float
    offset: float

    @classmethod
    def at(cls, clock: Clock) -> "StoppedClock":
        return cls(clock.now(), clock.monotonic(), clock.utc_offset())

    def now(self) -> float:
        return self.epoch

    def monotonic(self) -> float:
        return self.since_boot

    def utc_offset(self) -> float:
        return self.offset

    def sleep(self, seconds: float) -> None:
        """Time does not pass in a recording."""


def seconds_until(deadline: float) -> float:
    """`deadline` is on `time.monotonic`. Raises TimeoutError if it has passed."""
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


def boot_id() -> str | None:
    """What tells this run of the monotonic clock from those before a reboot. Only Linux has one."""
    try:
        with open("/proc/sys/kernel/random/boot_id", "rb") as file:
            return file.read().decode().strip()
    except OSError:
        return None
