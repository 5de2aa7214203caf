"""Talks to a pm2 daemon over its socket, and reads its process list and its saved list into values.

The `pm2` command is not used. It starts a daemon when none answers, is often off the PATH of a gateway or cron job,
and reads `all`, a namespace or a number into a name. The socket has none of these faults.

Its messages are the same from pm2 5 to 7: one byte (version 1 in the high half, the number of parts in the low) and
then each part as a 32-bit length and that many bytes. The parts are `j:` plus JSON, and `s:` plus a request id.
"""

import json
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from attrs import field, frozen

from ...domain.errors import AbsentError, NurseError
from ...domain.redaction import one_line, redact, shown_name, with_stand_ins
from ...domain.services.observation import Program
from ...ports import Clock, Host, HostError
from ...ports.host import NOT_RECORDED, reading
from ..logfiles.rotation import is_discarded

T = TypeVar("T")

READ_TIMEOUT = 5.0
_LIST_BYTES = 32 << 20
"""Of either list. An app takes 3 to 20 kB, most of it its environment twice over."""
_KEPT_OF_BOTH = ("status", "pm_uptime", "cron_restart", "pm_exec_path", "exec_interpreter", "pm_cwd")
_KEPT_OF_SAVED = ("name", *_KEPT_OF_BOTH, "pm_pid_path")
_KEPT = (
    *_KEPT_OF_BOTH,
    *("namespace", "restart_time", "created_at", "exit_code", "autorestart", "stop_exit_codes", "exec_mode"),
    *("pm_log_path", "pm_out_log_path", "pm_err_log_path", "disable_logs", "PM2_LOG_FILE_PATH", "username"),
    *("max_memory_restart", "max_restarts", "unstable_restarts", "instances", "pmx_module", "autostart"),
)
"""The fields that a recording keeps."""
_OPTIONS = frozenset({*_KEPT, "script", "cwd", "interpreter", "version", "node_version", "unique_id"})
"""pm2 copies an app's options into its environment. They are not secrets, and they occur in stack traces."""


@frozen(kw_only=True)
class Pm2Process:
    """pm2's record of one process of an app. Times are epoch seconds."""

    id: int
    name: str
    namespace: str | None
    status: str
    pid: int | None
    pid_file: str | None
    memory: int | None
    restarts: int | None
    created: float | None
    """Its last deliberate start or reset. None once pm2 gives up."""
    started: float | None
    exit_code: int | None
    autostart: bool
    autorestart: bool
    quick_deaths: int
    """How many runs of its lifetime's first seconds ended within `min_uptime`."""
    max_restarts: int | None
    memory_limit: int | None
    patience: float
    """The seconds that its settings let pm2 wait for it to stop and to start."""
    watches_files: bool
    cron: str | None
    daemon_log: str | None
    """Where its daemon logs, if the shell that started it moved pm2.log."""
    clustered: bool
    resurrected: bool
    """Whether it was loaded from dump.pm2. Any other way of starting an app gives it a number of `instances`."""
    module: bool
    """Whether it is a pm2 module, such as pm2-logrotate. Those are never saved."""
    expected_codes: tuple[str, ...]
    program: Program
    logs: Mapping[str, str]
    """The file of each stream that pm2 keeps."""
    log_targets: tuple[str, ...]
    """Every path that pm2 opens for its output."""
    environment: Mapping[str, str] = field(repr=False)
    command: tuple[str, ...] = field(repr=False)

    @property
    def finishes(self) -> bool:
        return bool(self.expected_codes) or (not self.autorestart and bool(self.cron))

    @property
    def meant_to_run(self) -> bool:
        """An app with a schedule is stopped between its runs, and pm2 starts it at the next even after `pm2 stop`."""
        return self.status != "stopped" or bool(self.cron)


class SavedList(NamedTuple):
    """The apps in dump.pm2 that are meant to run, each as its processes under its shown name, and when it was `saved`.

    `pm2 save` writes that file, and `pm2 resurrect` loads it.
    """

    apps: Mapping[str, Sequence[Pm2Process]]
    saved: float


