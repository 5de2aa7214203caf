"""Decides what it means that no daemon answers in a home that holds saved apps.

A saved list alone proves little: pm2 writes one as a shutdown ends it, so one is left wherever pm2 was ever tried.
The first of these that applies decides:

1. The daemon's process is still there, without its socket: nothing is known of its apps.
2. It left its pid file behind in this boot, or something starts it at boot: its apps are down.
3. It ran within a day, or within 30 days unless `pm2 kill` ended it: its apps are down.
4. It left its pid file behind in an earlier boot: it cannot be told when it died, or whether it is missed.

Otherwise pm2 is no longer in use.
"""

import posixpath
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from ...domain.errors import AbsentError, NurseError, OutageError
from ...domain.quantities import duration
from ...domain.redaction import one_line
from ...domain.services.facts import Fact
from ...ports import Clock, Host, HostError
from ...ports.host import reading
from ..machine.presence import is_linux
from .daemon import Daemon
from .dump import SavedApp, read_dump
from .events import own_lines
from .saved import listed, modified, saved_row
from .startup import find_startup

Absence = Literal["down", "unknown", "retired"]

_DAY = 86400
# Whoever ran `pm2 kill` knows of it, and has had a day to bring the apps back.
_MISSED_AFTER_A_KILL = _DAY
# Longer than an owner is likely to be away.
_MISSED_AFTER_A_DEATH = 30 * _DAY
_TITLE = "God Daemon"
_PS_SECONDS = 3.0
_RESURRECT = "Bring them back with `pm2 resurrect`."


class Remains(NamedTuple):
    """What a daemon left in its home. `silent` is the seconds since it last wrote there.

    `pid_file` says in which boot it wrote the pid file that an orderly exit removes, and `killed` whether its log
    ends with `pm2 kill`.
    """

    silent: float
    pid_file: Literal["this boot", "earlier boot"] | None
    killed: bool


def absence_of(remains: Remains) -> Absence:
    """What the remains say of a daemon that nothing starts at boot."""
    missed_for = _MISSED_AFTER_A_KILL if remains.killed else _MISSED_AFTER_A_DEATH
    if remains.pid_file == "this boot" or remains.silent < missed_for:
        return "down"
    return "unknown" if remains.pid_file else "retired"


def why_no_daemon(host: Host, clock: Clock, daemon: Daemon) -> NurseError | None:
    """The error that tells what became of the saved apps, or None if none that is meant to run is saved."""
    home = one_line(daemon.home)
    if (pid := daemon.pid()) and _is_a_daemon(host, pid):
        return NurseError(
            f"The pm2 daemon in {home} is running as PID {pid}, but its socket is gone or does not listen.",
            f"Its apps may still be running: `pgrep -lP {pid}` lists them. Any pm2 command starts a new daemon.",
        )
    try:
        dump = read_dump(host, daemon.home)
    except NurseError as error:
        return NurseError(f"The pm2 daemon in {home} is not running, and {error.problem}", error.next_step)
    if dump is None and modified(host, posixpath.join(daemon.home, "dump.pm2")):  # An old recording lacks its text.
        return NurseError(f"The pm2 daemon in {home} is not running, so neither are its saved apps.", _RESURRECT)
    if dump is None or not (apps := [app for app in dump.apps.values() if app.meant_to_run]):
        return None
    remains, names = _remains(host, clock, daemon, dump.saved), listed([app.name for app in apps])
    absence = absence_of(remains)
    if absence != "down" and find_startup(host, posixpath.normpath(daemon.home)).state != "enabled":
        kind = AbsentError if absence == "retired" else NurseError
        return kind(
            f"No pm2 daemon is running in {home}, and none has written there for {duration(remains.silent)}.",
            f"It has saved apps: {names}. {_RESURRECT} If they are not wanted, run `pm2 cleardump && pm2 kill`.",
        )
    rows = [saved_row(app, _fact(host, home, app, remains), clock.now()) for app in apps]
    return OutageError(
        f"The pm2 daemon in {home} is not running, so neither are its saved apps: {names}.", _RESURRECT, rows
    )


def _remains(host: Host, clock: Clock, daemon: Daemon, saved: float) -> Remains:
    now, began = clock.now(), modified(host, posixpath.join(daemon.home, "pm2.pid"))
    log = next(daemon.log_pieces((), []), None)
    silent = now - max(saved, began or 0, log.modified if log else 0)
    if began is not None:
        return Remains(silent, "this boot" if now - began < clock.monotonic() else "earlier boot", killed=False)
    last_words = [line.words for line in own_lines(log.lines[-1:] if log else ())]
    return Remains(silent, None, killed=last_words == ["PM2 successfully stopped"])


def _fact(host: Host, home: str, app: SavedApp, remains: Remains) -> Fact:
    how = "died without cleaning up" if remains.pid_file else "was shut down"
    evidence = f"it is saved in {home}, whose daemon {'was ended by `pm2 kill`' if remains.killed else how}"
    if remains.pid_file == "this boot" and (pid := _survivor(host, app)):
        return Fact(name="pm2.outlived_daemon", evidence=(evidence,), words={"pid": str(pid)})
    return Fact(name="pm2.no_daemon", evidence=(evidence,))


def _survivor(host: Host, app: SavedApp) -> int | None:
    """An app in fork mode can outlive a daemon that is killed outright."""
    with suppress(HostError, ValueError):
        pid = int(host.tail(app.pid_file, limit=32).text) if app.pid_file else None
        return pid if pid and (host.stat(f"/proc/{pid}") if is_linux(host) else _may_run(host, pid, "")) else None
    return None


def _is_a_daemon(host: Host, pid: int) -> bool:
    """The pid in an old file may be another process's by now."""
    if not is_linux(host):
        return _may_run(host, pid, _TITLE)
    with suppress(HostError):
        return _TITLE in host.tail(f"/proc/{pid}/cmdline", limit=4096, scrub=partial(_only, _TITLE)).text
    return False


def _may_run(host: Host, pid: int, title: str) -> bool:
    """False only if `ps` says that no process with that PID has `title` in its command line."""
    with suppress(HostError):
        argv, asked = ["ps", "-ww", "-o", "command=", "-p", str(pid)], reading(host, "pm2", "process", str(pid))
        output = asked.run(argv, timeout=_PS_SECONDS, limit=4096, scrub=partial(_only, title))
        return title in output.stdout if output.code == 0 else bool(output.stderr.strip())
    return True


def _only(title: str, command: str) -> str:
    """What is recorded of a command line, which may hold secrets."""
    return title if title in command else ""
