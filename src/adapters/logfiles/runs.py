"""The last lines of some files."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Any

from ...domain.logs.lines import LogLine
from ...domain.logs.streams import RunBounds
from ...domain.logs.whole_log import recent_log
from ...ports.host import Host
from .stream import FileStream, configured_streams

Runs = RunBounds


def local_zone() -> Any:
    offset = datetime.now(UTC).astimezone().utcoffset() or timedelta()
    return SimpleNamespace(utc_offset=offset.total_seconds)


def streams_at(host: Host, paths: Mapping[str, str], runs: Runs, mask: Callable[[str], str]) -> list[FileStream]:
    own = [FileStream(host, local_zone(), p, name=n, mask=lambda: mask, runs=runs) for n, p in paths.items() if n != p]
    return own + configured_streams(
        host, local_zone(), [n for n in paths if n == paths[n]], mask=lambda: mask, runs=runs
    )


def read_files(
    host: Host, paths: Mapping[str, str], lines: int, runs: Runs, mask: Callable[[str], str], warnings: list[str]
) -> list[LogLine]:
    log = recent_log(streams_at(host, paths, runs, mask), lines)
    warnings += log.warnings
    return list(log.lines)