class Pm2Daemon:
    """The daemon of one pm2 home, whether or not it is running."""

    def __init__(self, host: Host, clock: Clock, home: str, socket: str | None = None) -> None:
        self.host, self.clock, self.home = host, clock, home
        self._socket = socket or self.path("rpc.sock")

    def path(self, name: str) -> str:
        """That of a file in its home."""
        return posixpath.join(self.home, name)

    def log_path(self, processes: Iterable[Pm2Process]) -> str:
        return next((one.daemon_log for one in processes if one.daemon_log), None) or self.path("pm2.log")

    def call(self, method: str, *arguments: object, timeout: float = READ_TIMEOUT) -> str:
        """The daemon's reply. Raises HostError if there is none."""
        request = encode({"type": "call", "method": method, "args": arguments})
        return reading(self.host, "pm2", self._socket, method).exchange(
            self._socket, request, timeout=timeout, limit=_LIST_BYTES, complete=_is_complete, scrub=_scrub_reply
        )

    def may_be_running(self) -> bool:
        """False only if it is certain that nothing listens on its socket."""
        try:
            self.call("ping", {})
        except HostError as error:
            return error.kind not in ("missing", "refused")
        return True

    def processes(self) -> list[Pm2Process]:
        """Raises NurseError if the daemon does not list them, and AbsentError if it is not running."""
        try:
            return parse_processes(self.call("getMonitorData", {}))
        except HostError as error:
            raise self._unreadable(error) from error
        except ValueError as error:
            raise NurseError(
                "pm2's answer could not be understood.", "Run `pm2 update`; if it persists, report your pm2 version."
            ) from error

    def saved_list(self) -> SavedList | None:
        """None if nothing was ever saved. Raises NurseError if the file cannot be used."""
        path = self.path("dump.pm2")
        try:
            tail = self.host.tail(path, limit=_LIST_BYTES, scrub=scrub_saved)
        except HostError as error:
            if error.kind == "missing" or NOT_RECORDED in str(error):
                return None
            raise NurseError(
                one_line(f"pm2's saved list could not be read: {error}."), "Run as the user who owns the daemon."
            ) from error
        if not tail.complete:
            problem = one_line(f"pm2's saved list, {path}, is over {_LIST_BYTES >> 20} MB and was not read.")
            raise NurseError(problem, "Check with `pm2 list` that no app is missing.")
        try:
            return SavedList(parse_saved(tail.text), tail.modified)
        except ValueError as error:
            raise NurseError(
                one_line(f"pm2's saved list, {path}, is damaged."),
                "If apps are missing, `pm2 resurrect` falls back on the list saved before it. Then run `pm2 save`.",
            ) from error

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


# Messages


def encode(body: object) -> str:
    parts = (b"j:" + json.dumps(body, separators=(",", ":")).encode(), b"s:nurse:0")
    return (b"\x12" + b"".join(len(part).to_bytes(4) + part for part in parts)).decode("latin-1")


def _is_complete(data: bytes) -> bool:
    """Whether a whole message has come, or something that will never be one."""
    if not data:
        return False
    end = 1
    for _ in range(data[0] & 0xF if data[0] >> 4 == 1 else 0):
        end += 4 + int.from_bytes(data[end : end + 4])
    return end <= len(data)


def decode(message: str) -> dict[str, Any]:
    """The reply's body: `args` with the results, or `error`. Raises ValueError for anything else."""
    data = message.encode("latin-1")
    part = data[5 : 5 + int.from_bytes(data[1:5])]
    body = None
    with suppress(RecursionError):
        body = json.loads(part[2:].decode("utf-8", "replace")) if part.startswith(b"j:") else None
    if not isinstance(body, dict):
        raise ValueError("not a pm2 reply")
    return body


# The two lists. Both hold whole environments, which no recording may.


def parse_processes(reply: str) -> list[Pm2Process]:
    """Raises ValueError if `reply` is no process list."""
    # During a reload the outgoing worker is listed too, under an id such as "_old_1".
    return [_process(entry) for entry in _listed_entries(reply) if isinstance(entry.get("pm_id"), int)]


def parse_saved(text: str) -> dict[str, list[Pm2Process]]:
    """Raises ValueError if `text` is no saved list. A cluster is meant to run if any of its instances is."""
    apps: dict[str, list[Pm2Process]] = {}
    for number, entry in enumerate(_saved_entries(text)):
        process = _process({"pm_id": number, "name": entry["name"], "pm2_env": entry})
        apps.setdefault(shown_name(process.name), []).append(process)
    return {name: own for name, own in apps.items() if any(process.meant_to_run for process in own)}


def _scrub_reply(reply: str) -> str:
    try:
        entries = _listed_entries(reply)
    except ValueError:
        return ""
    slim = [
        _kept(entry, ("pm_id", "name", "pid", "monit"))
        | {"pm2_env": _kept(entry["pm2_env"], _KEPT) | {"watch": _watches(entry["pm2_env"])}}
        for entry in entries
    ]
    return encode({"args": [slim]})


def scrub_saved(text: str) -> str:
    """The saved list as it is recorded. Nothing is kept of a damaged one."""
    try:
        entries = _saved_entries(text)
    except ValueError:
        return ""
    plain = ({key: value for key, value in one.items() if isinstance(value, str | int | float)} for one in entries)
    return json.dumps([_kept(entry, _KEPT_OF_SAVED) for entry in plain])


