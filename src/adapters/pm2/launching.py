"""Why pm2 cannot start an app, where the app's own log does not say."""

import posixpath

from ...domain.commands import argument
from ...domain.services.facts import Fact
from ...ports import Host
from ..machine.presence import is_missing
from .events import Unopened
from .processes import Process

_BY_ERRNO = {"ENOENT": "pm2.log_folder_missing", "EACCES": "pm2.log_denied", "EPERM": "pm2.log_denied"}


def unopened_log(failure: Unopened) -> Fact:
    return Fact(
        name=_BY_ERRNO.get(failure.errno, "pm2.log_unopened"),
        evidence=(failure.line.words.removeprefix("Trace: ").removesuffix(" {"),),
        words={"path": argument(failure.path), "folder": argument(posixpath.dirname(failure.path))},
    )


def missing_parts(host: Host, process: Process) -> tuple[Fact, ...]:
    """What an app that is down lacks in order to start.

    In fork mode pm2 blames a missing directory on the interpreter. In cluster mode it logs nothing about that, or
    about a missing script.
    """
    needed = {"pm2.directory_missing": process.directory}
    if process.clustered:
        needed["pm2.script_missing"] = process.script
    for name, path in needed.items():
        if path and is_missing(host, path):
            return (Fact(name=name, evidence=(f"{path} does not exist",), words={"path": argument(path)}),)
    return ()
