"""Lists a daemon's processes as rows, from what it says, its configuration and its main log."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf
from typing import NamedTuple, cast

from attrs import evolve

from ...domain.gaps import Gap
from ...domain.redaction import one_line
from ...domain.services.exits import Exit
from ...domain.services.observation import Action, ProcessScope, Program, State
from ...domain.services.restarts import HOUR, LOOP_RESTARTS, STABLE_SECONDS, RestartHistory, rate_from_history
from ...domain.services.runs import Run, history_of
from ...domain.services.service import Service
from ...ports import Clock, Host, HostError, Listing
from ...ports.host import reading, real_path
from .client.config import ProgramSection
from .client.daemon import ProcessInfo, SupervisordDaemon, find_daemon
from .presence import Places
from .runs import notes_of, read_main_log, unlogged_history, up_to_the_latest

ACTIONS: tuple[Action, ...] = ("restart", "start", "stop")
_STATES: dict[str, State] = {
    "RUNNING": "running",
    "STOPPING": "running",
    "STARTING": "starting",
    "FATAL": "errored",
    "EXITED": "errored",
    "STOPPED": "stopped",
}
_NEXT_LOOK = 5.0
"""Seconds. It looks once a second, dates to the second, and may be slow."""
_UNRECORDED = "supervisord's main log does not show its present run, so a death would leave no record."
_SHARED_NAME = "A program of its name has been dying, and supervisord's main log does not say in which group."


class DaemonLook:
    """What one look knows of a daemon that has these `processes`. Making one reads the main log, back to any `since`.

    `daemon_pid` is None if the daemon's PIDs are not this machine's.
    """

    def __init__(
        self, daemon: SupervisordDaemon, processes: Sequence[ProcessInfo], clock: Clock, since: float = inf
    ) -> None:
        self.daemon, self.processes, self.clock = daemon, processes, clock
        pid = daemon.pid() if processes else None
        self.daemon_pid = pid if pid is not None and _is_ours(daemon, pid) else None
        self.main_log = read_main_log(daemon, processes, clock.utc_offset(), since)
        self.now = clock.now()
        self.shared_names = {name for name, count in Counter(one.name for one in processes).items() if count > 1}

    def log_files(self, process: ProcessInfo) -> Mapping[str, str]:
        """The file of each stream that is kept in one. /dev/stdout is the daemon's, and must not be opened."""
        paths = {"stdout": process.stdout, "stderr": process.stderr}
        kept = {name: path for name, path in paths.items() if path and not path.startswith(("/dev/", "/proc/"))}
        if kept.get("stdout") == kept.get("stderr"):
            kept.pop("stderr", None)
        return {name: path if path[0] == "/" else posixpath.join(self._folder, path) for name, path in kept.items()}

    @cached_property
    def _folder(self) -> str:
        """The daemon's working directory, from which it opens a program's log."""
        link, config = f"/proc/{self.daemon_pid}/cwd", self.daemon.config
        found = real_path(self.daemon.host, link) if self.daemon_pid else link
        return found if found != link else config.file("supervisord", "directory") or config.folders[0]


class ProgramHandle(NamedTuple):
    """A row's `handle`. `runs` ends with the latest run, and is empty if the main log lacks that."""

    look: DaemonLook
    process: ProcessInfo
    section: ProgramSection
    runs: Sequence[Run] = ()

    @property
    def is_between_runs(self) -> bool:
        """Whether the daemon is about to start it again. After a long run it shows as EXITED until its next look."""
        process, restarts = self.process, self.section.restarts
        due = restarts == "always" or (restarts == "unexpected" and bool(process.spawn_error))
        just_ended = process.state == "EXITED" and self.look.now - process.stop < _NEXT_LOOK
        return process.state == "BACKOFF" or (due and just_ended)


def handle_of(service: Service) -> ProgramHandle:
    return cast(ProgramHandle, service.handle)


def listing(host: Host, clock: Clock, places: Places) -> Listing:
    """Raises NurseError if the daemon does not list its processes, and AbsentError if it is not running."""
    daemon, others = find_daemon(host, places)
    look = DaemonLook(daemon, daemon.processes(), clock)
    return Listing(tuple(_row(process, look) for process in look.processes), unseen=tuple(others))


