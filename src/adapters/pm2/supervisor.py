"""Talks to the pm2 daemon."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from ...domain.errors import AbsentError, NurseError
from ...domain.logs.lines import Log
from ...domain.redaction import environment_mask, one_line
from ...domain.restarts import HOUR
from ...domain.service import Action, Service
from ...ports import Clock, Host, HostError, Listing
from ...ports.host import Scrub
from ..logfiles.reading import read_back
from ..logfiles.runs import read_files
from . import events, processes, rpc
from .table import Handle, build_services

_READ_TIMEOUT = 5.0
_ACT_TIMEOUT = 20.0
_REPLY_LIMIT = 32 << 20
_EVENT_BYTES = 1 << 20


class Pm2:
    name = "pm2"
    scope = None

    def __init__(self, host: Host, clock: Clock) -> None:
        self._host = host
        self._clock = clock
        caller = host.caller()
        self._home = caller.variables.get("PM2_HOME") or posixpath.join(caller.home, ".pm2")
        self._socket = caller.variables.get("PM2_DAEMON_RPC_PORT") or posixpath.join(self._home, "rpc.sock")

    def services(self, named: str | None = None) -> Listing:
        try:
            found = processes.parse_processes(self._call("getMonitorData", {}, _READ_TIMEOUT, processes.scrub))
        except HostError as error:
            raise self._unreadable(error) from error
        except ValueError as error:
            raise NurseError(
                "pm2's answer could not be understood.", "Run `pm2 update`; if it persists, report your pm2 version."
            ) from error
        warnings: list[str] = []
        log = self._events(warnings) if found else []
        services = build_services(found, log, now=self._clock.now(), utc_offset=self._clock.utc_offset())
        return Listing(tuple(services), tuple(warnings))

    def log(self, service: Service, lines: int) -> Log:
        handle = cast(Handle, service.handle)
        warnings: list[str] = []
        mask = environment_mask(handle.process.environment)
        found = read_files(self._host, handle.process.logs, lines, handle.runs, mask, warnings)
        if not found and service.problem and handle.process.clustered:
            warnings.append(
                "Its logs are empty. In cluster mode pm2 loses an error that is thrown while the app loads, and "
                "reports exit code 0: run the script by hand, or in fork mode, to see it."
            )
        return Log(
            lines=tuple(found),
            died_before_stop=handle.died_before_stop,
            unmarked_crashes=handle.crashes,
            warnings=tuple(warnings),
        )

    def dependents(self, service: Service) -> Sequence[Service]:
        return ()

    def act(self, service: Service, action: Action) -> bool:
        for instance in service.instances or (service,):
            process = cast(Handle, instance.handle).process
            for method, argument in _calls(process.id, action, up=instance.state in ("running", "starting")):
                try:
                    reply = rpc.decode(self._call(method, argument, _ACT_TIMEOUT, processes.scrub))
                except (HostError, ValueError) as error:
                    if isinstance(error, HostError) and error.kind == "timeout":
                        return False
                    reply = {"error": error}
                if "error" in reply:
                    problem = one_line(f"pm2 did not {action} {instance.name}: {reply['error']}")
                    raise NurseError(problem, "Look at pm2.log, and triage the service.")
        return True

    def _call(self, method: str, argument: object, timeout: float, scrub: Scrub) -> str:
        request = rpc.request(method, argument)
        return self._host.exchange(
            self._socket, request, timeout=timeout, limit=_REPLY_LIMIT, complete=rpc.is_complete, scrub=scrub
        )

    def _events(self, warnings: list[str]) -> list[str]:
        path = posixpath.join(self._home, "pm2.log")
        lines: list[str] = []
        for piece in read_back(self._host, path, limit=_EVENT_BYTES, scrub=events.scrub, warnings=warnings):
            if lines and piece.modified < self._clock.now() - HOUR:
                break
            lines[:0] = piece.lines
        return lines

    def _unreadable(self, error: HostError) -> NurseError:
        home = one_line(self._home)
        if error.kind == "timeout":
            return NurseError(
                f"The pm2 daemon in {home} did not answer within {_READ_TIMEOUT:.0f} s.",
                "Its apps may still be running: look at the process in its pm2.pid, and at its pm2.log.",
            )
        if error.kind not in ("missing", "refused"):
            return NurseError(
                one_line(f"pm2 could not be read: {error}."), "Run as the user who owns the daemon, or set PM2_HOME."
            )
        with suppress(HostError):
            self._host.stat(posixpath.join(self._home, "dump.pm2"))
            return NurseError(
                f"The pm2 daemon in {home} is not running, so neither are its saved apps.",
                "Bring them back with `pm2 resurrect`.",
            )
        return AbsentError(f"No pm2 daemon is running in {home}.", "If yours is elsewhere, set PM2_HOME.")


def _calls(number: int, action: Action, *, up: bool) -> list[tuple[str, object]]:
    """Each names one process id. The empty `env` leaves the app's environment as it is."""
    stop, restart = ("stopProcessId", number), ("restartProcessId", {"id": number, "env": {}})
    if action == "stop":
        return [stop]
    if action == "reset-failed":
        return [("resetMetaProcessId", number)]
    if action == "reload":
        return [("reloadProcessId", {"id": number, "env": {}})]
    if up:
        return [] if action == "start" else [restart]
    return [stop, restart]  # Stopping first cancels a delayed restart, which would start a second copy.
