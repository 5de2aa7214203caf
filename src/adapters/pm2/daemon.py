"""One pm2 daemon, known by its home: its socket and its log."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...domain.errors import AbsentError, NurseError
from ...domain.redaction import one_line
from ...domain.services.restarts import HOUR
from ...domain.services.service import Service
from ...ports import Clock, Host, HostError, Listing
from ...ports.host import reading
from ..logfiles.rotation import Piece, read_back
from ..machine.pm2_home import daemon_pid
from . import events, processes, rpc
from .processes import Process
from .table import build_services

READ_TIMEOUT = 5.0
_REPLY_LIMIT = 32 << 20
# About 10,000 of pm2's lines. The second is read only when apps' own output has crowded those out.
_LOG_BYTES = 1 << 20
_CROWDED_LOG_BYTES = 12 << 20


class Daemon:
    def __init__(self, host: Host, clock: Clock, home: str, socket: str | None = None) -> None:
        self._host = host
        self._clock = clock
        self.home = home
        self._socket = socket or posixpath.join(home, "rpc.sock")

    def call(self, method: str, *arguments: object, timeout: float) -> str:
        """The daemon's reply. Raises HostError if there is none."""
        return reading(self._host, "pm2", self._socket, method).exchange(
            self._socket,
            rpc.request(method, *arguments),
            timeout=timeout,
            limit=_REPLY_LIMIT,
            complete=rpc.is_complete,
            scrub=processes.scrub,
        )

    def pid(self) -> int | None:
        return daemon_pid(self._host, self.home)

    def may_be_running(self) -> bool:
        """False only if it is certain that nothing listens on its socket."""
        try:
            self.call("ping", {}, timeout=READ_TIMEOUT)
        except HostError as error:
            return error.kind not in ("missing", "refused")
        return True

    def processes(self) -> list[Process]:
        """Raises NurseError if the daemon does not list them."""
        try:
            return processes.parse_processes(self.call("getMonitorData", {}, timeout=READ_TIMEOUT))
        except HostError as error:
            raise self._unreadable(error) from error
        except ValueError as error:
            raise NurseError(
                "pm2's answer could not be understood.", "Run `pm2 update`; if it persists, report your pm2 version."
            ) from error

    def services(self, found: Sequence[Process]) -> Listing:
        """The services that these processes of the daemon make up."""
        warnings: list[str] = []
        services = self._with_log(found, warnings) if found else []
        return Listing(tuple(services), tuple(warnings))

    def log_path(self, found: Sequence[Process]) -> str:
        moved = next((process.daemon_log for process in found if process.daemon_log), None)
        return moved or posixpath.join(self.home, "pm2.log")

    def log_pieces(self, found: Sequence[Process], warnings: list[str]) -> Iterator[Piece]:
        """The end of pm2.log, and then of the files rotated out of it."""
        return read_back(self._host, self.log_path(found), limit=_LOG_BYTES, scrub=events.scrub, warnings=warnings)

    def _with_log(self, found: Sequence[Process], warnings: list[str]) -> list[Service]:
        now, offset = self._clock.now(), self._clock.utc_offset()
        path = self.log_path(found)
        live: list[str] = []
        rotated: list[str] = []
        cut = False
        for piece in self.log_pieces(found, warnings):
            if (live or rotated) and piece.modified < now - HOUR:
                break
            (rotated if piece.rotated else live)[:0] = piece.lines
            cut = not (piece.rotated or piece.complete)
        services = build_services(found, live, now=now, utc_offset=offset, rotated=rotated)
        instances = [one for service in services for one in service.instances or (service,)]
        if cut and any(one.rate is None or one.exit_lost for one in instances):
            with suppress(HostError):
                host = reading(self._host, "pm2", path, "further back")
                tail = host.tail(path, limit=_CROWDED_LOG_BYTES, scrub=events.scrub)
                return build_services(found, events.marked_lines(tail.text), now=now, utc_offset=offset)
        return services

    def _unreadable(self, error: HostError) -> NurseError:
        home = one_line(self.home)
        if error.kind == "timeout":
            return NurseError(
                f"The pm2 daemon in {home} did not answer within {READ_TIMEOUT:.0f} s.",
                "Its apps may still be running: look at the process in its pm2.pid, and at its pm2.log.",
            )
        if error.kind not in ("missing", "refused"):
            return NurseError(
                one_line(f"pm2 could not be read: {error}."), "Run as the user who owns the daemon, or set PM2_HOME."
            )
        return AbsentError(f"No pm2 daemon is running in {home}.", "If yours is elsewhere, set PM2_HOME.")
