"""Reads `pm2.log`, the only place where pm2 dates restarts and names signals.

A start is unplanned when it follows an exit that nobody asked for, or the memory limit. Any other start
begins a new lifetime: operators, cron and the file watcher all stop the app first.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from attrs import Factory, define

from ...domain.redaction import redact

_EVENT = re.compile(
    r"App \[.*:(?P<start>\d+)\] starting in -"
    r"|App \[.*:(?P<exit>\d+)\] exited with code \[(?P<code>-?\w*)\] via signal \[(?P<signal>\w+)\]"
    r"|Stopping app:.* id:(?P<stop>\d+)$"
    r"|\[PM2\]\[WORKER\] Process (?P<memory>\d+) restarted because it exceeds"
    r"|(?P<gave_up>Script .* had too many unstable restarts)"
    r"|(?P<daemon>--- New PM2 Daemon started)"
)
_MARK = re.compile(r"PM2 (log|error): ")


@define
class Ending:
    """The end of one run. `run_start` and `line` are lines of pm2.log; each begins with its date, if any."""

    line: str
    words: list[str]
    run_start: str | None
    code: int | None = None
    signal: str | None = None
    requested: bool = False
    memory: bool = False
    gave_up: bool = False
    spawn_failed: bool = False


@define
class History:
    """One process id's story. Lines are kept rather than dates, since few of them need dating."""

    lifetime_start: str | None = None
    restarts: list[str] = Factory(list)
    last_start: str | None = None
    last_memory_restart: str | None = None
    endings: list[Ending] = Factory(list)
    ended: Ending | None = None
    """How the run that began at `last_start` ended, if it has."""

    def start(self, line: str) -> None:
        ended = self.ended
        if ended is not None and not (ended.requested or ended.gave_up):
            self.restarts.append(line)
        else:
            self.lifetime_start, self.restarts = line, []
        self.last_start, self.ended = line, None

    def end(self, line: str, words: str) -> Ending:
        """The present run's ending, begun here unless an earlier line announced it."""
        if self.ended is None:
            self.ended = Ending(line, [], self.last_start)
            self.endings.append(self.ended)
        self.ended.words.append(words)
        return self.ended

    def stop(self, line: str, words: str) -> None:
        if self.ended is not None and self.ended.memory:
            return  # The memory limit stops the app as an operator would.
        self.ended = None
        self.end(line, words).requested = True

    def exit(self, line: str, words: str, code: str, signal: str) -> None:
        ending = self.end(line, words)
        if not ending.memory:
            # pm2 prints SIGINT when there was no signal, and code 0 when there was.
            ending.signal = None if signal == "SIGINT" else signal
            ending.code = int(code) if code.lstrip("-").isdigit() and ending.signal is None else None


def parse_histories(lines: Iterable[str]) -> dict[int, History]:
    histories: defaultdict[int, History] = defaultdict(History)
    latest = History()
    for line in lines:
        mark = _MARK.search(line, 0, 80)
        if mark is None:
            continue
        words = line[mark.end() :][:1000]
        found = _EVENT.match(words)
        if found is None:
            if mark[1] == "error" and re.match(r"Error: spawn .* E[A-Z]+$", words) and latest.last_start:
                latest.end(line, words).spawn_failed = True
        elif found["daemon"]:
            histories.clear()
        elif found["gave_up"]:
            latest.end(line, words).gave_up = True
        elif found["stop"]:
            histories[int(found["stop"])].stop(line, words)
        elif found["memory"]:
            history = histories[int(found["memory"])]
            history.last_memory_restart, history.end(line, words).memory = line, True
        elif found["start"]:
            latest = histories[int(found["start"])]
            latest.start(line)
        else:
            latest = histories[int(found["exit"])]
            latest.exit(line, words, found["code"], found["signal"])
    return dict(histories)


def scrub(text: str) -> str:
    """Only pm2's own lines: cluster workers print to this file too."""
    lines = text.split("\n")
    return "\n".join(redact(line[:1100]) if _MARK.search(line, 0, 80) else "" for line in lines)
