"""What a unit's settings say about its log: which values to mask in it, and which files it goes to."""

import re
import shlex
from contextlib import suppress

from ...ports.host import Host, HostError
from . import units
from .units import Unit, environment_files

_SMALL_FILE = 64 << 10
_OUTPUT_FILE = re.compile(r"(?m)^[ \t]*Standard(Output|Error)[ \t]*=[ \t]*(?:(?:append|file|truncate):(\S+))?")


def without_environment(text: str) -> str:
    return re.sub(r"(?m)^Environment=.*\n?", "", units.scrub(text))


def environment(host: Host, unit: Unit, details: Unit, inherited: list[str]) -> dict[str, str]:
    """The unit's variables, read only so that their values can be masked."""
    assignments = [line.replace("=$'", "='", 1) for line in inherited]
    with suppress(ValueError):
        assignments += shlex.split(details.get("Environment", ""))
    for path, _ in environment_files(unit):
        with suppress(HostError):
            assignments += host.tail(path, limit=_SMALL_FILE, scrub=lambda _: "").text.split("\n")
    pairs = (assignment.partition("=") for assignment in assignments if not assignment.lstrip().startswith("#"))
    return {name.strip(): value.strip().strip("\"'") for name, _, value in pairs}


def output_files(host: Host, details: Unit) -> dict[str, str]:
    """`systemctl show` says that output goes to a file but not to which; the unit's own files do."""
    if not {details.get("StandardOutput"), details.get("StandardError")} & {"append", "file", "truncate"}:
        return {}

    def settings(text: str) -> str:
        return "\n".join(found[0] for found in _OUTPUT_FILE.finditer(text))

    name = details["Id"].removesuffix(".service")
    specifiers = {"%h": host.caller().home, "%n": details["Id"], "%N": name, "%i": name.partition("@")[2]}
    paths: dict[str, str] = {}
    for file in [details.get("FragmentPath", ""), *details.get("DropInPaths", "").split()]:
        with suppress(HostError):
            for stream, path in _OUTPUT_FILE.findall(host.tail(file, limit=_SMALL_FILE, scrub=settings).text):
                paths["stdout" if stream == "Output" else "stderr"] = re.sub(
                    "%.", lambda found: specifiers.get(found[0], found[0]), path
                )
    return {stream: path for path, stream in {path: stream for stream, path in paths.items()}.items()}
