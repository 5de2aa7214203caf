"""What makes checks run by themselves: the job, the plan to install it, and whether it really fires.

Each file that setup writes begins with a mark that names the state folder. The mark is the only record of an
installation, so there is none to fall out of step with the machine, and a file without it is someone else's.
"""

import shlex
from collections.abc import Mapping
from typing import Literal

from attrs import Factory, frozen

from ..quantities import duration

JOB_NAME = "nurse-check"
TIME_LIMIT_MINUTES = 4
"""A check that hangs is ended then. It is far longer than the period, since hosts and channels may be slow."""
_LATE = 200.0
"""Seconds. Hermes looks for due jobs once a minute, and calls itself stalled after this long. systemd is prompter."""
_MARK = "# Written by `nurse alerts setup`, version 1, for "

SetupOutcome = Literal["planned", "declined", "installed", "unchanged", "manual", "removed", "absent"]


@frozen(kw_only=True)
class CheckJob:
    """How to start this very nurse from nothing: its `program`, and the `variables` that it and its channels need."""

    program: tuple[str, ...]
    variables: Mapping[str, str]
    state_folder: str

    @property
    def assignments(self) -> tuple[str, ...]:
        return tuple(f"{name}={value}" for name, value in self.variables.items())

    @property
    def argv(self) -> tuple[str, ...]:
        return (*self.program, "check", "--notify")

    @property
    def command(self) -> tuple[str, ...]:
        """`argv` with its variables, for a scheduler that has no way to set them."""
        return ("/usr/bin/env", *self.assignments, *self.argv)

    @property
    def mark(self) -> str:
        """The first line of a file. The full stop keeps a backslash in the path from continuing the line."""
        return f"{_MARK}{self.state_folder}."


@frozen(kw_only=True)
class AlertSetup:
    """What setting up the checks, or removing them, would do or did.

    `what` names the timer or job. `files` gives the text at each path, and `commands` are run once those are
    written. The outcome is "manual" where nothing can be installed, and `crontab_line` is then the line to paste.
    """

    outcome: SetupOutcome = "planned"
    what: str = ""
    files: Mapping[str, str] = Factory(dict)
    commands: tuple[str, ...] = ()
    crontab_line: str | None = None
    warnings: tuple[str, ...] = ()


@frozen(kw_only=True)
class Firing:
    """What a scheduler says of the job. Times are in epoch seconds, and each text is one or more sentences.

    `off` says why the job is not set to run, and `failure` how its last run failed. `if_late` is what to do when
    it is set to run and does not. `cautions` say what would stop it.
    """

    off: str = ""
    running: bool = False
    last_run: float | None = None
    next_run: float | None = None
    failure: str = ""
    if_late: str = ""
    cautions: tuple[str, ...] = ()

    def fault(self, now: float) -> str:
        """Why checks are not being made, or nothing if they are."""
        if self.off:
            return self.off
        if not self.running and self.next_run is None:
            return f"It has no next run. {self.if_late}"
        if self.next_run is not None and now - self.next_run > _LATE:
            return f"It was due {duration(now - self.next_run)} ago, and has not run. {self.if_late}"
        return self.failure

    def account(self, now: float) -> str:
        """When it last ran and is next due, in a sentence."""
        if self.running or self.next_run is None:
            return "It is running now."
        ran = "has not run yet" if self.last_run is None else f"ran {duration(max(now - self.last_run, 0))} ago"
        return f"It {ran}, and is next due in {duration(max(self.next_run - now, 0))}."


def marked_folder(text: str) -> str | None:
    """The state folder for which setup wrote a file, or None if someone else wrote it."""
    first = text.partition("\n")[0]
    return first.removeprefix(_MARK).removesuffix(".") if first.startswith(_MARK) else None


def crontab_line(job: CheckJob) -> str:
    """The line that runs the job from cron, which reads a bare % as a line break and mails whatever is printed."""
    command = shlex.join(job.command).replace("%", r"\%")
    return f"* * * * * {command} >/dev/null"
