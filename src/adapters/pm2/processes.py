"""pm2's own record of each process, which also holds the process's whole environment."""

from collections.abc import Mapping
from typing import Any, TypeVar

from attrs import field, frozen

from ...domain.redaction import redact, secret_arguments, shown_name, with_stand_ins
from ..logfiles.rotation import is_discarded
from . import rpc

T = TypeVar("T")

_KEPT = (
    *("namespace", "status", "restart_time", "created_at", "pm_uptime", "exit_code", "autorestart", "cron_restart"),
    *(
        "stop_exit_codes",
        "pm_log_path",
        "exec_mode",
        "exec_interpreter",
        "pm_exec_path",
        "pm_cwd",
        "pm_out_log_path",
        "pm_err_log_path",
        "username",
    ),
    *("max_memory_restart", "max_restarts", "unstable_restarts", "PM2_LOG_FILE_PATH"),
    *("disable_logs", "instances", "pmx_module", "autostart"),
)
# pm2 copies an app's options into its environment. They are not secrets, and they occur in stack traces.
_OPTIONS = frozenset({*_KEPT, "script", "cwd", "interpreter", "version", "node_version", "unique_id"})


@frozen(kw_only=True)
class Process:
    """Times are epoch seconds. `created` is the last deliberate start or reset, None once pm2 gives up."""

    id: int
    name: str
    namespace: str | None
    status: str
    pid: int | None
    memory: int | None
    restarts: int | None
    created: float | None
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
    finishes: bool
    clustered: bool
    resurrected: bool
    """Whether it was loaded from dump.pm2. Any other way of starting an app gives it a number of `instances`."""
    module: bool
    """Whether it is a pm2 module, such as pm2-logrotate. Those are never saved."""
    expected_codes: tuple[str, ...]
    script: str | None
    interpreter: str | None
    directory: str | None
    user: str | None
    logs: Mapping[str, str]
    """The file of each stream that pm2 keeps."""
    log_targets: tuple[str, ...]
    """Every path that pm2 opens for its output."""
    environment: Mapping[str, str] = field(repr=False)
    command: tuple[str, ...] = field(default=(), repr=False)
    secret_arguments: tuple[str, ...] = field(default=(), repr=False)


def parse_processes(reply: str) -> list[Process]:
    """Raises ValueError if `reply` is no process list."""
    # During a reload the outgoing worker is listed too, under an id such as "_old_1".
    return [_process(entry) for entry in _entries(reply) if isinstance(entry.get("pm_id"), int)]


def scrub(reply: str) -> str:
    """The reply with only the fields that are read, and so with no environment."""
    try:
        entries = _entries(reply)
    except ValueError:
        return ""
    slim = [
        kept(entry, ("pm_id", "name", "pid", "monit"))
        | {"pm2_env": kept(entry["pm2_env"], _KEPT) | {"watch": _watches(entry["pm2_env"])}}
        for entry in entries
    ]
    return rpc.encode({"args": [slim]})


def kept(source: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    """These fields of one of pm2's records, as they are recorded."""
    return {key: _safe(key, v) if isinstance(v := source[key], str) else v for key in keys if key in source}


def _safe(key: str, value: str) -> str:
    """A field as it is recorded. Names, and the paths made from them, must still tell one app from another."""
    if key in ("name", "namespace"):
        return shown_name(value)
    return with_stand_ins(value) if key.endswith(("log_path", "pid_path")) else redact(value)


def _entries(reply: str) -> list[dict[str, Any]]:
    results = rpc.decode(reply).get("args")
    if not (isinstance(results, list) and results and isinstance(results[0], list)):
        raise ValueError("no process list")
    return [entry for entry in results[0] if isinstance(entry, dict) and isinstance(entry.get("pm2_env"), dict)]


def _process(entry: Mapping[str, Any]) -> Process:
    env = entry["pm2_env"]
    autorestart = env.get("autorestart") not in (False, "false")
    codes = env.get("stop_exit_codes")
    expected = () if codes is None else tuple(map(str, codes if isinstance(codes, list) else [codes]))
    out, err = _get(env, "pm_out_log_path", str), _get(env, "pm_err_log_path", str)
    paths = {"stdout": out if out != err else None, "stderr": err}
    if (combined := _get(env, "pm_log_path", str)) and _keeps(combined) and not (_keeps(out) and _keeps(err)):
        paths = {"stderr": combined}
    if env.get("disable_logs") is True:
        paths = {}
    return Process(
        id=entry["pm_id"],
        name=str(entry.get("name")),
        namespace=_get(env, "namespace", str),
        status=str(env.get("status")),
        pid=_get(entry, "pid", int) or None,
        memory=_get(_get(entry, "monit", dict) or {}, "memory", int) or None,
        restarts=_get(env, "restart_time", int),
        created=_seconds(env.get("created_at")),
        started=_seconds(env.get("pm_uptime")),
        exit_code=_get(env, "exit_code", int),
        autostart=env.get("autostart") is not False,
        autorestart=autorestart,
        quick_deaths=_get(env, "unstable_restarts", int) or 0,
        max_restarts=_get(env, "max_restarts", int),
        memory_limit=_get(env, "max_memory_restart", int) or None,
        patience=sum(_seconds(env.get(key)) or 0 for key in ("kill_timeout", "listen_timeout")),
        watches_files=_watches(env),
        cron=_get(env, "cron_restart", str) if env.get("cron_restart") != "0" else None,
        daemon_log=_get(env, "PM2_LOG_FILE_PATH", str),
        finishes=bool(expected) or (not autorestart and bool(env.get("cron_restart"))),
        clustered=env.get("exec_mode") == "cluster_mode",
        resurrected="instances" not in env,
        module=bool(env.get("pmx_module")),
        expected_codes=expected,
        script=_get(env, "pm_exec_path", str),
        interpreter=_get(env, "exec_interpreter", str),
        directory=_get(env, "pm_cwd", str),
        user=_get(env, "username", str),
        logs={stream: path for stream, path in paths.items() if path and _keeps(path)},
        log_targets=tuple(filter(None, (out, err, combined))),
        environment={
            name: str(value)
            for name, value in (_get(env, "env", dict) or {}).items()
            if name not in _OPTIONS and isinstance(value, str | int)
        },
        command=tuple(_command(env)),
        secret_arguments=tuple(secret_arguments(_command(env))),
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
    return milliseconds / 1000 if isinstance(milliseconds, int | float) and milliseconds > 0 else None
