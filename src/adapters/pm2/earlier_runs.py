"""An app's earlier runs, from what `pm2.log` says of it, and the files that may define it."""

from posixpath import join

from ...domain.services.runs import Ending, Run, with_lost_runs
from ...domain.services.service import Service
from ...ports.supervisor import Sources
from .history import SLACK
from .table import Handle

# pm2 does not keep the name of the file that an app was started from. These are the names that its manual uses.
_ECOSYSTEM_FILES = (
    *(f"{stem}.config.{ending}" for stem in ("ecosystem", "pm2") for ending in ("js", "cjs", "mjs", "json")),
    *(f"{stem}.{ending}" for stem in ("ecosystem", "process") for ending in ("json", "yml", "yaml")),
)


def sources(service: Service) -> Sources:
    if not isinstance(service.handle, Handle):
        return Sources()
    process = service.handle.process
    files = [join(process.directory, name) for name in _ECOSYSTEM_FILES] if process.directory else []
    return Sources(command=process.command, definition_files=files)


def past_runs(service: Service) -> list[Run]:
    if not isinstance(service.handle, Handle):
        return []
    process, endings = service.handle.process, service.handle.endings
    runs: list[Run] = []
    for number, ending in enumerate(endings):
        # Restarting an app that is already dead logs a stop as well.
        if ending.line.at is None or (number and ending.run_start is endings[number - 1].run_start):
            continue
        clean = not (ending.code or ending.signal or ending.memory or ending.spawn_failed or process.autorestart)
        finished = clean or str(ending.code) in process.expected_codes
        started = ending.run_start.at if ending.run_start else None
        outcome: Ending = "stopped" if ending.requested else "finished" if finished else "crashed"
        runs.append(Run(began=started, ended=ending.line.at, ending=outcome))
    began = service.history.began if service.history else None
    if not runs or (began is not None and began >= (runs[0].began or runs[0].ended or 0) - SLACK):
        return runs
    first = [] if began is None else [Run(began=began, ended=began, ending="crashed")]
    return with_lost_runs(runs, (process.restarts or 0) - len(runs), first)
