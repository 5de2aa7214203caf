"""What a supervisor's record says, before it is explained and folded into a timeline's entries."""

from collections.abc import Sequence
from typing import Literal

from attrs import field, frozen

from ..diagnosis.findings import Finding
from ..logs.lines import LogLine
from ..services.service import Exit

OccurrenceKind = Literal["started", "stopped", "crashed", "gave_up", "repair", "boot", "failing"]
"""The kinds of a timeline, and `failing`: a check found a service up, but not doing its job."""

UNKNOWN = "unknown"
LAST_WORDS_SECONDS = 120.0
"""What a run wrote longer than this before its end did not end it. systemd gives a start or a stop 90 s."""
LAST_WORDS_LINES = 120
"""As many as triage reads."""


@frozen(kw_only=True, eq=False)
class Occurrence:
    """One thing that happened at `at`, in epoch seconds, or `count` times from then to `last`.

    A supervisor gives the `service` by its name, which Nurse turns into a key. It is empty for the machine.
    Two crashes in one second can be alike in every field, so occurrences compare by identity.
    """

    at: float
    service: str
    kind: OccurrenceKind
    count: int = 1
    until: float | None = None
    cause: str | None = None
    detail: str = ""
    automatic: bool = False
    """Whether it is a start, or ends a run, with which the supervisor brought back a process that had died."""
    exit: Exit | None = None
    began: float | None = None
    """When the run that crashed began."""
    finding: Finding | None = field(default=None, repr=False)
    """What is behind its `cause`, where that is safe to show. It is not stored."""
    handle: object = field(default=None, repr=False)
    """Whatever its supervisor needs to find that run's output."""

    @property
    def last(self) -> float:
        return self.at if self.until is None else self.until

    @property
    def last_words_from(self) -> float:
        """The earliest date of a line that can explain this crash."""
        return max(self.began or 0, self.at - LAST_WORDS_SECONDS)


@frozen(kw_only=True)
class LogFile:
    """The end of a file to which many runs have written, among them those that ended in `crashes`.

    It is `dated` if nearly every line has a timestamp, and `complete` if nothing was cut off its beginning.
    `modified` is when its last line was written or, if that has been `rotated` away, some time after.
    """

    lines: Sequence[LogLine]
    crashes: Sequence[Occurrence]
    modified: float
    dated: bool = False
    complete: bool = True
    rotated: bool = False