def _row(process: ProcessInfo, look: DaemonLook) -> Service:
    section = look.daemon.config.section_of(process.group, process.name)
    logged, is_shared = list(look.main_log.runs(process.name, section)), process.name in look.shared_names
    runs = () if is_shared else up_to_the_latest(process, logged)
    handle = ProgramHandle(look, process, section, runs)
    state = "restarting" if handle.is_between_runs else _STATES.get(process.state, "unknown")
    up, began = state in ("running", "starting"), (runs[-1].began if runs else None) or process.start
    history, now = evolve(_history(handle, began, logged), is_the_count=True), look.now
    is_unproven = up and not runs and now - began < STABLE_SECONDS
    pid = process.pid if up and look.daemon_pid and process.pid else None
    row = Service(
        name=process.full_name,
        supervisor="supervisord",
        state=state,
        aliases=(process.name,) if process.name != process.group else (),
        restarts=len(history.restarts),
        history=history,
        rate=rate_from_history(history, now),
        pid=pid,
        uptime_seconds=max(now - began, 0) if up and began else None,
        last_exit=_last_exit(handle, history),
        stopping=process.state == "STOPPING",
        actions=() if process.name in ("", "*") else ACTIONS,  # `group:*` is the whole group.
        program=_program(section),
        processes=ProcessScope(root=pid, run=str(process.start)) if pid else None,
        log_paths=tuple(look.log_files(process).values()),
        gaps=_gaps(logged, is_shared=is_shared, now=now) if is_unproven else (),
        groups=tuple(dict.fromkeys(one for one in (process.group, section.name) if one and one != process.full_name)),
        advice_words={"supervisorctl": look.daemon.control},
        handle=handle,
    )
    if state == "errored" and process.state == "EXITED" and not process.spawn_error:
        ending = row.last_exit or Exit()  # Any of its `exitcodes` is a good end.
        done = evolve(ending, reason="stopped") if ending.code else ending
        return evolve(row, state="stopped", finishes=True, seems_done=True, last_exit=done)
    return row


def _history(handle: ProgramHandle, began: float, logged: Sequence[Run]) -> RestartHistory:
    """`logged` holds all the runs under its name, which may be other groups' too."""
    process, now = handle.process, handle.look.now
    if process.state == "STOPPED" or process.not_spawned or not process.start:
        since = min(process.stop or process.start or now, now)
        return RestartHistory(began=since, whole_since=since)
    if not handle.runs:
        is_over = process.state == "EXITED" and not handle.is_between_runs
        return unlogged_history(process, handle.section, is_calm=is_over or _no_namesake_died(handle, logged))
    since = min(handle.look.main_log.begins, began)
    return history_of(handle.runs, whole_since=since, is_waiting=handle.is_between_runs)


def _no_namesake_died(handle: ProgramHandle, logged: Sequence[Run]) -> bool:
    """Whether the main log has its present run, and too few deaths under its name for a loop in any group."""
    look, process = handle.look, handle.process
    is_whole = (
        any(notes_of(run).pid == process.pid for run in logged) and _deaths(logged, look.now - HOUR) < LOOP_RESTARTS
    )
    return process.name in look.shared_names and is_whole


def _deaths(runs: Sequence[Run], since: float) -> int:
    return sum(run.ending != "stopped" and (run.ended or 0) > since for run in runs)


def _last_exit(handle: ProgramHandle, history: RestartHistory) -> Exit | None:
    """In BACKOFF and FATAL the daemon reports the code 0, whatever it was."""
    process, runs = handle.process, handle.runs
    if process.not_spawned:
        return Exit(reason="exec", at=process.start or None, evidence=(one_line(process.not_spawned),))
    if process.pid:
        return runs[-2].exit if history.restarts and runs[1:] else None
    logged = runs[-1].exit if runs else None
    if process.state == "STOPPED":
        return evolve(logged or Exit(at=process.stop), reason="stopped") if process.start else None
    if logged is None and process.state == "EXITED":
        return Exit(code=process.code if process.code >= 0 else None, at=process.stop)
    return logged or Exit(at=process.stop or None, evidence=(one_line(process.spawn_error),))


def _gaps(logged: Sequence[Run], *, is_shared: bool, now: float) -> tuple[Gap, ...]:
    if not (is_shared and logged):
        return (Gap(why=_UNRECORDED),)
    return (Gap(why=_SHARED_NAME),) if _deaths(logged, now - STABLE_SECONDS) >= LOOP_RESTARTS else ()


def _program(section: ProgramSection) -> Program:
    path, *rest = section.command or [""]
    is_interpreter = re.fullmatch(r"python[\d.]*|node|ruby|php[\d.]*|perl|(?:ba)?sh", posixpath.basename(path))
    script = rest[0] if is_interpreter and rest and re.fullmatch(r"[\w./-]+\.\w{2,4}", rest[0]) else None
    return Program(path=path or None, script=script, directory=section.directory, user=section.user)


def _is_ours(daemon: SupervisordDaemon, pid: int) -> bool:
    """Whether the daemon's PIDs are this machine's. They are not if its socket was mounted from a container."""

    def mark(command: str) -> str:
        return "supervisor" if "supervisor" in command else ""

    with suppress(HostError):
        asked = reading(daemon.host, "supervisord", "command line", str(pid))
        return bool(mark(asked.tail(f"/proc/{pid}/cmdline", limit=4096, scrub=mark).text))
    return True  # There is no /proc, or it hides other users' processes. The look at processes says so.
