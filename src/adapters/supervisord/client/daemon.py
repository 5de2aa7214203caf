"""One supervisord, known by its configuration: its socket and its calls."""

import base64
import xmlrpc.client
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from xml.parsers.expat import ExpatError

from ....domain.advice import argument
from ....domain.errors import NoTraceError, NurseError
from ....domain.gaps import Gap
from ....domain.redaction import one_line, redact, shown_name
from ....ports import Host, HostError
from ....ports.host import Request, Scrub, ask, reading, real_path
from ...machine.presence import is_missing
from ..presence import Places
from .config import SupervisordConfig, read_config
from .discovery import running_with
from .sockets import SET_IT

_READ_TIMEOUT = 5.0
_REPLY_LIMIT = 16 << 20
"""A process takes about 1.3 kB."""
_MALFORMED = (ExpatError, xmlrpc.client.ResponseError, ValueError, LookupError, TypeError, AttributeError)
_LOGIN_REFUSED = "it wants a username and password, and refused those of its configuration, if any"
_RAN = ("Exited too quickly", "Bad exit code")
"""How `spawnerr` begins for a program that was started after all."""
_RECORDED = ("statename", "pid", "start", "stop", "exitstatus", "stdout_logfile", "stderr_logfile")


class DaemonStoppedError(NurseError):
    """A daemon that is not running, although it has programs that should be."""


class ProcessInfo(NamedTuple):
    """What the daemon says of one process. Times are whole epoch seconds, and 0 for what has not happened."""

    group: str
    name: str
    state: str
    pid: int
    start: int
    stop: int
    code: int
    spawn_error: str
    stdout: str
    stderr: str

    @property
    def full_name(self) -> str:
        """As supervisorctl shows it."""
        return self.name if self.group == self.name else f"{self.group}:{self.name}"

    @property
    def not_spawned(self) -> str:
        """Why its program could not be started at all, if that is why it is down."""
        error, is_down = self.spawn_error, self.state in ("BACKOFF", "FATAL")
        return error if is_down and not error.startswith(_RAN) else ""


