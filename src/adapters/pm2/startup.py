"""Looks for whatever starts one pm2 daemon at boot: a systemd unit, a crontab line, rc.local or a launch agent."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from ...domain.redaction import one_line
from ...ports import Host, HostError
from ...ports.host import Caller, reading
from ..machine.presence import is_missing

State = Literal["enabled", "until reboot", "disabled", "none", "unknown"]

_LIMIT = 64 << 10
_CRONTAB_SECONDS = 3.0
_STARTS_APPS = r"\bpm2(?:-runtime\b|\S* +(?:-\S+ +)*(?:resurrect|start\w*)\b)"


class Startup(NamedTuple):
    """`by` names the unit or the file. The state is "unknown" where something that was not seen may start pm2."""

    state: State
    by: str = ""
    loads_the_saved_list: bool = False


def find_startup(host: Host, home: str) -> Startup:
    """What starts the daemon whose home is `home`."""
    caller = host.caller()
    found = [*_units(host, caller, home), *_scripts(host, caller)]
    if found:
        return min(found, key=lambda one: ("enabled", "until reboot", "unknown", "disabled").index(one.state))
    return Startup("unknown" if is_missing(host, "/run/systemd/system") else "none")


def unit_starts(text: str, home: str, caller: Caller, *, user_unit: bool) -> bool:
    """Whether the unit file with this text runs pm2 with that home."""
    if not re.search(rf"(?m)^\s*ExecStart\s*=.*{_STARTS_APPS}", text):
        return False
    if given := re.findall(r"(?m)^\s*Environment\s*=.*\bPM2_HOME=(.*?)(?:[\"']|\s+\w+=|\s*$)", text):
        return bool(posixpath.normpath(given[-1].replace("%h", caller.home)) == home)
    user = ["root", *re.findall(r"(?m)^\s*User\s*=\s*(\S+)", text)][-1]
    ours = user_unit or user in (caller.user, str(caller.uid))
    return ours and home == posixpath.normpath(posixpath.join(caller.home, ".pm2"))


def _units(host: Host, caller: Caller, home: str) -> Iterator[Startup]:
    own = posixpath.join(caller.home, ".config/systemd/user")
    for folder in ("/etc/systemd/system", own, "/run/systemd/system"):
        entries = _entries(host, folder)
        links = [
            f"{entry}/{name}" for entry in entries if entry.endswith(".wants") for name in _entries(host, folder, entry)
        ]
        for entry in [*links, *(entry for entry in entries if "pm2" in entry and folder != own)]:
            text = _text(host, folder, entry) if entry.endswith(".service") else ""
            # A template's instance, such as pm2@deploy.service, stands in the file as %i.
            instance = posixpath.basename(entry).removesuffix(".service").partition("@")[2]
            if unit_starts(text.replace("%i", instance), home, caller, user_unit=folder == own):
                enabled: State = "until reboot" if folder.startswith("/run/systemd") else "enabled"
                name = one_line(posixpath.basename(entry), 80)
                yield Startup(enabled if entry in links else "disabled", name, "resurrect" in text)


def _scripts(host: Host, caller: Caller) -> Iterator[Startup]:
    """A line that runs at boot and does not name pm2 may run a script that does."""
    crontabs = {f"/etc/cron.d/{name}": _text(host, "/etc/cron.d", name) for name in _entries(host, "/etc/cron.d")}
    crontabs["/etc/crontab"] = _text(host, "/etc/crontab")
    at_boot = {
        name: re.findall(rf"(?m)^\s*@reboot\s+(?:root|{re.escape(caller.user)})\s.*", text)
        for name, text in crontabs.items()
    }
    with suppress(HostError):
        asking = reading(host, "pm2", "crontab")
        own = asking.run(["crontab", "-l"], timeout=_CRONTAB_SECONDS, limit=_LIMIT, scrub=lambda _: "").stdout
        at_boot["This user's crontab"] = lines = re.findall(r"(?m)^\s*@reboot\s.*", own)
        if lines:
            yield Startup("unknown")
    at_boot["/etc/rc.local"] = re.findall(r"(?m)^\s*[^#\s].*", _text(host, "/etc/rc.local"))
    for name, lines in at_boot.items():
        for line in lines:
            if re.search(_STARTS_APPS, line):
                yield Startup("enabled", one_line(name, 80), "resurrect" in line)
    agents = posixpath.join(caller.home, "Library/LaunchAgents")
    for folder, prefix in ((agents, "pm2."), ("/etc/init.d", f"pm2-{caller.user}")):
        for name in _entries(host, folder):
            if name.startswith(prefix):
                yield Startup("enabled", one_line(posixpath.join(folder, name), 120), loads_the_saved_list=True)


def _entries(host: Host, *path: str) -> list[str]:
    with suppress(HostError):
        return host.listdir(posixpath.join(*path))
    return []


def _text(host: Host, *path: str) -> str:
    with suppress(HostError):
        return host.tail(posixpath.join(*path), limit=_LIMIT, scrub=lambda _: "").text
    return ""
