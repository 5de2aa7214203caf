"""How a service's process ended."""

from collections.abc import Iterable
from typing import Literal

from attrs import field, frozen

from ..redaction import with_stand_ins

ExitReason = Literal["stopped", "memory", "start_timeout", "watchdog", "exec", "bad_definition"]

# Linux's numbers: systemd runs nowhere else, and those that explain deaths are the same on macOS.
_SIGNALS = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM"


def signal_name(number: int) -> str:
    names = dict(enumerate(_SIGNALS.split(), 1)) | {24: "XCPU", 25: "XFSZ", 31: "SYS"}
    return f"SIG{names.get(number, number)}"


def _with_shown_names(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(with_stand_ins, lines))


@frozen(kw_only=True)
class Exit:
    """How a run ended: with a `code` or by a `signal` such as "SIGKILL".

    `reason` is what the supervisor knows beyond that ("stopped" means on request), `at` is in epoch
    seconds, and `evidence` holds the supervisor's own words.
    """

    code: int | None = None
    signal: str | None = None
    reason: ExitReason | None = None
    at: float | None = None
    evidence: tuple[str, ...] = field(default=(), converter=_with_shown_names)

    @property
    def failed(self) -> bool:
        return self.reason != "stopped" and bool(self.code or self.signal or self.reason)
