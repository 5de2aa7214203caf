"""Starts and stops one process. There is no call to restart one: the daemon's `restart` restarts the daemon."""

from typing import Literal
from xmlrpc.client import Fault

from ...domain.errors import NurseError
from ...domain.redaction import one_line
from ...domain.repair.values import Effects, Footprint, pids_of
from ...domain.services.observation import Action
from ...domain.services.service import Service
from ...ports import Clock, HostError
from ..machine.processes import environment_of
from .history import Sequel, sequels
from .main_log import read_record
from .rows import ACTIONS, Handle, handle_of

_ACT_TIMEOUT = 20.0
"""On top of the time that the program is given to stop."""
_LONGEST_WAIT = 300.0
_NOT_RUNNING = (70,)
_TRIED = (20, 21, 40, 50, 60)
"""No such file, not executable, died at once, could not be spawned, and already started. Its state then tells."""
_NEAR = 1.0
_CATCHING = 5.0
"""Seconds. Each request wakes the daemon, which then starts the next run at once."""


def effects_of(service: Service, action: Action) -> Effects:
    handle = handle_of(service)
    notes = []
    if action == "stop" and handle.section.starts_at_boot:
        notes.append("It has `autostart`, so it will start again when supervisord next does.")
    if action != "stop":
        notes.append(
            f"It keeps the settings that supervisord has loaded. Only `{handle.around.daemon.control} update` applies "
            "new ones."
        )
    return Effects(notes=tuple(notes), footprints=(_footprint(service, action),))


def _footprint(service: Service, action: Action) -> Footprint:
    """A program inherits the daemon's variables, and its folder unless it names one."""
    section, pid = (handle := handle_of(service)).section, handle.around.daemon_pid
    inherited = environment_of(handle.around.daemon.host, pid) if pid else None
    return Footprint(
        key=service.key,
        ends_processes=action != "start",
        pids=pids_of(service),
        commands=(" ".join(section.command),) if action != "stop" and section.file else (),
        variables={**(inherited or {}), **dict(section.variables)},
        directory=section.directory or (f"/proc/{pid}/cwd" if pid else None),
    )


def act(service: Service, action: Action, clock: Clock) -> bool:
    handle = handle_of(service)
    if action not in service.actions:
        raise NurseError(f"supervisord cannot {action} {service.name} alone.", f"It has only {', '.join(ACTIONS)}.")
    try:
        # A program that is waiting for its next try counts as started.
        if (action != "start" or handle.is_between_runs) and not _stop(handle, clock, is_active=service.active):
            if action == "stop":
                return False
            raise NurseError(
                f"{service.key} was still stopping when the wait ran out, and has not been started again.",
                "Once it has stopped, repair it with start.",
            )
        return action == "stop" or _start(handle, clock)
    except (Fault, HostError) as error:
        why = error.faultString if isinstance(error, Fault) else error
        step = f"See `{handle.around.daemon.control} status`, and triage the service."
        raise NurseError(one_line(f"supervisord did not {action} {service.name}: {why}"), step) from error


def _stop(handle: Handle, clock: Clock, *, is_active: bool) -> bool:
    """Whether it stopped in time. Between two runs it cannot be stopped, so the request is repeated until it can."""
    patience = min(_ACT_TIMEOUT + handle.section.stop_seconds, _LONGEST_WAIT)
    deadline = clock.monotonic() + _CATCHING
    while (outcome := _call(handle, "stopProcess", True, timeout=patience, harmless=_NOT_RUNNING)) == "harmless":
        if not is_active or clock.monotonic() > deadline or _state(handle) in ("STOPPED", "FATAL"):
            break
    return outcome != "late"


def _start(handle: Handle, clock: Clock) -> bool:
    """A start just when a retry was due would be logged as that retry, so that time is let pass."""
    runs = read_record(handle.around.daemon, [], handle.around.record.utc_offset).runs.get(handle.process.name, ())
    *_, sequel = Sequel(), *sequels(runs, handle.section)
    for start, end in sequel.windows:
        if start - _NEAR < clock.now() < end < clock.now() + _ACT_TIMEOUT:
            clock.sleep(end - clock.now() + 0.05)
    return _call(handle, "startProcess", False, timeout=_ACT_TIMEOUT, harmless=_TRIED) != "late"


def _call(
    handle: Handle, method: str, wait: bool, *, timeout: float, harmless: tuple[int, ...]
) -> Literal["done", "harmless", "late"]:
    """Raises Fault or HostError if the daemon rejects it."""
    try:
        handle.around.daemon.call(method, _address(handle), wait, timeout=timeout)
    except Fault as fault:
        if fault.faultCode not in harmless:
            raise
        return "harmless"
    except HostError as error:
        if error.kind != "timeout":
            raise
        return "late"
    return "done"


def _state(handle: Handle) -> str:
    return str(handle.around.daemon.call("getProcessInfo", _address(handle))["statename"])


def _address(handle: Handle) -> str:
    """Always with its group, without which a grouped program is unknown."""
    return f"{handle.process.group}:{handle.process.name}"
