"""Whether what systemd has loaded of a unit is what its files say, and whether it can be run."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from ...domain.logs.systemd_dialect import advice_words
from ...domain.redaction import one_line, shown_name
from ...domain.services.identity import Scope
from ...ports import Host, HostError
from .unit_files import is_packaged, listing
from .units import BROKEN, Moment, Unit, is_outdated, load_error

# Newer systemd calls every unit outdated once any was enabled without a reload. So many get one warning together.
_MANY = 5
# Dating a unit's files takes 0.2 ms, which a longer table cannot spare.
_DATED_UNITS = 100
_CLOCK_SLACK = 2.0


def cautions(host: Host, scope: Scope, units: Iterable[Unit], moment: Moment) -> dict[str, tuple[str, ...]]:
    """By Id, a warning for each running unit that is not what its files now say."""
    systemctl = advice_words(scope)["systemctl"]
    running = [unit for unit in units if unit.get("SubState") == "running"]
    outdated = sum(map(is_outdated, running))
    found: dict[str, tuple[str, ...]] = {}
    for unit in running:
        if is_outdated(unit) and outdated > _MANY:
            caution = (
                f"{outdated} running {scope} units may have outdated definitions. Run `{systemctl} daemon-reload`."
            )
        else:
            edited = len(running) <= _DATED_UNITS and _edited_since_start(host, unit, moment)
            caution = _caution(unit, systemctl, edited=edited)
        if caution:
            found[unit["Id"]] = (caution,)
    return found


def _caution(unit: Unit, systemctl: str, *, edited: bool) -> str:
    if not (edited or is_outdated(unit) or unit.get("LoadState") != "loaded"):
        return ""
    name = shown_name(unit["Id"])
    old, restart = f"{name} runs an outdated definition", f"{systemctl} restart {name}"
    if is_outdated(unit):
        return f"{old}: its unit file has changed. Run `{systemctl} daemon-reload && {restart}`."
    if unit.get("LoadState") != "loaded":
        why = {"not-found": "is gone", "masked": "is masked"}.get(unit.get("LoadState", ""), "is broken")
        return (
            f"{name} is running, but could not be started again: its unit file {why}. See `{systemctl} status {name}`."
        )
    return f"{old}: its unit file was edited after it started. Run `{restart}`."


def _edited_since_start(host: Host, unit: Unit, moment: Moment) -> bool:
    """Only an operator's files count. Packages, generators and `set-property` write theirs anew with no such need."""
    began = moment.of(unit, "ExecMainStart") or moment.of(unit, "InactiveExit")
    for path in (unit.get("FragmentPath", ""), *unit.get("DropInPaths", "").split()):
        written = is_packaged(path) or any(part in path for part in ("/generator", "/transient/", ".control/"))
        with suppress(HostError):
            if began and path and not written and began + _CLOCK_SLACK < host.stat(path).modified <= moment.epoch:
                return True
    return False


def fault(unit: Unit) -> str | None:
    """What systemd found wrong with the unit's files, if anything. A process that was started earlier runs on."""
    if unit.get("LoadState") not in BROKEN or is_outdated(unit):
        return None
    return one_line(f"Its unit file is broken: {load_error(unit)}")


def has_changed(host: Host, unit: Unit, search_path: Sequence[str]) -> bool:
    """systemd notices a change to the files that it has read, but not always a file in a new place."""
    if is_outdated(unit):
        return True
    loaded = {posixpath.basename(path) for path in unit.get("DropInPaths", "").split()}
    folders, own_file_seen = set(_drop_in_folders(unit["Id"])), False
    for place in search_path:
        entries = listing(host, place)
        for folder in folders.intersection(entries):
            names = listing(host, f"{place}/{folder}")
            if any(name.endswith(".conf") and name[0] != "." and name not in loaded for name in names):
                return True
        if unit["Id"] in entries and not own_file_seen:
            own_file_seen = True
            if not _same_file(host, f"{place}/{unit['Id']}", unit.get("FragmentPath", "")):
                return True
    return False


def _drop_in_folders(name: str) -> Iterator[str]:
    """For `a-b@c.service`: its own, its template's, that of units that begin with `a-`, and that of all services."""
    stem, _, kind = name.rpartition(".")
    template = stem.partition("@")[0]
    yield from (f"{name}.d", f"{template}@.{kind}.d" if "@" in stem else f"{name}.d", f"{kind}.d")
    yield from (f"{template[: at + 1]}.{kind}.d" for at, char in enumerate(template) if char == "-" and at)


def _same_file(host: Host, path: str, other: str) -> bool:
    """A link and its target have one date. What cannot be looked at is taken to be as systemd says."""
    with suppress(HostError):
        return path == other or host.stat(path) == host.stat(other)
    return True