class SupervisordDaemon(NamedTuple):
    """The calls that nurse makes of the daemon that runs with `config`."""

    host: Host
    config: SupervisordConfig

    def call(self, method: str, *arguments: Any, timeout: float = _READ_TIMEOUT, scrub: Scrub = redact) -> Any:
        """What the method returns. Raises xmlrpc.client.Fault, or HostError if there is no such answer."""
        headers = [("Content-Type", "text/xml")]
        if login := self.config.login:
            headers.append(("Authorization", f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"))
        body = xmlrpc.client.dumps(arguments, f"supervisor.{method}").encode()
        host = reading(self.host, "supervisord", self.config.path, method)
        request = Request("POST", "/RPC2", tuple(headers), body)
        reply = ask(host, self.config.socket, request, timeout=timeout, limit=_REPLY_LIMIT, scrub=scrub)
        if reply.status != 200:
            raise HostError("failed", _LOGIN_REFUSED if reply.status == 401 else f"it answered {reply.status}")
        try:
            return _result_in(reply.body)
        except _MALFORMED as error:
            raise HostError("failed", "its answer could not be understood") from error

    def processes(self) -> list[ProcessInfo]:
        """Raises NurseError if the daemon does not list them."""
        if not self.config.socket:
            raise self._unreachable()
        try:
            return list(map(_process, self.call("getAllProcessInfo", scrub=_scrub_processes)))
        except HostError as error:
            raise self._unreadable(error) from error
        except xmlrpc.client.Fault as fault:
            raise self._unreadable(HostError("failed", f"it answered {fault.faultString}")) from fault
        except _MALFORMED as error:
            raise self._unreadable(HostError("failed", "its answer could not be understood")) from error

    def end_of_its_log(self, size: int, scrub: Scrub) -> str:
        """The last `size` bytes of its main log, or nothing if it does not give them."""

        def scrub_answer(body: str) -> str:
            with suppress(xmlrpc.client.Fault, *_MALFORMED):
                return _as_body(scrub(_result_in(body)))
            return ""

        with suppress(HostError, xmlrpc.client.Fault):
            return str(self.call("readLog", -size, 0, scrub=scrub_answer))
        return ""

    def pid(self) -> int | None:
        with suppress(HostError, xmlrpc.client.Fault, *_MALFORMED):
            return int(self.call("getPID"))
        return None

    @property
    def control(self) -> str:
        """The command that controls it."""
        return f"supervisorctl -c {argument(one_line(self.config.path))}"

    def _unreachable(self) -> NurseError:
        path = one_line(self.config.path)
        if not self.config.programs:
            return NoTraceError(
                f"supervisord has no socket and no programs in {path}.", f"If yours is elsewhere, {SET_IT}."
            )
        return NurseError(
            f"supervisord has no Unix socket in {path}, and nurse does not use its TCP port.",
            "Add a [unix_http_server] section with a `file`, and restart supervisord.",
        )

    def _unreadable(self, error: HostError) -> NurseError:
        path, socket = self.config.path, self.config.socket
        if error.kind == "missing":
            problem = one_line(f"supervisord is not running with {path}.")
            if self.config.expects_to_run:
                return DaemonStoppedError(
                    problem, f"Start it, or remove its programs. If yours is elsewhere, {SET_IT}."
                )
            return NoTraceError(problem, f"If yours is elsewhere, {SET_IT}.")
        why, step = {
            "timeout": (
                f"supervisord did not answer on {socket} within {_READ_TIMEOUT:.0f} s.",
                "Its programs may still be running: look at its process, and at its main log.",
            ),
            "denied": (
                f"This user may not use supervisord's socket, {socket}.",
                "Run nurse as root, or give the socket a group with `chown` and `chmod` under [unix_http_server].",
            ),
            "refused": (
                f"supervisord has died, and left its socket, {socket}.",
                "Its programs may run on with nothing to restart them. End those, then start it again.",
            ),
        }.get(error.kind, (f"supervisord could not be read: {error}.", f"Try `{self.control} status`."))
        return NurseError(one_line(why), step)


def find_daemon(host: Host, places: Places) -> tuple[SupervisordDaemon, Sequence[Gap]]:
    """The first of these whose socket is there, and what to say of the others. Raises NurseError."""
    configs, errors = [], []
    for path in places:
        try:
            configs.append(read_config(host, path))
        except NurseError as error:
            errors.append(error)
    sockets = defaultdict(list)
    for one in configs:
        if one.socket and not is_missing(host, one.socket):
            sockets[real_path(host, one.socket) if configs[1:] else one.socket].append(one)
    # Of several files that name one socket, the daemon behind it was started with one.
    present = [
        next((one for one in own if own[1:] and running_with(host, one.path)), own[0]) for own in sockets.values()
    ]
    if errors and not present:
        raise errors[0]
    others = [
        Gap(
            what=f"supervisord of {path}",
            why=f"Another supervisord runs with {path}, and its programs are not in this table.",
            next_step=f"Look with `env SUPERVISORD_CONFIG={argument(path)} nurse list --supervisor supervisord`.",
            fault=False,
        )
        for path in (one_line(one.path) for one in present[1:])
    ]
    return SupervisordDaemon(host, (present or configs)[0]), others


def _result_in(body: str) -> Any:
    return xmlrpc.client.loads(body.encode("latin-1", "replace"))[0][0]


def _as_body(result: Any) -> str:
    """An answer with this result, for a recording."""
    return xmlrpc.client.dumps((result,), methodresponse=True).encode().decode("latin-1")


def _process(info: Any) -> ProcessInfo:
    texts = (str(info[key]) for key in ("spawnerr", "stdout_logfile", "stderr_logfile"))
    numbers = (int(info[key]) for key in ("pid", "start", "stop", "exitstatus"))
    return ProcessInfo._make((str(info["group"]), str(info["name"]), str(info["statename"]), *numbers, *texts))


def _scrub_processes(body: str) -> str:
    with suppress(xmlrpc.client.Fault, *_MALFORMED):
        return _as_body(
            [
                {key: one[key] for key in _RECORDED}
                | {
                    "group": shown_name(one["group"]),
                    "name": shown_name(one["name"]),
                    "spawnerr": redact(one["spawnerr"]),
                }
                for one in _result_in(body)
            ]
        )
    return ""
