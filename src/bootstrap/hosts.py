"""Wires the hosts in config.toml to ssh. Nothing here is loaded for a file that has none."""

import os
from pathlib import Path

from attrs import evolve

from ..adapters.config.file import HostEntry, read_config
from ..adapters.ssh import link
from ..application.hosts.fleet import Fleet
from ..application.hosts.remote import Remote
from ..domain.errors import NurseError
from ..ports import Clock
from ..version import __version__


def fleet_in(folder: Path, clock: Clock, patience: float | None) -> Fleet | None:
    """The hosts in the config.toml of `folder`, or None if it surely has none. `patience` is as in `Fleet`."""
    try:
        entries = read_config(folder).other_hosts()
    except NurseError as error:
        return Fleet({}, error)

    def link_to(name: str, entry: HostEntry) -> link.SshLink:
        seconds = min(entry.timeout_seconds, patience or entry.timeout_seconds)
        return link.SshLink(name, evolve(entry, timeout_seconds=seconds), os.path.abspath(folder))

    remotes = {
        name: Remote(name, one if isinstance(one, NurseError) else link_to(name, one), clock, __version__)
        for name, one in entries.items()
    }
    return Fleet(remotes, patience=patience) if remotes else None
