"""Finds the containers that go down with another supervisor's service.

That happens in three ways: the engine runs in that service, a client that is attached to the container does, or one of
the service's commands has a client end it.
"""

import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from ...domain.errors import NurseError
from ...domain.repair.calls import Call
from ...domain.repair.values import Footprint, Order, Orders
from ...domain.services.service import Service
from ...ports import Clock, Host, HostError
from ..machine import client_calls
from ..machine.presence import is_missing
from ..machine.processes import command_lines
from . import commands
from .census import listing
from .containers import Details
from .engine import Engine
from .presence import SYSTEM_SOCKET
from .rows import Handle, handle_of


def containers_ended_with(footprint: Footprint, host: Host, clock: Clock, own: Callable[[], str]) -> list[Service]:
    """Those of an engine that runs in it. `own` gives this user's socket. Raises NurseError if they are not listed."""
    running = command_lines(host, footprint.pids) if footprint.ends_processes else {}
    ended: list[Service] = []
    try:
        for pid, words in running.items():
            if posixpath.basename(words[0]) == "dockerd":
                engine = Engine(host, clock, _socket_of(host, pid, words, own))
                ended += () if engine.keeps_containers_alive() else listing(engine).services
    except NurseError as error:
        raise client_calls.unlisted(f"the containers of {footprint.key}", error) from error
    return [one for one in ended if one.active or one.state == "unknown"]


def orders_in(footprint: Footprint, host: Host, clock: Clock, own: Callable[[], str]) -> Orders:
    @cache
    def rows_at(socket: str) -> Sequence[Service]:
        return listing(Engine.awake(host, clock, socket)).services

    def rows(call: Call) -> Sequence[Service]:
        named = commands.socket_in(call)
        return rows_at(named if named and not is_missing(host, named) else own())

    def resolve(call: Call) -> list[Order] | None:
        def described() -> list[Details]:
            return [handle_of(one).container for row in rows(call) for one in row.instances or (row,)]

        ended = commands.taken_down(host, call, described)
        return None if ended is None else [Order(row, "stop") for row in _holding(ended, rows(call) if ended else ())]

    return client_calls.orders_in(host, footprint, commands.CLIENTS, resolve, rows)


def started_by(footprint: Footprint, host: Host, services: Sequence[Service]) -> list[Service]:
    containers = [one for service in services for one in _containers(service)]
    calls, _ = client_calls.calls_in(host, footprint, commands.CLIENTS, wrapped_only=True)
    return _holding([one for call in calls for one in commands.started(host, call, lambda: containers)], services)


def _containers(service: Service) -> list[Details]:
    return [one.handle.container for one in service.instances or (service,) if isinstance(one.handle, Handle)]


def _holding(containers: Sequence[Details], services: Sequence[Service]) -> list[Service]:
    ids = {one.id for one in containers}
    return [service for service in services if any(one.id in ids for one in _containers(service))]


def _socket_of(host: Host, pid: int, words: Sequence[str], own: Callable[[], str]) -> str:
    """A running engine's socket: the one that its command line names, or else the usual one for its user."""
    if named := re.search(r"unix://(/\S+)", " ".join(words)):
        return named[1]
    with suppress(HostError):
        if host.stat(f"/proc/{pid}").owner == "root" and host.stat(SYSTEM_SOCKET):
            return SYSTEM_SOCKET
    return own()
