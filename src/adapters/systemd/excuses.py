"""Units that systemd shows as failed, or as enabled and not running, although nothing is wrong."""

import posixpath
import re
from contextlib import suppress

from ...ports.host import Host, HostError, reading
from .commands import Commands
from .units import STOP_REQUESTED, Unit, may_begin_its_own_stop, number, programs, was_stopping_at_its_exit

_AT_REST = {"ActiveState": "inactive", "SubState": "dead", "Result": "success", "NRestarts": "0"}
_PM2_TITLE = re.compile(r"PM2 v[\w.-]+: God Daemon(?: \(.*\))?")
# What comes of `pm2 resurrect` when it starts no daemon, and of systemd trying that again.
_NO_NEW_DAEMON = ("protocol", "timeout", "start-limit-hit")


def excused(host: Host, commands: Commands, unit: Unit) -> Unit:
    """The unit as it is to be judged."""
    if exited_while_stopping(unit) and (not may_begin_its_own_stop(unit) or _has_a_stop_job(commands, unit)):
        return {**unit, **_AT_REST, STOP_REQUESTED: "yes"}
    if unit.get("ActiveState") == "failed" and was_stopping_at_its_exit(unit) and _has_a_stop_job(commands, unit):
        return {**unit, STOP_REQUESTED: "yes"}  # It had to be killed, which is a fault, but no surprise.
    if _is_idle_pm2_unit(unit) and _pm2_runs(host, unit["PIDFile"]):
        return {**unit, **_AT_REST, "UnitFileState": "static", "ExecMainCode": "0"}
    return unit


def exited_while_stopping(unit: Unit) -> bool:
    """Whether its only failure is its exit code, and it was being stopped before it exited."""
    ending = tuple(unit.get(key) for key in ("ActiveState", "Result", "ExecMainCode"))
    has_failed = ending == ("failed", "exit-code", "1") and bool(number(unit, "ExecMainStatus"))
    return has_failed and was_stopping_at_its_exit(unit)


def _has_a_stop_job(commands: Commands, unit: Unit) -> bool:
    """Whether the journal shows that its last run was asked to stop."""
    with suppress(HostError):
        return any(entry.invocation == unit.get("InvocationID") for entry in commands.last_job(unit["Id"], "stop"))
    return False


def _is_idle_pm2_unit(unit: Unit) -> bool:
    """Whether it is the unit that `pm2 startup` writes, and has started no daemon."""
    state = unit.get("ActiveState")
    idle = state == "inactive" or (state == "failed" and unit.get("Result") in _NO_NEW_DAEMON)
    if not idle or not unit.get("PIDFile") or unit.get("LoadState") != "loaded":
        return False
    return unit["Id"].startswith("pm2-") or "pm2" in map(posixpath.basename, programs(unit, "ExecStart"))


def _pm2_runs(host: Host, pid_file: str) -> bool:
    """The file may be another user's, and systemd deletes it when the unit fails. The daemon's title names its home."""
    with suppress(HostError, ValueError):
        pid = int(host.tail(pid_file, limit=32).text)
        if _titles(host.tail(f"/proc/{pid}/cmdline", limit=4096, scrub=_titles).text):
            return True
    with suppress(HostError):
        listing = reading(host, "pm2 daemons").run(["ps", "-ewwo", "args="], timeout=3, limit=4 << 20, scrub=_titles)
        return f"({posixpath.dirname(pid_file)})" in _titles(listing.stdout)
    return False


def _titles(command_lines: str) -> str:
    return "\n".join(found[0] for line in command_lines.split("\n") if (found := _PM2_TITLE.match(line)))
