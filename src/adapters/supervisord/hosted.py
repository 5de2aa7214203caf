"""Finds the programs that go down with another service, such as Debian's supervisor.service.

That happens in two ways: the daemon runs in that service, or one of the service's commands calls supervisorctl.
The daemon need not be the one that nurse lists.
"""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from ...domain.errors import NurseError
from ...domain.repair.calls import Call, values_of
from ...domain.repair.values import Footprint, Order, Orders
from ...domain.services.observation import Action
from ...domain.services.service import Service
from ...ports import Clock, Host
from ..machine import client_calls
from ..machine.processes import command_lines
from .census import listing
from .config import read_config
from .daemon import StoppedError
from .presence import Places, config_of, config_option

_ACTIONS: dict[str, Action] = {
    **dict.fromkeys(("stop", "signal", "shutdown"), "stop"),
    **dict.fromkeys(("restart", "reload", "update"), "restart"),
    "start": "start",
}
_OF_THE_DAEMON = ("shutdown", "reload", "update")
_VALUED = ("-c", "--configuration", "-s", "--serverurl", "-u", "--username", "-p", "--password", "-r", "--history-file")


def programs_ended_with(footprint: Footprint, host: Host, clock: Clock, own: Callable[[], Places]) -> list[Service]:
    """Those of a daemon that runs in it. `own` finds the one that nurse lists. Raises NurseError if none is listed."""
    running = command_lines(host, footprint.pids) if footprint.ends_processes else {}
    ended: list[Service] = []
    try:
        for pid, words in running.items():
            if option := config_option(words):
                # For another user's daemon, a full path has to be taken on trust.
                file = config_of(host, pid, option) or (option if option.startswith("/") else None)
                ended += listing(host, clock, (file,) if file else own()).services
    except NurseError as error:
        raise client_calls.unlisted(f"the supervisord programs of {footprint.key}", error) from error
    return [one for one in ended if one.active]


def orders_in(footprint: Footprint, host: Host, clock: Clock, own: Callable[[], Places]) -> Orders:
    @cache
    def programs_of(places: Places) -> Sequence[Service]:
        with suppress(StoppedError):
            return listing(host, clock, places).services
        return ()

    def programs(call: Call) -> Sequence[Service]:
        return programs_of(_configuration_in(call, host) or own())

    return client_calls.orders_in(host, footprint, "supervisorctl", lambda call: _orders(call, programs), programs)


def _configuration_in(call: Call, host: Host) -> Places:
    """The daemon's file that it names, or finds in its folder. One that is only a client's says nothing."""
    named = values_of(call.verb((), _VALUED)[1], "-c", "--configuration")[-1:]
    for folder in call.folders or ("/",):
        for name in named or ("supervisord.conf", "etc/supervisord.conf"):
            with suppress(NurseError):
                if (named or folder != "/") and read_config(host, path := posixpath.join(folder, name)).socket:
                    return (path,)
    return ()


def _orders(call: Call, programs: Callable[[Call], Sequence[Service]]) -> list[Order] | None:
    """None if they cannot be resolved. With no verb, supervisorctl reads its orders from its input."""
    verb, options, rest = call.verb(_ACTIONS, _VALUED)
    if call.is_running or not verb:
        reads_input = call.is_certain and not call.parts(_VALUED)[1] and not values_of(options, "-h", "--help")
        return None if not call.is_running and (verb is None or reads_input) else []
    names = ["all"] if verb in _OF_THE_DAEMON else [one.removesuffix("*") for one in rest.words]
    if verb == "start":
        with suppress(NurseError):
            return [Order(one, "start") for one in programs(call) if _is_named(one, names)]
        return []
    if not names or not call.spells_out(names):
        return None
    return [Order(one, _ACTIONS[verb]) for one in programs(call) if _is_named(one, names)]


def _is_named(program: Service, names: Sequence[str]) -> bool:
    group = program.name.partition(":")[0]
    return not {"all", program.name, f"{group}:", f"{group}:{program.name}"}.isdisjoint(names)
