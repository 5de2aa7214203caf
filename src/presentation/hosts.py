"""How the other hosts stand, and the installing of nurse on one, as text and as JSON."""

from collections.abc import Iterator, Sequence

from ..domain.advice import Reader
from ..domain.hosts.values import HostStatus, Installation
from ..domain.quantities import size
from .results import Json
from .style import Style

_NONE = 'No host is set. Add one to config.toml, such as [hosts.web1] with ssh = "deploy@web1".'
_NOT_ASKED = "Run this in a terminal. An operator's own script may pass --yes."


def _status_json(status: HostStatus, reader: Reader) -> Json:
    unseen = status.unseen
    return {
        "name": status.name,
        "ssh": status.ssh,
        "reachable": status.reachable,
        "version": status.version,
        "state_folder": status.state_folder,
        "user": status.user,
        "read_only": status.read_only,
        "seconds": None if status.seconds is None else round(status.seconds, 2),
        "why": unseen and reader(unseen.why),
        "next_step": unseen and reader(unseen.next_step),
    }


def hosts_json(statuses: Sequence[HostStatus], reader: Reader) -> Json:
    warnings = [reader(warning) for status in statuses for warning in status.warnings]
    return {"success": True, "hosts": [_status_json(one, reader) for one in statuses], "warnings": warnings}


def render_hosts(statuses: Sequence[HostStatus], style: Style) -> str:
    if not statuses:
        return style.wrap(_NONE, "")
    rows = [("HOST", "SSH", "STATUS", "VERSION", "STATE FOLDER"), *map(_row, statuses)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    silent = [one.unseen for one in statuses if one.unseen]
    gaps = [style.caution(str(one), "Not seen: ") for one in silent]
    return "\n".join([style.paint(lines[0], "bold"), *lines[1:], *[""][: len(gaps)], *gaps])


def _row(status: HostStatus) -> tuple[str, ...]:
    said = "not seen" if status.unseen else "read-only" if status.read_only else "ok"
    return status.name, status.ssh or "-", said, status.version or "-", status.state_folder or "-"


def installation_json(done: Installation, reader: Reader) -> Json:
    silent = done.status and done.status.unseen
    result: Json = {
        "success": done.outcome == "installed" and not silent,
        "host": done.name,
        "outcome": done.outcome,
        "version": done.version,
        "path": done.path,
        "bytes": done.size,
        "status": done.status and _status_json(done.status, reader),
        "warnings": list(map(reader, done.warnings)),
    }
    if silent:
        error = f"It was copied, but does not answer. {reader(silent.why)}"
        return result | {"error": error, "next_step": reader(silent.next_step)}
    step = _NOT_ASKED if done.outcome == "planned" else "Run it again to be asked again."
    return result if result["success"] else result | {"error": "Nothing was copied.", "next_step": step}


def render_installation_plan(plan: Installation, style: Style) -> str:
    what = f"One file of {size(plan.size)}, at {plan.path}. It needs Python 3.11 or later, and no pip or root."
    lines = [
        style.paint(f"Plan: copy nurse {plan.version} to {plan.name} ({plan.ssh})", "bold"),
        style.wrap(f"{what} It takes the place of an earlier copy, and is used before any other nurse there.", "  "),
    ]
    return "\n".join([*lines, *(style.caution(one, "  Note: ") for one in plan.warnings)])


def render_installation(done: Installation, style: Style) -> str:
    return style.advise(" ".join(_outcome(done)), "")


def _outcome(done: Installation) -> Iterator[str]:
    if done.outcome != "installed":
        yield f"Nothing was copied. {_NOT_ASKED}" if done.outcome == "planned" else "Nothing was copied."
        return
    yield f"nurse {done.version} is on {done.name}, at {done.path}."
    if done.status and done.status.unseen:
        yield f"But it does not answer. {done.status.unseen}"
    elif done.status:
        yield f"Its state folder is {done.status.state_folder}. Try `nurse list --host {done.name}`."