def _kept(source: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: _safe(key, v) if isinstance(v := source[key], str) else v for key in keys if key in source}


def _safe(key: str, value: str) -> str:
    """A field as it is recorded. Names, and the paths made from them, must still tell one app from another."""
    if key in ("name", "namespace"):
        return shown_name(value)
    return with_stand_ins(value) if key.endswith(("log_path", "pid_path")) else redact(value)


def _listed_entries(reply: str) -> list[dict[str, Any]]:
    results = decode(reply).get("args")
    if not (isinstance(results, list) and results and isinstance(results[0], list)):
        raise ValueError("no process list")
    return [entry for entry in results[0] if isinstance(entry, dict) and isinstance(entry.get("pm2_env"), dict)]


def _saved_entries(text: str) -> list[dict[str, Any]]:
    entries = None
    with suppress(RecursionError):
        entries = json.loads(text)
    if not (isinstance(entries, list) and all(isinstance(entry, dict) and "name" in entry for entry in entries)):
        raise ValueError("no saved list")
    return entries


def _process(entry: Mapping[str, Any]) -> Pm2Process:
    env = entry["pm2_env"]
    codes, interpreter = env.get("stop_exit_codes"), _get(env, "exec_interpreter", str)
    expected = () if codes is None else tuple(map(str, codes if isinstance(codes, list) else [codes]))
    out, err = _get(env, "pm_out_log_path", str), _get(env, "pm_err_log_path", str)
    paths = {"stdout": out if out != err else None, "stderr": err}
    if (combined := _get(env, "pm_log_path", str)) and _keeps(combined) and not (_keeps(out) and _keeps(err)):
        paths = {"stderr": combined}
    if env.get("disable_logs") is True:
        paths = {}
    return Pm2Process(
        id=entry["pm_id"],
        name=str(entry.get("name")),
        namespace=_get(env, "namespace", str),
        status=str(env.get("status")),
        pid=_get(entry, "pid", int) or None,
        pid_file=_get(env, "pm_pid_path", str),
        memory=_get(_get(entry, "monit", dict) or {}, "memory", int) or None,
        restarts=_get(env, "restart_time", int),
        created=_seconds(env.get("created_at")),
        started=_seconds(env.get("pm_uptime")),
        exit_code=_get(env, "exit_code", int),
        autostart=env.get("autostart") is not False,
        autorestart=env.get("autorestart") not in (False, "false"),
        quick_deaths=_get(env, "unstable_restarts", int) or 0,
        max_restarts=_get(env, "max_restarts", int),
        memory_limit=_get(env, "max_memory_restart", int) or None,
        patience=sum(_seconds(env.get(key)) or 0 for key in ("kill_timeout", "listen_timeout")),
        watches_files=_watches(env),
        cron=_get(env, "cron_restart", str) if env.get("cron_restart") != "0" else None,
        daemon_log=_get(env, "PM2_LOG_FILE_PATH", str),
        clustered=env.get("exec_mode") == "cluster_mode",
        resurrected="instances" not in env,
        module=bool(env.get("pmx_module")),
        expected_codes=expected,
        program=Program(
            path=_get(env, "pm_exec_path", str),
            interpreter=None if interpreter == "none" else interpreter,
            directory=_get(env, "pm_cwd", str),
            user=_get(env, "username", str),
        ),
        logs={stream: path for stream, path in paths.items() if path and _keeps(path)},
        log_targets=tuple(filter(None, (out, err, combined))),
        environment={
            name: str(value)
            for name, value in (_get(env, "env", dict) or {}).items()
            if name not in _OPTIONS and isinstance(value, str | int)
        },
        command=tuple(_command(env)),
    )


def _keeps(path: str | None) -> bool:
    """pm2 opens no path that holds `NULL` or `/dev/null`, and a device cannot be read back."""
    return path is not None and not ("NULL" in path or "/dev/null" in path or is_discarded(path))


def _watches(env: Mapping[str, Any]) -> bool:
    return env.get("watch") not in (None, False, "false")


def _command(env: Mapping[str, Any]) -> list[str]:
    """The script and its arguments, then the interpreter's. pm2 keeps each set as a list or as one string."""
    words = [str(env.get("pm_exec_path"))]
    for key in ("args", "node_args"):
        given = env.get(key) or []
        words += map(str, given) if isinstance(given, list) else str(given).split()
    return words


def _get(source: Mapping[str, Any], key: str, kind: type[T]) -> T | None:
    value = source.get(key)
    return value if isinstance(value, kind) else None


def _seconds(milliseconds: object) -> float | None:
    return milliseconds / 1000 if isinstance(milliseconds, int | float) and 0 < milliseconds < 1e15 else None
