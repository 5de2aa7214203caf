"""Makes a row of a process, from what the daemon says and from its main log."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import cast

from attrs import evolve, field, frozen

from ...domain.redaction import one_line
from ...domain.services.exits import Exit
from ...domain.services.observation import Action, ProcessScope, Program, State
from ...domain.services.restarts import HOUR, LOOP_RESTARTS, STABLE_SECONDS, RestartHistory, rate_from_history
from ...domain.services.service import Service
from ...ports.prior_changes import real_path
from .config import Section
from .daemon import Daemon, Process
from .history import history_of, unlogged_history
from .main_log import Record, Run

ACTIONS: tuple[Action, ...] = ("restart", "start", "stop")
_STATES: dict[str, State] = {
    "RUNNING": "running",
    "STOPPING": "running",
    "STARTING": "starting",
    "FATAL": "errored",
    "EXITED": "errored",
    "STOPPED": "stopped",
}
_RAN = ("Exited too quickly", "Bad exit code")
"""How `spawnerr` begins for a program that was started after all."""
_NEXT_LOOK = 5.0
"""Seconds. It looks once a second, dates to the second, and may be slow."""
_UNRECORDED = "supervisord's main log does not show its present run, so a death would leave no record."
_SHARED_NAME = "A program of its name has been dying, and supervisord's main log does not say in which group."


@frozen(kw_only=True)
class Surroundings:
    """What one look knows beyond any one process. `daemon_pid` is None if the daemon's PIDs are not this machine's."""

    daemon: Daemon
    daemon_pid: int | None
    record: Record
    now: float
    shared_names: frozenset[str]

    @cached_property
    def folder(self) -> str:
        """The daemon's working directory, from which it opens a program's log."""
        link, config = f"/proc/{self.daemon_pid}/cwd", self.daemon.config
        found = real_path(self.daemon.host, link) if self.daemon_pid else link
        return found if found != link else config.file("supervisord", "directory") or config.folders[0]


@frozen(kw_only=True)
class Handle:
    """`runs` ends with the latest run, and is empty if the main log lacks that."""

    around: Surroundings = field(repr=False)
    process: Process
    section: Section
    runs: Sequence[Run] = field(repr=False)

    @property
    def logs(self) -> Mapping[str, str]:
        """The file of each stream that is kept in one. /dev/stdout is the daemon's, and must not be opened."""
        paths = {"stdout": self.process.stdout, "stderr": self.process.stderr}
        kept = {name: path for name, path in paths.items() if path and not path.startswith(("/dev/", "/proc/"))}
        if kept.get("stdout") == kept.get("stderr"):
            kept.pop("stderr", None)
        return {
            name: path if path[0] == "/" else posixpath.join(self.around.folder, path) for name, path in kept.items()
        }

    @property
    def is_between_runs(self) -> bool:
        """Whether the daemon is about to start it again. After a long run it shows as EXITED until its next look."""
        process, restarts = self.process, self.section.restarts
        due = restarts == "always" or (restarts == "unexpected" and bool(process.spawn_error))
        just_ended = process.state == "EXITED" and self.around.now - process.stop < _NEXT_LOOK
        return process.state == "BACKOFF" or (due and just_ended)

    @property
    def not_spawned(self) -> str:
        """Why its program could not be started at all, if that is why it is down."""
        error, is_down = self.process.spawn_error, self.process.state in ("BACKOFF", "FATAL")
        return error if is_down and not error.startswith(_RAN) else ""


def handle_of(service: Service) -> Handle:
    return cast(Handle, service.handle)


