"""A glimpse of some files."""

from collections.abc import Mapping

from ...domain.logs.lines import Glimpse
from ...domain.logs.whole_log import glimpse_of
from ...ports.host import Host
from ..machine.presence import is_missing
from .rotation import is_discarded
from .runs import Runs, streams_at


def glimpse_files(host: Host, paths: Mapping[str, str], runs: Runs) -> Glimpse | None:
    missing = any(is_missing(host, path) for path in paths.values() if not is_discarded(path))
    return None if missing else glimpse_of(streams_at(host, paths, runs, str))
