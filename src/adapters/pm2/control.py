"""Changes an app with the calls that pm2's own command makes, each addressed to one process id."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import cast

from ...background import Background
from ...domain.errors import NurseError
from ...domain.redaction import one_line
from ...domain.repair.values import Effects, Footprint, Refusal, pids_of
from ...domain.services.observation import Action
from ...domain.services.service import Service
from ...ports import Host, HostError
from . import rpc
from .daemon import READ_TIMEOUT, Daemon
from .processes import Process
from .table import Handle

# On top of the time that the app's own settings allow it for stopping and for starting.
_ACT_TIMEOUT = 20.0
_LONGEST_WAIT = 300.0
_RELOAD_LOCK_SECONDS = 30
_EVENTS: dict[Action, str] = {"stop": "stop", "start": "restart", "restart": "restart", "reload": "reload"}


def act(daemon: Daemon, service: Service, action: Action) -> bool:
    """Act on every instance, however slow or unwilling an earlier one is. Returns whether all have finished."""
    instances = service.instances or (service,)
    if action == "stop":
        # Any instance's watcher would start them all again at the next change to a file.
        for instance in instances:
            with suppress(HostError):
                daemon.call("stopWatch", "stopProcessId", _process(instance).id, timeout=READ_TIMEOUT)
        stops = [Background(partial(_act_on_one, daemon, instance, action)) for instance in instances]
        outcomes = [stop.result() for stop in stops]
    else:  # One after another, so that the others go on serving.
        outcomes = [_act_on_one(daemon, instance, action) for instance in instances]
    if rejections := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        problem = one_line(f"pm2 did not {action} {'; '.join(rejections)}")
        raise NurseError(problem, "Look at pm2.log, and triage the service.")
    return all(outcomes)


def _act_on_one(daemon: Daemon, instance: Service, action: Action) -> bool | str:
    """Whether it finished in time, or else pm2's reason for rejecting it."""
    process = _process(instance)
    timeout = min(_ACT_TIMEOUT + process.patience, _LONGEST_WAIT)
    calls = _calls(process.id, action, up=instance.state in ("running", "starting"))
    for method, argument in calls:
        try:
            reply = rpc.decode(daemon.call(method, argument, timeout=timeout))
        except (HostError, ValueError) as error:
            if isinstance(error, HostError) and error.kind == "timeout":
                return False
            reply = {"error": error}
        if "error" in reply:
            return f"{instance.name}: {reply['error']}"
    if calls and action in _EVENTS:
        with suppress(HostError):  # Monitors that listen to pm2 learn from this that a person asked for it.
            event = {"id": process.id, "action_name": _EVENTS[action], "manually": True}
            daemon.call("notifyByProcessId", event, timeout=READ_TIMEOUT)
    return True


def _calls(number: int, action: Action, *, up: bool) -> list[tuple[str, object]]:
    """The empty `env` leaves the app's environment as it is."""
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


def check_no_reload_is_under_way(host: Host, daemon: Daemon, now: float) -> None:
    """`pm2 reload` leaves the time in a lock file, since two reloads at once can orphan a worker."""
    with suppress(HostError, ValueError):
        began = int(host.tail(posixpath.join(daemon.home, "reload.lock"), limit=32).text) / 1000
        if 0 <= now - began < _RELOAD_LOCK_SECONDS:
            raise NurseError("A `pm2 reload` is under way.", f"Ask again in {_RELOAD_LOCK_SECONDS} s.")


def effects_of(service: Service, action: Action) -> Effects:
    """A reload replaces the processes too."""
    if action == "reset-failed":
        return Effects()
    process = _process(service)
    if action != "stop" and not process.autostart:
        problem = f"{service.key} has `autostart: false`, and pm2 never launches such an app, even when it is told to."
        return Effects(refusal=Refusal(problem, "Take that setting out, `pm2 delete` the app, and start it anew."))
    footprint = Footprint(
        key=service.key,
        ends_processes=action != "start",
        pids=pids_of(service),
        commands=() if action == "stop" else (" ".join(process.command),),
        variables=process.environment,
        directory=process.directory,
    )
    return Effects(footprints=(footprint,), notes=tuple(_notes_on_stopping(service)) if action == "stop" else ())


def _notes_on_stopping(service: Service) -> Sequence[str]:
    """What a person should know about whether the stop will hold."""
    processes = [_process(instance) for instance in service.instances or (service,)]
    notes = []
    if cron := next((process.cron for process in processes if process.cron), None):
        notes.append(
            f"pm2 will start it again at its cron_restart time ({one_line(cron, 60)}). Only `pm2 delete` prevents that."
        )
    if any(process.watches_files for process in processes):
        notes.append(
            "Its file watcher is switched off too, as by `pm2 stop`, and a later start does not switch it on: "
            "`pm2 restart` with --watch does."
        )
    return notes


def _process(instance: Service) -> Process:
    return cast(Handle, instance.handle).process
