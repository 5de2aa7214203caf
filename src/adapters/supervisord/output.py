"""Reads what a program has written, from its files. The daemon's own tails fail on a colour code or a cut character."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ...domain.commands import argument
from ...domain.errors import NurseError
from ...domain.gaps import Gap
from ...domain.logs.lines import Glimpse, Log
from ...domain.redaction import environment_mask, one_line, secret_arguments
from ...domain.services.facts import Fact
from ...domain.services.service import Service
from ...ports import Clock, Host
from ...ports.supervisor import Holding
from ..logfiles.glimpsing import glimpse_files
from ..logfiles.runs import Runs, read_files
from ..machine.presence import is_missing
from ..machine.processes import environment_of
from .config import read_config
from .daemon import Process
from .presence import Places
from .rows import Handle, handle_of

if TYPE_CHECKING:
    from ...domain.logs.pages import Source
    from ...domain.moments import Span

_OWN_STREAM = r"/dev/(?:std|fd/)|/proc/"
_NO_ERRORS = "Its error output is not kept in a file, so only what it prints to stdout was read."


def mask_of(handle: Handle) -> Callable[[str], str]:
    """Masks what its settings give it, and what it inherits. Raises NurseError if some of that is out of reach."""
    around, process, section = handle.around, handle.process, handle.section
    host, config = around.daemon.host, around.daemon.config
    inherited = environment_of(host, around.daemon_pid) if around.daemon_pid else None
    own = environment_of(host, process.pid) if around.daemon_pid and process.pid else None
    if own is None and not (section.file or config.whole):
        raise NurseError(
            "Its log is withheld: part of supervisord's configuration is unread, so its secrets cannot be masked.",
            "Run nurse as root, or as supervisord's user.",
        )
    variables = [*config.environment.items(), *(inherited or {}).items(), *section.variables, *(own or {}).items()]
    # supervisord sets these itself, to the program's name and the like.
    theirs = dict.fromkeys(pair for pair in variables if not pair[0].startswith("SUPERVISOR_"))
    return environment_mask(list(theirs), [*secret_arguments(section.command), *(config.login or ())[1:]])


def holdings(host: Host, places: Places) -> list[Holding]:
    """What each configuration gives its programs, whether or not its daemon runs."""
    found = []
    for path in places:
        with suppress(NurseError):
            found += [
                Holding(name=one.name, variables=one.variables, command=one.command, directory=one.directory)
                for one in read_config(host, path).every_section()
            ]
    return found


def _runs(handle: Handle, service: Service) -> Runs:
    process, runs, up = handle.process, handle.runs, service.state in ("running", "starting")
    latest = (runs[-1].began if runs else None) or process.start or None
    if not up:
        return Runs(failed=latest, current=None)
    return Runs(failed=(runs[-2].began or 0.0) if service.last_exit and runs[1:] else None, current=latest)


def read_log(service: Service, lines: int) -> Log:
    handle = handle_of(service)
    host, warnings = handle.around.daemon.host, list[str]()
    try:
        mask = mask_of(handle)
    except NurseError as error:
        return Log(warnings=(str(error),), unread=True)
    paths = {**handle.logs, **{path: path for path in service.extra_logs}}
    found = [] if handle.not_spawned else read_files(host, paths, lines, _runs(handle, service), mask, warnings)
    unread = bool(warnings) and not found
    if gap := _gap(service):
        warnings.insert(0, str(gap))
        unread |= not found
    elif "stderr" not in handle.logs and not _merges_streams(handle):
        warnings.append(_NO_ERRORS)
    logged = handle.runs[-1].exit if handle.runs else None
    cut_short = service.state == "stopped" and logged is not None and logged.failed and not handle.runs[-1].expected
    return Log(
        lines=tuple(found),
        unmarked_crashes=sum(run.exit is not None and run.exit.failed for run in handle.runs),
        facts=tuple(_facts(handle, mask)) if service.down_or_looping else (),
        died_before_stop=logged if cut_short else None,
        warnings=tuple(warnings),
        unread=unread,
    )


def _merges_streams(handle: Handle) -> bool:
    return handle.section.merges_streams or handle.process.stderr == handle.process.stdout


def _facts(handle: Handle, mask: Callable[[str], str]) -> Iterator[Fact]:
    directory, host = handle.section.directory, handle.around.daemon.host
    if handle.not_spawned:
        yield _spawn_failure(handle.process, mask(handle.not_spawned))
    elif directory and directory.startswith("/") and "%(" not in directory and is_missing(host, directory):
        words = {"path": argument(one_line(directory))}
        yield Fact(name="supervisord.directory_missing", evidence=(f"{directory} does not exist",), words=words)


def _spawn_failure(process: Process, error: str) -> Fact:
    """The daemon opens a program's pipes and logs as its "dispatchers", and gives only the errno if that fails."""
    if "making dispatchers" not in error:
        return Fact(name="supervisord.not_spawned", evidence=(error,))
    if stream := next((one for one in (process.stdout, process.stderr) if re.match(_OWN_STREAM, one)), None):
        return Fact(name="supervisord.stream_unopened", evidence=(error,), words={"path": argument(one_line(stream))})
    return Fact(name="supervisord.log_unopened", evidence=(error,))


def _gap(service: Service) -> Gap | None:
    """Why its output cannot be read, if that is because it is kept in no file or its file is gone."""
    handle, what = handle_of(service), f"the log of {service.key}"
    if not handle.logs:
        where = handle.process.stdout or handle.process.stderr or "NONE"
        return Gap(
            what=what,
            why=one_line(f"supervisord keeps the output of {service.name} in no file: its logfile is {where}."),
            next_step="Give it a `stdout_logfile` and a `stderr_logfile`, or set `logs` or a probe in config.toml.",
        )
    running = handle.logs.values() if service.state == "running" else ()
    if gone := next((path for path in running if is_missing(handle.around.daemon.host, path)), None):
        return Gap(
            what=what,
            why=one_line(f"Its log file {gone} has been deleted or moved while it runs."),
            next_step="Have supervisord open its logs again, by sending it SIGUSR2.",
        )
    return None


def glimpses(services: Sequence[Service], clock: Clock, seconds: float) -> Mapping[str, Glimpse]:
    deadline, found = clock.monotonic() + seconds, {}
    for service in services:
        if clock.monotonic() >= deadline:
            break
        handle = handle_of(service)
        glimpse = glimpse_files(handle.around.daemon.host, handle.logs, _runs(handle, service)) if handle.logs else None
        if glimpse is not None:
            found[service.key] = glimpse
        elif gap := _gap(service):
            found[service.key] = Glimpse(unread=gap)
    return found


def log_sources(service: Service, span: "Span") -> "list[Source]":
    """Raises NurseError if its secrets cannot be masked."""
    from ...domain.logs.pages import Source, unreadable
    from ..logfiles.paging import configured_sources, file_pages

    handle = handle_of(service)
    host, mask, merged = handle.around.daemon.host, mask_of(handle), _merges_streams(handle)
    sources = [
        Source("output" if merged else stream, file_pages(host, path, span, mask, if_missing=f"{path} does not exist."))
        for stream, path in handle.logs.items()
    ]
    if not service.extra_logs and not (handle.logs and (merged or "stderr" in handle.logs)):
        sources.append(unreadable(_NO_ERRORS if handle.logs else str(_gap(service))))
    return [*sources, *configured_sources(host, service.extra_logs, span, mask)]
