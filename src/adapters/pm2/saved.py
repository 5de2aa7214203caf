"""Tells the saved apps that this daemon never loaded from those that were deleted on purpose.

After a reboot, any pm2 command starts a daemon that does not load the saved list. `pm2 delete` leaves the app in
that list too, so what matters is whether the app has run under this daemon. The first of these that applies decides:

1. pm2.log shows a run of it ending under this daemon: deleted. A start that never got going: not loaded.
2. The saved run began under this daemon: deleted.
3. pm2.log still reaches back to the daemon's start, or no app has written a pid file since: not loaded.
4. Another app came from the saved list, which is only ever loaded whole: deleted.

Otherwise it cannot be told.
"""

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from ...domain.errors import NurseError
from ...domain.gaps import Gap
from ...domain.quantities import first_few
from ...domain.redaction import one_line, shown_name
from ...domain.services.facts import Fact
from ...domain.services.restarts import HOUR, RestartHistory, rate_from_history
from ...domain.services.service import Service
from ...ports import Host, HostError, Listing
from ..logfiles.rotation import Piece
from .daemon import Daemon
from .dump import Dump, SavedApp, read_dump
from .events import own_lines
from .processes import Process

Fate = Literal["deleted", "not loaded", "unknown"]

_WHAT = "pm2's saved apps"
_NAMED = r"App \[(.*):\d+\] (starting in -|online$|exited with code )|Stopping app:(.*) id:\d+$"


class Past(NamedTuple):
    """What is known of the present daemon's life. `began` is in epoch seconds.

    `ran` names the apps that it is seen to have run, and `tried` those that it began to start. With `whole`, there
    were no others.
    """

    began: float | None
    ran: frozenset[str]
    tried: frozenset[str]
    whole: bool
    resurrected: bool


def fate_of(app: SavedApp, saved: float, past: Past) -> Fate:
    """What became of an app that was saved at the time `saved`, and that the daemon does not list."""
    if app.name in past.ran:
        return "deleted"
    if app.name in past.tried:
        return "not loaded"
    if past.began is not None and min(app.started, saved) >= past.began:
        return "deleted"
    if past.whole:
        return "not loaded"
    return "deleted" if past.resurrected else "unknown"


def fates(host: Host, daemon: Daemon, dump: Dump, found: Sequence[Process]) -> dict[str, Fate]:
    """The fate of each saved app that is meant to run and is not among the processes `found`."""
    listed = {shown_name(process.name) for process in found}
    missing = [app for name, app in dump.apps.items() if app.meant_to_run and name not in listed]
    if not missing:
        return {}
    began, last_pid_file = (modified(host, posixpath.join(daemon.home, name)) for name in ("pm2.pid", "pids"))
    past = past_in(daemon.log_pieces(found, []), began)
    untouched = began is not None and last_pid_file is not None and last_pid_file < began
    resurrected = any(process.resurrected and not process.module for process in found)
    past = past._replace(whole=past.whole or untouched, resurrected=resurrected)
    return {app.name: fate_of(app, dump.saved, past) for app in missing}


def past_in(pieces: Iterable[Piece], began: float | None) -> Past:
    """What the pieces of pm2.log, newest first, say of the daemon that `began` then."""
    ran, tried, whole = set[str](), set[str](), False
    for piece in pieces:
        # A flush may lie between two files, so an older one counts only if this daemon is known to have written it.
        if piece.modified < began if began is not None else piece.rotated:
            break
        words = [line.words for line in own_lines(piece.lines)]
        banner = max((n for n, said in enumerate(words) if said.startswith("--- New PM2 Daemon")), default=None)
        for found in filter(None, map(re.compile(_NAMED).match, words[banner:])):
            (tried if found[2] == "starting in -" else ran).add(shown_name(found[1] or found[3] or ""))
        if banner is not None:
            whole = not piece.rotated
            break
    return Past(began, frozenset(ran), frozenset(tried), whole, resurrected=False)


def never_loaded(host: Host, daemon: Daemon, found: Sequence[Process], now: float) -> Listing:
    """A row for each saved app that the daemon never loaded."""
    try:
        dump = read_dump(host, daemon.home)
    except NurseError as error:
        return Listing((), unseen=(Gap(what=_WHAT, why=error.problem, next_step=error.next_step),))
    if dump is None:
        return Listing(())
    fate = fates(host, daemon, dump, found)
    evidence = f"it is saved in {posixpath.join(daemon.home, 'dump.pm2')}, and is not in the daemon's list"
    fact = Fact(name="pm2.not_loaded", evidence=(evidence,))
    rows = tuple(saved_row(dump.apps[name], fact, now) for name in fate if fate[name] == "not loaded")
    if not (unknown := [name for name in fate if fate[name] == "unknown"]):
        return Listing(rows)
    unseen = Gap(
        what=_WHAT,
        why=f"Saved, but not in pm2's list: {listed(unknown)}. pm2.log no longer shows whether that is on purpose.",
        next_step="Start what is saved with `pm2 resurrect`, or forget it with `pm2 save --force`.",
    )
    return Listing(rows, unseen=(unseen,))


def listed(names: Sequence[str]) -> str:
    """A few of the names, for a sentence."""
    return first_few(names, 5, lambda name: one_line(name, 60, names=[name]))


def saved_row(app: SavedApp, why_down: Fact, now: float) -> Service:
    """The row of a saved app that no daemon has."""
    history = RestartHistory(whole_since=now - HOUR)
    return Service(
        name=app.name,
        supervisor="pm2",
        state="stopped",
        meant_to_run=True,
        rate=rate_from_history(history, now),
        program=app.program,
        symptoms=(why_down,),
        handle=app,
    )


def modified(host: Host, path: str) -> float | None:
    """When a file was last written, if it can be seen."""
    with suppress(HostError):
        return host.stat(path).modified
    return None
