"""Finds the pm2 apps that go down with another service, such as the unit that `pm2 startup` writes.

That happens in two ways: the daemon runs inside the service, or one of the service's commands calls pm2. The
daemon need not be this user's.
"""

import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import cache

from ...domain.errors import NurseError
from ...domain.repair.calls import Call, is_literal
from ...domain.repair.values import Footprint, Orders
from ...domain.services.service import Service
from ...ports import Clock, Host
from ..machine import client_calls
from ..machine.processes import command_lines, lineage_of
from . import commands
from .daemon import Daemon

_DAEMON_TITLE = re.compile(r"God Daemon \((/.*)\)")


def apps_ended_with(footprint: Footprint, own: Daemon, host: Host, clock: Clock) -> list[Service]:
    """Those of a daemon that runs in it. Raises NurseError if that does not say which apps it has."""
    addressed = _home_in({"HOME": footprint.home or "", **footprint.variables}, own)
    titled = (
        home for words in command_lines(host, footprint.pids).values() for home in _DAEMON_TITLE.findall(words[0])
    )
    ended: dict[tuple[str, int | None], Service] = {}
    for home in dict.fromkeys(map(posixpath.normpath, (own.home, addressed, *titled))):
        daemon = _daemon_in(home, own, host, clock)
        if (pid := daemon.pid()) is not None and footprint.holds(lineage_of(host, pid)):
            try:
                ended |= {(app.key, app.pid): app for app in _apps(daemon) if app.active}
            except NurseError as error:
                raise client_calls.unlisted(f"the pm2 apps of {footprint.key}", error) from error
    return list(ended.values())


def orders_in(footprint: Footprint, own: Daemon, host: Host, clock: Clock) -> Orders:
    @cache
    def apps_in(home: str) -> Sequence[Service]:
        return _apps(_daemon_in(home, own, host, clock))

    def apps(call: Call) -> Sequence[Service]:
        return apps_in(_home_in(call.variables, own))

    return client_calls.orders_in(
        host, footprint, commands.CLIENTS, lambda call: commands.orders_of(call, lambda: apps(call)), apps
    )


def _home_in(variables: Mapping[str, str], own: Daemon) -> str:
    """The daemon that a client with these variables talks to. Where they do not say, it is taken to be our own."""
    home = variables.get("PM2_HOME") or (variables.get("HOME") and posixpath.join(variables["HOME"], ".pm2"))
    return posixpath.normpath(home if home and is_literal(home.replace(" ", "")) else own.home)


def _daemon_in(home: str, own: Daemon, host: Host, clock: Clock) -> Daemon:
    return own if home == posixpath.normpath(own.home) else Daemon(host, clock, home)


def _apps(daemon: Daemon) -> Sequence[Service]:
    return daemon.services(daemon.processes()).services if daemon.may_be_running() else ()
