"""Gathers the streams of an app's log for a search: each instance's files, and what a cluster wrote to pm2.log."""

import json
import posixpath
from collections import Counter
from collections.abc import Sequence
from typing import cast

from attrs import evolve

from ...domain.errors import NurseError
from ...domain.logs.lines import MAX_LINES
from ...domain.logs.pages import Source, sources_of, unreadable
from ...domain.moments import Span
from ...domain.redaction import environment_mask, shown_name
from ...domain.services.service import Service
from ...ports import Clock, Host, HostError
from ..logfiles.paging import configured_sources, file_pages
from . import dump, rpc
from .output import Output
from .processes import Process, parse_processes
from .strays import STREAM
from .table import Handle

_DUMP_LIMIT = 32 << 20
_NOT_KEPT = "pm2 keeps none of its {}. Give it an `out_file` and an `error_file`, or set `logs` in config.toml."


def log_sources(host: Host, clock: Clock, output: Output, home: str, service: Service, span: Span) -> list[Source]:
    """Every stream is masked with the secrets of all the app's instances, since they may share a file."""
    if isinstance(service.handle, dump.SavedApp):
        instances = [("", process) for process in _saved(host, home, service)]
    else:
        instances = [(one.name, cast(Handle, one.handle).process) for one in service.instances or (service,)]
    processes = [process for _, process in instances]
    variables = dict.fromkeys(pair for process in processes for pair in process.environment.items())
    mask = environment_mask(list(variables), [secret for process in processes for secret in process.secret_arguments])
    writers = Counter(path for process in processes for path in process.logs.values())
    sources: dict[str, Source] = {}
    for name, process in instances:
        for stream, path in process.logs.items():
            gone = f"Its log file {path} does not exist. If it was deleted, run `pm2 reloadLogs`."
            pages = file_pages(host, path, span, mask, if_missing=gone)
            shared = len(instances) == 1 or writers[path] > 1
            sources[path] = Source("output" if _holds_both(process, path) else stream, pages, "" if shared else name)
    extra = configured_sources(host, [path for path in service.extra_logs if path not in sources], span, mask)
    return [*sources.values(), *extra, *_strays(clock, output, service), *_not_kept(processes, service)]


def _holds_both(process: Process, path: str) -> bool:
    """Whether both streams go to `path`: it is the file of each, or it is the combined log."""
    return path in process.log_targets[2:] or process.log_targets.count(path) > 1


def _strays(clock: Clock, output: Output, service: Service) -> list[Source]:
    if not (isinstance(service.handle, Handle) and service.handle.process.clustered):
        return []
    log = output.log(evolve(service, extra_logs=()), MAX_LINES)
    return sources_of((line for line in log.lines if line.stream == STREAM), clock.now())


def _not_kept(processes: Sequence[Process], service: Service) -> list[Source]:
    logs = processes[0].logs
    if service.extra_logs or len(logs) > 1 or any(_holds_both(processes[0], path) for path in logs.values()):
        return []
    lost = "output" if not logs else "standard output" if "stderr" in logs else "error output"
    return [unreadable(_NOT_KEPT.format(lost))]


def _saved(host: Host, home: str, service: Service) -> list[Process]:
    """The processes of an app that is only in the saved list, which keeps pm2's whole record of each."""
    try:
        entries = json.loads(host.tail(posixpath.join(home, "dump.pm2"), limit=_DUMP_LIMIT, scrub=dump.scrub).text)
        records = [{"pm_id": 0, "pm2_env": one} for one in entries if shown_name(str(one["name"])) == service.name]
    except (HostError, ValueError, LookupError, TypeError):
        records = []
    if not records:
        raise NurseError(f"pm2's saved list no longer says where {service.name} logs.", "Ask again.")
    return parse_processes(rpc.encode({"args": [records]}))
