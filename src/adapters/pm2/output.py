"""Reads what an app has written: in its own log files and, in cluster mode, in pm2.log."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from attrs import evolve

from ...domain.gaps import Gap
from ...domain.logs.lines import DEFAULT_LINES, Glimpse, Log, LogLine
from ...domain.redaction import environment_mask, one_line
from ...domain.services.service import Service
from ...ports import Clock, Host, HostError
from ...ports.host import Scrub, Tail, reading
from ..logfiles.glimpsing import glimpse_files
from ..logfiles.rotation import whole_lines
from ..logfiles.runs import read_files
from ..machine.presence import is_missing
from .daemon import Daemon
from .launching import missing_parts
from .processes import Process
from .table import Handle
from .watching import goes_on

if TYPE_CHECKING:
    from .strays import Strays

# About 1,500 lines: the last few runs of a worker, among the lines of other apps.
_SHARED_BYTES = 128 << 10
# A cluster worker creates its own log files, once Node has started.
_OPENS_WITHIN = 2.0
_LOST_ERROR = (
    "Its logs are empty. In cluster mode pm2 loses an error that is thrown while the app loads, and reports exit "
    "code 0: run the script by hand, or in fork mode, to see it."
)
_NO_ERRORS = "Its error output is not kept, so only what it prints to stdout was read."


class Output:
    """The logs of one daemon's apps."""

    def __init__(self, host: Host, clock: Clock, daemon: Daemon) -> None:
        self._host = host
        self._clock = clock
        self._daemon = daemon

    def log(self, service: Service, lines: int) -> Log:
        handle = cast(Handle, service.handle)
        process = handle.process
        warnings: list[str] = []
        paths = {**process.logs, **{path: path for path in service.extra_logs}}
        mask = environment_mask(process.environment, process.secret_arguments)
        found = read_files(self._host, paths, lines, handle.runs, mask, warnings)
        found += self._in_the_daemons_log(service, lines, warnings) if process.clustered else ()
        unread = bool(warnings) and not found
        absent = [path for path in service.extra_logs if is_missing(self._host, path)]
        warnings += [one_line(f"{path} does not exist. Correct `logs` in config.toml.") for path in absent]
        if gap := self._gap(service):
            warnings.insert(0, f"{gap.why} {gap.next_step}")
            unread |= len(absent) == len(service.extra_logs)
        elif "stderr" not in process.logs:
            warnings.append(_NO_ERRORS)
        facts = missing_parts(self._host, process) if service.down_or_looping else ()
        if not (found or facts or gap) and service.down_or_looping and process.clustered and service.exit_code == 0:
            warnings.append(_LOST_ERROR)
        loop = handle.suspected_loop
        if loop and goes_on(loop, process.name, self._host, self._clock, self._daemon.log_path(handle.daemon)):
            facts += (loop.fact,)
        return Log(
            lines=tuple(found),
            died_before_stop=handle.died_before_stop,
            unmarked_crashes=handle.crashes,
            facts=facts,
            warnings=tuple(warnings),
            unread=unread,
        )

    def glimpses(self, services: Sequence[Service], seconds: float) -> Mapping[str, Glimpse]:
        deadline = self._clock.monotonic() + seconds
        handles = (cast(Handle, service.handle) for service in services)
        cluster = next((handle for handle in handles if handle.process.clustered), None)
        strays = self._strays(self._host, cluster.daemon, lambda _: "") if cluster else None
        glimpses = {}
        for service in services:
            if self._clock.monotonic() >= deadline:
                break
            if (glimpse := self._glimpse(service, strays)) is not None:
                glimpses[service.key] = glimpse
        return glimpses

    def _glimpse(self, service: Service, strays: "Strays | None") -> Glimpse | None:
        """Every instance that is up has streams of its own. None leaves the service to a full read."""
        lines: list[LogLine] = []
        whole, read = True, set[tuple[str, ...]]()
        for instance in service.instances or (service,):
            handle = cast(Handle, instance.handle)
            if handle.suspected_loop:
                return None
            if not instance.active or instance.log_paths in read:
                continue
            paths = {f"{stream} {handle.process.id}": path for stream, path in handle.process.logs.items()}
            part = glimpse_files(self._host, paths, handle.runs) if paths else None
            if part is None:
                return self._nothing_to_read(service)
            if strays and not read:
                lines += [line for line in strays.of(handle.process) if line.run == "current"][-DEFAULT_LINES:]
            lines += part.lines
            whole &= part.whole
            read.add(instance.log_paths)
        return Glimpse(lines=tuple(lines), whole=whole)

    def _nothing_to_read(self, service: Service) -> Glimpse | None:
        paths = (path for one in service.instances or (service,) for path in one.log_paths)
        gap = self._gap(service) if all(is_missing(self._host, path) for path in paths) else None
        return Glimpse(unread=gap) if gap else None

    def _gap(self, service: Service) -> Gap | None:
        """Why its output cannot be read, if that is because pm2 does not keep it or its files are gone."""
        what = f"the log of {service.key}"
        if not cast(Handle, service.handle).process.logs:
            return Gap(
                what=what,
                why=f"pm2 keeps none of the output of {service.name}: it goes to /dev/null, or its logs are disabled.",
                next_step="Give it an `out_file` and an `error_file`, or set `logs` or a probe for it in config.toml.",
            )
        for one in service.instances or (service,):
            process = cast(Handle, one.handle).process
            if one.state != "running" or (process.clustered and (one.uptime_seconds or 0) < _OPENS_WITHIN):
                continue
            if gone := next((path for path in process.logs.values() if is_missing(self._host, path)), None):
                return Gap(
                    what=what,
                    why=one_line(f"Its log file {gone} has been deleted or moved while it runs."),
                    next_step="Have pm2 open its logs again with `pm2 reloadLogs`.",
                )
        return None

    def _in_the_daemons_log(self, service: Service, lines: int, warnings: list[str]) -> list[LogLine]:
        handle = cast(Handle, service.handle)
        process, path = handle.process, self._daemon.log_path(handle.daemon)

        def scrub(text: str) -> str:
            lines = text.removesuffix("\n").split("\n")
            return self._read(lines, handle.daemon, 0).scrubbed(process.name, _mask_of_all(handle.daemon))

        strays = self._strays(reading(self._host, "pm2", path, "output of", service.name), handle.daemon, scrub)
        if strays is None:
            return []
        if service.down_or_looping and strays.unclaimed_in_last_failure(process):
            warnings.append(one_line(f"{path} holds output that may be its or another cluster app's. Read it by hand."))
        found = strays.of(process)
        mask = _mask_of_all(handle.daemon) if found else str
        return [evolve(line, text=mask(line.text)) for line in found[-lines:]]

    def _strays(self, host: Host, processes: Sequence[Process], scrub: Scrub) -> "Strays | None":
        """None if pm2.log ends with pm2's own lines alone, or cannot be read. The listing warns of the latter."""
        tail = Tail(text="", modified=0)
        with suppress(HostError):
            tail = host.tail(self._daemon.log_path(processes), limit=_SHARED_BYTES, scrub=scrub)
        lines = whole_lines(tail)
        if all(not line or "PM2 log: " in line or "PM2 error: " in line for line in lines):
            return None
        return self._read(lines, processes, tail.modified)

    def _read(self, lines: Sequence[str], processes: Sequence[Process], modified: float) -> "Strays":
        from .strays import Strays

        return Strays(lines, processes, modified, self._clock.utc_offset())


def _mask_of_all(processes: Sequence[Process]) -> Callable[[str], str]:
    """A line in pm2.log may be another app's after all, so it is masked with every app's secrets."""
    variables = dict.fromkeys(pair for process in processes for pair in process.environment.items())
    return environment_mask(list(variables), [secret for process in processes for secret in process.secret_arguments])
