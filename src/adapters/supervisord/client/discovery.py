"""Finds the daemons that are running, and the configuration file with which each was started."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ....domain.errors import NurseError
from ....ports import Host, HostError
from ....ports.host import dates_of, reading, real_path
from ...machine.processes import command_lines, environment_of
from .sockets import SET_IT, bound_sockets

_DEFAULT = "supervisord.conf"
_MOST_DAEMONS = 8


def running_with(host: Host, path: str) -> int | None:
    """The PID of the daemon that was started with this configuration, if one is found."""
    path = real_path(host, path)
    return next((pid for pid, file in running_daemons(host, bound_sockets(host))[0].items() if file == path), None)


def folders_with_socket(host: Host, relative: str) -> list[str]:
    """The folders from which a daemon has opened a socket at this relative path."""
    ending = rf"(.*)/{re.escape(posixpath.normpath(relative))}\.\d+"
    return [found[1] or "/" for path in bound_sockets(host) if (found := re.fullmatch(ending, path))]


def running_daemons(host: Host, sockets: Sequence[str]) -> tuple[dict[int, str], NurseError | None]:
    """Their files by PID and, if there is a daemon whose file cannot be learnt, why not.

    Searching the processes is slow, so it is done only if there are `sockets` that may be a daemon's.
    """

    def configurations(listing: str) -> str:
        found = ((words[0], config_option(words[1:])) for words in map(str.split, listing.split("\n")) if words)
        return "\n".join(f"{pid} supervisord -c {path}" for pid, path in found if path and pid.isdecimal())

    if not sockets:
        return {}, None
    pids = {end for path in sockets if "supervisor" in path and (end := path.rpartition(".")[2]).isdecimal()}
    try:
        asked = reading(host, "supervisord", "daemons")
        listing = asked.run(["pgrep", "-af", "supervisord"], timeout=3, limit=1 << 20, scrub=configurations).stdout
    except HostError:
        problem = "A supervisord is running, but `pgrep`, which finds its configuration, is missing or gave no answer."
        return {}, NurseError(problem, f"Install procps, or {SET_IT}.") if pids else None
    files, unknown = {}, None
    for words in [line.split() for line in configurations(listing).split("\n") if line][:_MOST_DAEMONS]:
        pid, option = words[0], words[-1]
        if file := config_of(host, int(pid), option):
            files[int(pid)] = file
        elif pid not in pids or not _is_closed(host, int(pid)):
            continue  # One in a container has another PID there.
        elif option.startswith("/"):
            files[int(pid)] = option
        else:
            problem = "Another user's supervisord is running, and this user cannot tell with which configuration."
            unknown = NurseError(problem, f"Run nurse as root or as that user, or {SET_IT}.")
    return files, unknown


def config_option(command: Sequence[str]) -> str | None:
    """The file that a command line gives supervisord, or the one in its folder. None if it runs something else."""
    names = [posixpath.basename(word) for word in command[:4]]
    is_python = bool(names) and names[0].startswith(("python", "pypy"))
    if not {"supervisord", "supervisor.supervisord"} & set(names if is_python else names[:1]):
        return None
    found = re.search(r" (?:-[nskt]*c ?|--co[nfigurato]*[ =])(\S+)", " ".join(command))  # Any prefix of it works.
    return found[1] if found else _DEFAULT


def config_of(host: Host, pid: int, option: str) -> str | None:
    """The file that `option` means to that process, if this machine has it. One in a container means another."""
    for number, theirs in enumerate(_candidates(host, pid, option)):
        with suppress(HostError):
            asked = reading(host, "supervisord", "file of", str(pid), *[str(number)] * bool(number))
            found = dates_of(asked, {"file": theirs}).found.get("file")
            if found is not None and host.stat(found.target).modified == host.stat(theirs).modified:
                return found.target
    return None


def _candidates(host: Host, pid: int, option: str) -> Iterator[str]:
    """Where that file may be, as this machine reaches the process's files.

    With no option it looks beside its own `bin` folder first, then in its working directory, and last in /etc.
    """
    root = f"/proc/{pid}/root"
    if option.startswith("/"):
        yield root + option
        return
    names = [option]
    if option == _DEFAULT:
        names.append(f"etc/{_DEFAULT}")
        words = command_lines(host, [pid], wrapped_only=True).get(pid, [])
        if not any(_DEFAULT in word for word in words):
            prefixes = (word.removesuffix("/bin/supervisord") for word in words if word.endswith("/bin/supervisord"))
            yield from (f"{root}{one}/{name}" for one in prefixes if one[:1] == "/" for name in reversed(names))
    yield from (f"/proc/{pid}/cwd/{name}" for name in names)
    # One that has detached may have moved to its `directory` since.
    if began_in := (environment_of(host, pid) or {}).get("PWD"):
        yield from (f"{root}{began_in}/{name}" for name in names)


def _is_closed(host: Host, pid: int) -> bool:
    try:
        host.stat(f"/proc/{pid}/root")
    except HostError as error:
        return error.kind == "denied"
    return False
