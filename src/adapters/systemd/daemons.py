"""Tells an `active (exited)` unit that has lost its daemon from one that only ever set something up.

Three traces outlast a daemon:

    its exit          systemd knew the daemon as the main process, and saw it end
    a late change     a forking unit is `running` while it has any process, so it turned `exited` after it had started
    an empty group    systemd removes a unit's control group as it turns `exited`, unless processes are left in it
"""

import re
from contextlib import suppress

from ...domain.quantities import duration
from ...domain.redaction import printable
from ...domain.services.exits import signal_name
from ...domain.services.facts import Fact
from ...ports import Host, HostError
from .commands import Commands
from .times import wall_clock
from .unit_files import is_packaged
from .units import Moment, Unit, number

# The stragglers of a start script are gone sooner than this.
_LIVED_SECONDS = 1.0
_SAME_MOMENT = 2.0
_HIERARCHIES = ("/sys/fs/cgroup", "/sys/fs/cgroup/unified")


def lost_daemon(host: Host, commands: Commands, unit: Unit, moment: Moment) -> Fact | None:
    if unit.get("SubState") != "exited":
        return None
    evidence = seen_to_end(unit)
    if not evidence and turned_exited_late(unit) and not _was_reloaded(commands, unit, moment):
        evidence = f"its last process ended {duration(_until(unit, 'StateChange'))} after it had started"
    if not evidence and _left_an_empty_group(host, unit):
        evidence = "processes outlived its start command, and its control group is now empty"
    return Fact(name="systemd.daemon_lost", evidence=(f"SubState=exited: {evidence}",)) if evidence else None


def seen_to_end(unit: Unit) -> str | None:
    """How its daemon ended, if systemd was watching that process."""
    how, status = number(unit, "ExecMainCode"), number(unit, "ExecMainStatus") or 0
    if unit.get("Type") == "oneshot" or not how:
        return None
    if how != 1:
        return f"its main process was ended by {signal_name(status)}"
    if unit.get("Type") == "forking" and (unit.get("PIDFile") or _until(unit, "ExecMainExit") >= _LIVED_SECONDS):
        return f"its main process exited with code {status}"
    return None


def turned_exited_late(unit: Unit) -> bool:
    return unit.get("Type") == "forking" and _until(unit, "StateChange") >= _LIVED_SECONDS


def _until(unit: Unit, stamp: str) -> float:
    """Seconds from when it became active to one of its timestamps."""
    began = number(unit, "ActiveEnterTimestampMonotonic")
    return ((number(unit, f"{stamp}TimestampMonotonic") or 0) - began) / 1e6 if began else 0


def _was_reloaded(commands: Commands, unit: Unit, moment: Moment) -> bool:
    """Whether its last change of state was a reload. systemd forgets of one at the next daemon-reload."""
    if unit.get("CanReload") != "yes":
        return False
    reloads = [wall_clock(text) or 0 for text in re.findall(r"stop_time=\[(.*?)\]", unit.get("ExecReload", ""))]
    with suppress(HostError):
        reloads += [entry.at for entry in commands.last_job(unit["Id"], "reload")]
    changed = moment.of(unit, "StateChange") or 0
    return any(abs(at - changed) < _SAME_MOMENT for at in reloads)


def _left_an_empty_group(host: Host, unit: Unit) -> bool:
    """A packaged unit would not start a daemon in this way, but may well leave a task to finish by itself."""
    if not unit.get("ControlGroup") or is_packaged(unit.get("FragmentPath", "")):
        return False
    for hierarchy in _HIERARCHIES:
        with suppress(HostError):
            group = hierarchy + unit["ControlGroup"]
            if "populated 0" not in host.tail(f"{group}/cgroup.events", limit=256, scrub=printable).text:
                return False
            # At a daemon-reload, systemd 247 makes a group anew for every unit. Nothing has ever run in those.
            return bool(re.search(r"usage_usec [1-9]", host.tail(f"{group}/cpu.stat", limit=4096).text))
    return False
