"""Reads a unit's own files, for what `systemctl show` does not tell: above all, which files its log goes to."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ...domain.redaction import one_line, with_stand_ins
from ...ports.host import Host, HostError
from .units import Unit

_UNIT_FILE_LIMIT = 1 << 20
_OUTPUT_FILE = re.compile(r"(?m)^[ \t]*Standard(Output|Error)[ \t]*=[ \t]*(?:(?:append|file|truncate):(\S+))?")


def unit_files(host: Host, unit: Unit) -> Iterator[str]:
    """The text of the unit's file and of each drop-in that can be read. Only output settings are recorded."""

    def output_settings(text: str) -> str:
        return with_stand_ins("\n".join(found[0] for found in _OUTPUT_FILE.finditer(text)))

    for file in filter(None, [unit.get("FragmentPath"), *unit.get("DropInPaths", "").split()]):
        with suppress(HostError):
            yield host.tail(file, limit=_UNIT_FILE_LIMIT, scrub=output_settings).text


def expand(host: Host, unit: Unit, text: str) -> str:
    """Replace the commonest specifiers, such as `%i`. Any other stays as it is."""
    name = unit["Id"].removesuffix(".service")
    specifiers = {"%h": host.caller().home, "%n": unit["Id"], "%N": name, "%i": name.partition("@")[2], "%%": "%"}
    return re.sub("%.", lambda found: specifiers.get(found[0], found[0]), text)


def logs_to_files(unit: Unit) -> bool:
    return bool({unit.get("StandardOutput"), unit.get("StandardError")} & {"append", "file", "truncate"})


def output_files(host: Host, details: Unit) -> dict[str, str]:
    """The file of each stream. `systemctl show` says that output goes to a file, but not to which."""
    if not logs_to_files(details):
        return {}
    paths: dict[str, str] = {}
    for text in unit_files(host, details):
        for stream, path in _OUTPUT_FILE.findall(text):
            paths["stdout" if stream == "Output" else "stderr"] = expand(host, details, path)
    return {stream: path for path, stream in {path: stream for stream, path in paths.items()}.items()}


def lost_output(host: Host, details: Unit, files: Mapping[str, str]) -> Iterator[str]:
    """A warning for what the unit prints that cannot be read: it is thrown away, or its file is gone."""
    output, errors = details.get("StandardOutput"), details.get("StandardError")
    if errors == "null" or (output == "null" and errors == "inherit") or "/dev/null" in files.values():
        yield (
            "Its error output goes to /dev/null, so its log cannot say why it failed. "
            "Set `StandardError=journal` in its unit, and start it again."
        )
    for path in files.values():
        try:
            host.stat(path)
        except HostError as error:
            if error.kind == "missing":
                yield one_line(f"Its log file {path} does not exist.")
