"""Finds a `watch` app that pm2 restarts because of the app's own writes.

pm2 logs which file changed, but not who changed it. An app's own write comes at the same point of every run, and
goes on for ever; a person or a deploy edits source files, keeps no such rhythm, and stops. So the verdict rests on
the kind of file, on how many runs in a row it ended, on their lengths, and on the present run not having outlived them.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from math import ceil
from typing import NamedTuple

from ....domain.services.facts import Fact
from ....domain.services.runs import Run
from ....ports import HostError
from ....ports.host import reading
from ..client import Pm2Daemon, Pm2Process
from ..runs import DaemonLine, lines_behind, marked_lines, own_lines, scrub_log

_WRITTEN_BY_PROGRAMS = r"\.(?:log(?:\.[\d-]+)?|pid|db|sqlite3?|session)$|-(?:journal|wal|shm)$|(?:^|/)logs?/"
_WRITTEN_BY_PEOPLE = (
    r"\.(?:[cm]?[jt]sx?|py|rb|php|go|rs|java|sh|vue|svelte|html?|s?css|ejs|pug|hbs|md|ya?ml|toml|ini|conf|env)$"
    r"|(?:^|/)package(?:-lock)?\.json$"
)
# The fewest runs that have a rhythm. Two will do for long runs, which rarely agree to the second by chance.
_FEW, _LONG_RUN = 3, 15.0
# More saves than anyone makes in a steady rhythm.
_MANY = 10
# More restarts than a deploy causes, which a fast loop reaches in ten seconds.
_ENDLESS = 30
# Both ends of a run are logged to the second, and a busy machine starts an app later.
_JITTER = 2.0
# A look waits for the next restart only where runs are no longer than this.
_SHORT_RUN = 4.0
_POLL_SECONDS = 0.3
_POLL_BYTES = 32 << 10


class WatchLoop(NamedTuple):
    """Restarts on an app's own writes. Unless `sure`, they count only if a change follows the `last` by `due`."""

    fact: Fact
    sure: bool
    last: DaemonLine
    due: float


def watch_loop(process: Pm2Process, its_runs: Sequence[Run], now: float) -> WatchLoop | None:
    """The loop that the process is in, or may be in."""
    changed = _ended_by_changes(its_runs) if process.watches_files else []
    runs = _lengths_in_a_row(changed)
    if len(runs) < 2:
        return None
    path, last = lines_behind(changed[-1]).changes[0]
    lengths = runs[:_FEW]
    due = max(process.started or 0, last.at or 0) + 1.25 * max(lengths) + _JITTER + 1
    whole_path = posixpath.normpath(posixpath.join(process.program.directory or "", path))
    if whole_path in process.log_targets or re.search(_WRITTEN_BY_PROGRAMS, path):
        enough, sure = len(runs) >= _FEW or _keep_a_rhythm(lengths), True
    else:
        by_people = whole_path == process.program.path or re.search(_WRITTEN_BY_PEOPLE, path)
        enough = len(runs) >= _MANY and _keep_a_rhythm(runs[:_MANY]) if by_people else _keep_a_rhythm(lengths)
        sure = max(lengths) > _SHORT_RUN or (len(runs) >= _ENDLESS and not by_people)
    if not enough or now > due:
        return None
    fact = Fact(
        name="pm2.watch_loop",
        evidence=(last.words, f"{len(runs)} runs in a row ended that way, the last after {runs[0]:.0f} s"),
        words={"file": re.sub(r"[`'\"\\]", "?", path)},
    )
    return WatchLoop(fact, sure, last, due)


def goes_on(loop: WatchLoop, name: str, daemon: Pm2Daemon, log_path: str) -> bool:
    """Wait for the next change to a file that the app called `name` watches, until it is overdue."""
    for poll in range(max(ceil((loop.due - daemon.clock.now()) / _POLL_SECONDS), 0) + 1):
        daemon.clock.sleep(_POLL_SECONDS if poll else 0)
        with suppress(HostError):
            again = reading(daemon.host, "pm2", log_path, "next change", str(poll))
            text = again.tail(log_path, limit=_POLL_BYTES, scrub=scrub_log).text
            lines = own_lines(marked_lines(text))
            stamps = [line.stamp for line in lines if line.words.endswith(f" for app {name} - restarting")]
            if stamps and stamps[-1] != loop.last.stamp:
                return True
    return False


def _ended_by_changes(runs: Sequence[Run]) -> list[Run]:
    """The runs that a change to a watched file has ended since anything else last ended one.

    Each instance of a cluster has a watcher, and each of those reports the change and may restart them all.
    """
    changed, restarts_due = list[Run](), 0
    for run in runs:
        if not restarts_due:
            changed = []
        restarts_due = max(restarts_due - 1, 0)
        if reports := lines_behind(run).changes:
            changed.append(run)
            restarts_due = len(reports)
    return changed


def _lengths_in_a_row(runs: Sequence[Run]) -> list[float]:
    """The lengths of the latest runs that were each ended by a file that keeps changing, newest first."""
    shapes = [_shape(lines_behind(run).changes[0][0]) for run in runs[-10 * _ENDLESS :]]
    counts = Counter(shapes)
    lengths: list[float] = []
    for run, shape in zip(reversed(runs), reversed(shapes), strict=False):
        ended, began = lines_behind(run).changes[0][1].at, run.began
        if ended is None or began is None or counts[shape] < 2:
            break
        lengths.append(max(ended - began, 0))
    return lengths


def _shape(path: str) -> str:
    """The path without the dates, counters and random parts by which a program names its files."""
    return re.sub(r"[^\W_]*\d[^\W_]*", "0", path)


def _keep_a_rhythm(lengths: Sequence[float]) -> bool:
    spread = max(lengths) - min(lengths)
    if len(lengths) < _FEW:
        return min(lengths) >= _LONG_RUN and spread <= 1
    return spread <= _JITTER + 0.05 * min(lengths)
