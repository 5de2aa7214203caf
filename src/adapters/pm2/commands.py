"""Tells what a call of `pm2` does to the apps of a daemon."""

import posixpath
from collections.abc import Callable, Sequence

from ...domain.repair.calls import Call, values_of
from ...domain.repair.values import Order
from ...domain.services.observation import Action
from ...domain.services.service import Service
from .table import Handle

CLIENTS = r"pm2(?:\.js)?"
_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("kill", "stop", "delete", "del", "sendSignal", "scale", "uninstall"), "stop"),
    # Starting an app that runs restarts it.
    **dict.fromkeys(("start", "restart", "reload", "gracefulReload", "update", "updatePM2", "deepUpdate"), "restart"),
    **dict.fromkeys(("startOrRestart", "startOrReload", "startOrGracefulReload", "pull", "deploy"), "restart"),
}
_OF_THE_DAEMON = ("kill", "update", "updatePM2", "deepUpdate")
_VALUED = (
    *(
        "-n",
        "--name",
        "--namespace",
        "-i",
        "--instances",
        "--env",
        "--only",
        "--cwd",
        "--interpreter",
        "-o",
        "--output",
    ),
    *("-e", "--error", "--kill-timeout", "--listen-timeout", "--restart-delay", "--max-restarts", "--parallel"),
    "--max-memory-restart",
)
_LISTS_OF_APPS = (".json", ".yml", ".yaml", ".config.js", ".config.cjs", ".config.mjs")


def orders_of(call: Call, apps: Callable[[], Sequence[Service]]) -> list[Order] | None:
    """None if they cannot be resolved."""
    verb, _, call = call.verb(_ACTIONS, _VALUED)
    if not verb or call.is_running:
        return None if verb is None else []
    if verb in _OF_THE_DAEMON:
        return [Order(app, _ACTIONS[verb]) for app in apps()] if call.is_exact else None
    options, names = call.before("--").parts(_VALUED)
    only = [name for value in values_of(options, "--only") for name in value.split(",")]
    names = only or names
    # A file of apps may be a program, and /api/ is a pattern.
    if not names or not call.spells_out(names) or any(one.endswith((*_LISTS_OF_APPS, "/")) for one in names):
        return None
    return [Order(app, _ACTIONS[verb]) for app in apps() if _is_named(app, names, by_script=verb != "start")]


def _is_named(app: Service, names: Sequence[str], *, by_script: bool) -> bool:
    """Its quotes are gone, so a name with spaces is several words."""
    processes = [one.handle.process for one in app.instances or (app,) if isinstance(one.handle, Handle)]
    own = {"all", *(word for one in processes for word in (one.name, one.namespace, str(one.id)))}
    scripts = {posixpath.basename(one.script or "") for one in processes if by_script}
    return any(f" {word} " in f" {' '.join(names)} " for word in own if word) or any(
        posixpath.basename(name) in scripts for name in names
    )