def build_row(process: Process, around: Surroundings) -> Service:
    section, logged = (
        around.daemon.config.section_of(process.group, process.name),
        around.record.runs.get(process.name, ()),
    )
    is_shared = process.name in around.shared_names
    runs = () if is_shared else _up_to_the_latest(process, logged)
    handle = Handle(around=around, process=process, section=section, runs=runs)
    now = around.now
    state = "restarting" if handle.is_between_runs else _STATES.get(process.state, "unknown")
    up, began = state in ("running", "starting"), (runs[-1].began if runs else None) or process.start
    history = evolve(_history(handle, began), is_the_count=True)
    pid = process.pid if up and around.daemon_pid and process.pid else None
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
        log_paths=tuple(handle.logs.values()),
        doubts=_doubts(logged, is_shared=is_shared, now=now)
        if up and not runs and now - began < STABLE_SECONDS
        else (),
        groups=tuple(dict.fromkeys(one for one in (process.group, section.name) if one and one != process.full_name)),
        advice_words={"supervisorctl": around.daemon.control},
        handle=handle,
    )
    if state == "errored" and process.state == "EXITED" and not process.spawn_error:
        ending = row.last_exit or Exit()  # Any of its `exitcodes` is a good end.
        done = evolve(ending, reason="stopped") if ending.code else ending
        return evolve(row, state="stopped", finishes=True, seems_done=True, last_exit=done)
    return row


def _up_to_the_latest(process: Process, runs: Sequence[Run]) -> Sequence[Run]:
    """The log is read after the daemon has answered, and so may already tell of later runs."""
    for number in reversed(range(len(runs))):
        run = runs[number]
        if run.began is not None and (
            run.pid == process.pid if process.pid else abs(run.began - process.start - 0.5) < 1
        ):
            return runs[: number + 1]
    # Above the level `info`, only the deaths are logged.
    latest = runs[-1].exit if runs and runs[-1].began is None else None
    if latest is None or abs((latest.at or 0) - process.stop) > 3:
        return ()
    return [*runs, Run()] if process.pid else runs


def _history(handle: Handle, began: float) -> RestartHistory:
    process, record, now = handle.process, handle.around.record, handle.around.now
    if process.state == "STOPPED" or handle.not_spawned or not process.start:
        since = min(process.stop or process.start or now, now)
        return RestartHistory(began=since, whole_since=since)
    if not handle.runs:
        is_over = process.state == "EXITED" and not handle.is_between_runs
        return unlogged_history(process, handle.section, is_calm=is_over or _no_namesake_died(handle))
    since = min(record.begins, began)
    return history_of(handle.runs, handle.section, whole_since=since, is_waiting=handle.is_between_runs)


def _no_namesake_died(handle: Handle) -> bool:
    """Whether the main log has its present run, and too few deaths under its name for a loop in any group."""
    around, process = handle.around, handle.process
    logged = around.record.runs.get(process.name, ())
    is_whole = any(run.pid == process.pid for run in logged) and _deaths(logged, around.now - HOUR) < LOOP_RESTARTS
    return process.name in around.shared_names and is_whole


def _deaths(runs: Sequence[Run], since: float) -> int:
    return sum(run.exit is not None and run.exit.reason is None and (run.exit.at or 0) > since for run in runs)


def _last_exit(handle: Handle, history: RestartHistory) -> Exit | None:
    """In BACKOFF and FATAL the daemon reports the code 0, whatever it was."""
    process, runs = handle.process, handle.runs
    if handle.not_spawned:
        return Exit(reason="exec", at=process.start or None, evidence=(one_line(handle.not_spawned),))
    if process.pid:
        return runs[-2].exit if history.restarts and runs[1:] else None
    logged = runs[-1].exit if runs else None
    if process.state == "STOPPED":
        return evolve(logged or Exit(at=process.stop), reason="stopped") if process.start else None
    if logged is None and process.state == "EXITED":
        return Exit(code=process.code if process.code >= 0 else None, at=process.stop)
    return logged or Exit(at=process.stop or None, evidence=(one_line(process.spawn_error),))


def _doubts(logged: Sequence[Run], *, is_shared: bool, now: float) -> tuple[str, ...]:
    if not (is_shared and logged):
        return (_UNRECORDED,)
    return (_SHARED_NAME,) if _deaths(logged, now - STABLE_SECONDS) >= LOOP_RESTARTS else ()


def _program(section: Section) -> Program:
    path, *rest = section.command or [""]
    is_interpreter = re.fullmatch(r"python[\d.]*|node|ruby|php[\d.]*|perl|(?:ba)?sh", posixpath.basename(path))
    script = rest[0] if is_interpreter and rest and re.fullmatch(r"[\w./-]+\.\w{2,4}", rest[0]) else None
    return Program(path=path or None, script=script, directory=section.directory, user=section.user)
