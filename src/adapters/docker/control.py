"""Starts, stops and restarts containers, each by its whole id."""

from contextlib import suppress
from functools import partial

from ...background import Background
from ...domain.errors import NurseError
from ...domain.redaction import one_line
from ...domain.services.observation import Action
from ...domain.services.service import Service
from ...ports import HostError
from .engine import message_in
from .rows import ACTIONS, Handle, handle_of

_ACT_TIMEOUT = 20.0
"""On top of the time that the container is given to stop."""
_LONGEST_WAIT = 300.0


def act(service: Service, action: Action) -> bool:
    """Act on every replica, however slow or unwilling an earlier one is. Returns whether all have finished."""
    if action not in ACTIONS:
        raise NurseError(f"Docker has no {action} for a container.", f"Use one of: {', '.join(ACTIONS)}.")
    handles = [handle_of(one) for one in service.instances or (service,)]
    if action == "stop":
        outcomes = [stop.result() for stop in [Background(partial(_act_on_one, one, action)) for one in handles]]
    else:  # One after another, so that the others go on serving.
        outcomes = [_act_on_one(one, action) for one in handles]
    if rejections := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        raise NurseError(one_line(f"Docker did not {action} {'; '.join(rejections)}"), "Triage the service.")
    return all(outcomes)


def _act_on_one(handle: Handle, action: Action) -> bool | str:
    """Whether it finished in time, or else the engine's reason for rejecting it."""
    engine, container = handle.engine, handle.container
    # A start does nothing to a container that is waiting for its next try.
    verb = "restart" if action == "start" and container.status == "restarting" else action
    patience = container.stop_seconds if container.stop_seconds >= 0 else _LONGEST_WAIT
    try:
        reply = engine.post(f"/containers/{container.id}/{verb}", min(_ACT_TIMEOUT + patience, _LONGEST_WAIT))
    except HostError as error:
        return False if error.kind == "timeout" else f"{container.name}: {error}"
    if reply.status in (204, 304) or (action == "stop" and reply.status == 404):
        return True
    if action != "stop" and reply.status in (400, 500):
        with suppress(HostError):
            if (now := engine.details(container.id)) is not None and now.error and not now.pid:
                return True  # It tried, and the container's state says why that failed.
    return f"{container.name}: {message_in(container.mask()(reply.body))}"
