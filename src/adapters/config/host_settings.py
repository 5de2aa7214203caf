"""The hosts of config.toml, as their wiring asks for them."""

from collections.abc import Mapping
from pathlib import Path

from ...domain.errors import NurseError
from .file import HostEntry, read_config

__all__ = ["HostEntry", "usable_hosts"]


def usable_hosts(path: Path, error: NurseError) -> Mapping[str, HostEntry | NurseError] | None:
    """None if not even their names can be told."""
    try:
        return read_config(path.parent).other_hosts()
    except NurseError:
        return None
