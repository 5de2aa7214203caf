"""What the commands of a service tell a supervisor to do, by way of its client. Each adapter reads its own client."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from attrs import evolve

from ...domain.errors import AbsentError, NurseError
from ...domain.repair.calls import Call, Script
from ...domain.repair.values import Footprint, Hazard, Order, Orders
from ...domain.services.service import Service
from ...ports import Host
from ...ports.host import FilesReadsByName
from .processes import command_lines, environment_of
from .scripts import with_its_scripts


def orders_in(
    host: Host,
    footprint: Footprint,
    clients: str,
    resolve: Callable[[Call], Sequence[Order] | None],
    services: Callable[[Call], Sequence[Service]],
) -> Orders:
    """`resolve` gives None for a call that cannot be resolved, which then puts all the `services` of it at stake.

    Raises NurseError if a call takes something down, and its supervisor does not say what.
    """
    calls, whole = calls_in(host, footprint, clients)
    orders, hazards = list[Order](), dict[str, Hazard]()

    def in_doubt(call: Call, why: str) -> None:
        known = hazards.setdefault(why, Hazard(why=why))
        try:
            with suppress(AbsentError):
                hazards[why] = evolve(known, services=(*known.services, *services(call)))
        except NurseError:
            hazards[why] = evolve(known, unlisted=True)

    for call in calls:
        try:
            found = resolve(call)
        except AbsentError:
            continue
        except NurseError as error:
            raise unlisted(f"what {footprint.key} names to {_shown(call)}", error) from error
        if found is None:
            how = f"calls {_shown(call)} in a way that cannot be resolved"
            in_doubt(call, f"A command or script of {footprint.key} {how}, so it may take down more than is named.")
        orders += found or ()
    if not whole:
        why = f"A script of {footprint.key} could not be read in full, so it may take down more than is named."
        in_doubt(Call(client="", words=()), why)
    return Orders(tuple(orders), tuple(hazards.values()))


def unlisted(what: str, error: NurseError) -> NurseError:
    """The refusal of a repair that takes down services which their supervisor does not list."""
    problem = f"This would take down {what}, and they cannot be listed. {error.problem}"
    return NurseError(problem, "Ask a person to do it by hand.")


def calls_in(host: Host, footprint: Footprint, clients: str, *, wrapped_only: bool = False) -> tuple[list[Call], bool]:
    """The calls that it makes or has running, and whether all its scripts were read. A recording holds none."""
    if isinstance(host, FilesReadsByName):
        return [], True
    variables = {"HOME": footprint.home or "", **footprint.variables}
    folders = tuple(one for one in [footprint.directory] if one and posixpath.isabs(one))
    read = [
        with_its_scripts(host, Script(text=line, folders=folders, variables=variables), clients)
        for line in footprint.commands
    ]
    running = command_lines(host, footprint.pids, wrapped_only=wrapped_only) if footprint.ends_processes else {}
    calls = [call for pid, words in running.items() for call in _running(host, pid, words, clients)]
    # A script that runs now has done its work, unless it has more to do when it is told to end.
    for line, pid in {} if wrapped_only else {" ".join(words): pid for pid, words in running.items()}.items():
        command = Script(text=line, folders=(f"/proc/{pid}/cwd", *folders), variables=variables)
        scripts = with_its_scripts(host, command, clients)
        read += [scripts] if any(one.acts_on_signals for one in scripts.found) else []
    calls += [call for scripts in read for script in scripts.found for call in script.calls(clients)]
    return calls, all(scripts.whole for scripts in read)


def _running(host: Host, pid: int, words: Sequence[str], clients: str) -> Iterator[Call]:
    """A process's words are as its shell has left them. A client that is a script comes after its interpreter."""
    for number, word in enumerate(words[:2]):
        if re.fullmatch(clients, client := posixpath.basename(word)):
            folders, variables = (f"/proc/{pid}/cwd",), environment_of(host, pid) or {}
            yield Call(client=client, words=words[number + 1 :], is_running=True, folders=folders, variables=variables)
            return


def _shown(call: Call) -> str:
    return "an init script" if "/" in call.client else call.client
