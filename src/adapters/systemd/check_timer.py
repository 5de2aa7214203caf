"""The Scheduler that is a systemd timer."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress

from ...domain.alerts.schedule import AlertSetup, CheckJob, Firing
from ...domain.errors import AbsentError, NurseError
from ...domain.redaction import one_line
from ...domain.services.identity import Scope
from ...ports import Clock, Host, HostError
from . import survival, timers, unit_files, units
from .check_units import SERVICE, TIMER, service_text, timer_text
from .commands import Commands
from .conventions import key_of
from .properties import DETAILED

_CHANGE_TIMEOUT = 60.0
"""Seconds. Enabling a unit reloads every unit file, which takes several on a busy machine with thousands."""
_LOST_AT_BOOT = r"/run(?:/user/\d+)?/systemd/\w+"


def check_timers(host: Host, clock: Clock) -> "list[CheckTimer]":
    """The timers that this user can have, the best first.

    Root can have the system's as well. That one is the better wherever logind would end root's own manager at logout.
    """
    own = CheckTimer(host, clock, "user")
    if host.caller().uid != 0:
        return [own]
    system = CheckTimer(host, clock, "system")
    has_logind = "seats" in unit_files.listing(host, "/run/systemd")
    return [system, own] if has_logind and not _lingers(host) else [own, system]


class CheckTimer:
    name = "systemd"

    def __init__(self, host: Host, clock: Clock, scope: Scope) -> None:
        self._host, self._clock, self._scope = host, clock, scope
        self._commands = Commands(host, clock, scope)
        self.what = f"the {scope} timer {TIMER}"
        self.how_to_stop = self._shown(["disable", "--now", TIMER])

    def found(self) -> Sequence[str]:
        folders = [f"{self._host.caller().home}/.config/systemd/user"] if self._scope == "user" else []
        with suppress(AbsentError):
            folders = self._commands.search_path()
        listings = ((folder, unit_files.listing(self._host, folder)) for folder in folders)
        return [f"{folder}/{name}" for folder, names in listings for name in (SERVICE, TIMER) if name in names]

    def plan(self, job: CheckJob) -> AlertSetup:
        folder = self._folder()
        return AlertSetup(
            what=self.what,
            files={f"{folder}/{SERVICE}": service_text(job), f"{folder}/{TIMER}": timer_text(job)},
            commands=tuple(map(self._shown, _starting(folder))),
            warnings=self._cautions(folder),
        )

    def start(self) -> None:
        for arguments in _starting(self._folder()):
            self._change(arguments)

    def stop(self) -> Sequence[str]:
        paths = {posixpath.basename(path): posixpath.dirname(path) for path in self.found()}
        with suppress(AbsentError):  # A manager that is not running has nothing to stop.
            self._commands.search_path()
            if TIMER in paths:
                self._change(["disable", *_for_now(paths[TIMER]), "--now", TIMER])
            if SERVICE in paths:
                self._change(["stop", SERVICE])
        return [f"{folder}/timers.target.wants/{TIMER}" for folder in set(paths.values())]

    def reload(self) -> None:
        with suppress(AbsentError):
            loaded = self._commands.loaded_units("loaded units")
            if failed := [name for name in (SERVICE, TIMER) if loaded.get(name, {}).get("ActiveState") == "failed"]:
                self._change(["reset-failed", *failed])  # It would otherwise stay in the table, as a problem.
            self._change(["daemon-reload"])

    def firing(self) -> Firing:
        job, timer = self._commands.show([SERVICE, TIMER], DETAILED, about="check timer")
        schedule = timers.schedule(job, [timer], units.Moment(self._clock.now(), self._clock.monotonic()))
        triage = f"`nurse triage {key_of(SERVICE, self._scope)}`"
        return Firing(
            off=_why_off(job, timer),
            running=job.get("ActiveState") == "activating",
            last_run=schedule.last_run,
            next_run=schedule.next_run,
            failure=f"Its last run failed: see {triage}." if job.get("ActiveState") == "failed" else "",
            if_late=f"See {triage}.",
            cautions=self._cautions(posixpath.dirname(timer.get("FragmentPath", ""))),
        )

    def _folder(self) -> str:
        """Where the manager itself looks first for an operator's units, whatever this process's variables say."""
        for folder in self._commands.search_path():
            if folder.endswith(f"/systemd/{self._scope}") and not unit_files.is_packaged(folder):
                return folder
        raise AbsentError(f"systemd reads {self._scope} units from no folder of the operator's.", "Use cron.")

    def _cautions(self, folder: str) -> tuple[str, ...]:
        cautions = []
        if self._scope == "user" and not _lingers(self._host):
            command = f"loginctl enable-linger {self._host.caller().user}"
            cautions.append(
                f"Linger is off, so checks stop when you log out and do not start at boot. Run `{command}`."
            )
        if _for_now(folder):
            cautions.append(f"{folder} is emptied at boot, so run `nurse alerts setup` again after one.")
        return tuple(cautions)

    def _change(self, arguments: Sequence[str]) -> None:
        try:
            output = self._commands.systemctl(*arguments, timeout=_CHANGE_TIMEOUT)
        except HostError as error:
            complaint = str(error)
        else:
            if not output.code:
                return
            complaint = re.sub(r"(?m)^(?:Created symlink|Removed) .*", "", output.stderr).strip()
        step = f"See why with `journalctl --{self._scope} -e`, and try again."
        raise NurseError(f"`{self._shown(arguments)}` failed: {one_line(complaint).rstrip('.')}.", step)

    def _shown(self, arguments: Sequence[str]) -> str:
        return " ".join(["systemctl", f"--{self._scope}", *arguments])


def _starting(folder: str) -> list[list[str]]:
    """The first check is made at once, and is not waited for."""
    return [["daemon-reload"], ["enable", *_for_now(folder), "--now", TIMER], ["start", "--no-block", SERVICE]]


def _for_now(folder: str) -> list[str]:
    """The link that enables a unit must not outlast the unit's file."""
    return ["--runtime"] if re.fullmatch(_LOST_AT_BOOT, folder) else []


def _why_off(job: units.Unit, timer: units.Unit) -> str:
    if unloaded := [unit for unit in (job, timer) if unit.get("LoadState") != "loaded"]:
        return f"{unloaded[0]['Id']} has LoadState={unloaded[0].get('LoadState')}."
    if timer.get("ActiveState") != "active":
        return "It is stopped."
    return "" if units.is_enabled(timer) else "It is not enabled, so it would not start at boot."


def _lingers(host: Host) -> bool:
    return survival.logout(host, ()).status == "ok"
