"""The Scheduler that is Hermes' cron. Its jobs are read from their file, and changed only by Hermes' own command."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from ...domain.alerts.schedule import JOB_NAME, TIME_LIMIT_MINUTES, AlertSetup, CheckJob, Firing
from ...domain.errors import AbsentError, NurseError
from ...domain.redaction import one_line
from ...ports import Clock, Host, HostError
from ..store.files import MAX_STATE_BYTES

_SCHEDULE, _SCHEDULE_OF_0_2 = "* * * * *", "every 5m"
"""Hermes counts "every 1m" from the end of a run, which would miss every other of its ticks."""
_SCRIPT = f"{JOB_NAME}.py"
_COMMAND_TIMEOUT = 90.0
"""Seconds. Hermes waits 30 for the lock on its jobs, and can take as long again to start on a busy machine."""
_OUTPUT_LIMIT = 1 << 16
_STALE_HEARTBEAT = 200.0
"""Seconds, as in `hermes cron status`."""
_BLIND_SPOT = "Hermes runs jobs only while its gateway runs, so this one cannot report that the gateway has died."
_START_GATEWAY = "See `hermes cron status`, and start the gateway if it is not running."


def running_hermes() -> tuple[str, ...] | None:
    """The command of the Hermes that loaded this package from its plugins folder. None if it was installed by pip."""
    if __name__.startswith("agent_nurse."):
        return None
    return (sys.executable, "-P", "-m", "hermes_cli.main", *_profile())


def _home() -> Path:
    return Path(os.environ.get("HERMES_HOME") or "~/.hermes").expanduser().absolute()


def _profile() -> tuple[str, str]:
    """The option that names this profile. Without it Hermes uses whichever was last chosen."""
    return "--profile", _home().name if _home().parent.name == "profiles" else "default"


class HermesCron:
    """Runs the check as a job of Hermes' cron."""

    name = "hermes"
    what = f"the Hermes cron job {JOB_NAME}"
    how_to_stop = "hermes cron remove JOB"

    def __init__(self, host: Host, clock: Clock) -> None:
        self._host, self._clock, self._home = host, clock, _home()
        self._script = str(self._home / "scripts" / _SCRIPT)

    def found(self) -> Sequence[str]:
        return [self._script] if os.path.lexists(self._script) else []

    def plan(self, job: CheckJob) -> AlertSetup:
        _hermes()
        if not self._home.is_dir():
            raise AbsentError(f"Hermes has no home at {self._home}.", "Set HERMES_HOME, or run `hermes setup`.")
        return AlertSetup(
            what=self.what,
            files={self._script: _script_text(job)},
            commands=tuple(shlex.join(["hermes", "cron", *words]) for words in self._starting()),
            warnings=self._cautions(),
        )

    def start(self) -> None:
        for words in self._starting():
            said = self._cron(words)
            if self._starting():  # Hermes exits with 0 whether or not it did as it was asked.
                raise _failure(words, said)

    def stop(self) -> Sequence[str]:
        for job in self._jobs():
            said = self._cron(words := ["remove", str(job.get("id"))])
            if any(left.get("id") == job.get("id") for left in self._jobs()):
                raise _failure(words, said)
        return ()

    def reload(self) -> None:
        """Do nothing, since Hermes reads the script afresh for each run."""

    def firing(self) -> Firing:
        jobs = self._jobs()
        job = next(filter(_is_enabled, jobs), None)
        if job is None:
            return Firing(off="It is paused." if jobs else "Its script is there, but Hermes has no job that runs it.")
        last_run, failure = _time(job.get("last_run_at")), ""
        if job.get("last_status") == "error":
            failure = f"Its last run failed: {one_line(str(job.get('last_error')), 300).rstrip('.')}."
        elif last_run is None and not self._is_ticking():
            failure = f"It has never run, and the gateway shows no sign of running jobs. {_START_GATEWAY}"
        return Firing(
            last_run=last_run,
            next_run=_time(job.get("next_run_at")),
            failure=failure,
            if_late=_START_GATEWAY,
            cautions=(_BLIND_SPOT,),
        )

    def _cautions(self) -> tuple[str, ...]:
        idle = f"The gateway shows no sign of running jobs, and no check is made until it does. {_START_GATEWAY}"
        return (_BLIND_SPOT,) if self._is_ticking() else (_BLIND_SPOT, idle)

    def _is_ticking(self) -> bool:
        with suppress(HostError):
            beat = self._host.stat(str(self._home / "cron/ticker_heartbeat")).modified
            return self._clock.now() - beat < _STALE_HEARTBEAT
        return False

    def _starting(self) -> list[list[str]]:
        """What is left to do for there to be a job that is not paused. The check delivers its own news."""
        if not (jobs := self._jobs()):
            options = ["--name", JOB_NAME, "--no-agent", "--script", _SCRIPT, "--deliver", "local"]
            return [["create", _SCHEDULE, *options]]
        if jobs[0].get("schedule_display") == _SCHEDULE_OF_0_2:
            return [["edit", str(jobs[0].get("id")), "--schedule", _SCHEDULE]]
        return [] if any(map(_is_enabled, jobs)) else [["resume", str(jobs[0].get("id"))]]

    def _jobs(self) -> list[Mapping[str, Any]]:
        """The jobs that run the script."""
        path = str(self._home / "cron/jobs.json")
        try:
            jobs = json.loads(self._host.tail(path, limit=MAX_STATE_BYTES, scrub=lambda _: "").text)["jobs"]
            return [job for job in jobs if job.get("script") in (_SCRIPT, self._script)]
        except (HostError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            if isinstance(error, HostError) and error.kind == "missing":
                return []
            raise NurseError(f"{path} cannot be read: {one_line(str(error))}.", "See `hermes cron list`.") from error

    def _cron(self, words: Sequence[str]) -> str:
        """What the command printed."""
        try:
            output = self._host.run([*_hermes(), "cron", *words], timeout=_COMMAND_TIMEOUT, limit=_OUTPUT_LIMIT)
        except HostError as error:
            raise _failure(words, str(error)) from error
        return output.stdout.strip() or output.stderr.strip()


def _hermes() -> Sequence[str]:
    if running := running_hermes():
        return running
    if program := shutil.which("hermes"):
        return (program, *_profile())
    raise AbsentError("hermes was not found.", "If this machine has Hermes, put it on PATH.")


def _script_text(job: CheckJob) -> str:
    words = "".join(f"    {word!r},\n" for word in job.command)
    return f"""{job.mark}
import subprocess
import sys

COMMAND = [
{words}]
sys.exit(subprocess.run(COMMAND, stdout=subprocess.DEVNULL, timeout={TIME_LIMIT_MINUTES * 60}).returncode)
"""


def _failure(words: Sequence[str], said: str) -> NurseError:
    complaint = one_line(said.rpartition("\n")[2]).rstrip(".") or "it said nothing"
    return NurseError(f"`hermes cron {words[0]}` failed: {complaint}.", "See `hermes cron list`, and try again.")


def _is_enabled(job: Mapping[str, Any]) -> bool:
    return bool(job.get("enabled", True))


def _time(text: object) -> float | None:
    with suppress(ValueError):
        return datetime.fromisoformat(str(text)).timestamp()
    return None
