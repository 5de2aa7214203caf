"""Where state lives, and how its files are read and written."""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...domain.encoding import decode

_MAX_TOML = 1 << 20


def state_folder(environ: Mapping[str, str]) -> Path:
    """One folder for the plugin, the command and the MCP server, so that they share cooldowns."""
    home = Path(environ.get("HOME") or os.path.expanduser("~"))
    if own := environ.get("NURSE_DATA_DIR"):
        return Path(own).expanduser()
    if hermes := environ.get("HERMES_HOME"):
        return Path(hermes).expanduser() / "plugin-data" / "nurse"
    if plugin := environ.get("HERMES_PLUGIN_DATA_DIR"):
        return Path(plugin).expanduser()
    if os.path.isdir(home / ".hermes"):
        return home / ".hermes" / "plugin-data" / "nurse"
    return Path(environ.get("XDG_STATE_HOME") or home / ".local" / "state") / "nurse"


def write_private(path: Path, data: bytes) -> None:
    """Replace `path` whole or not at all, readable by its owner alone."""
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe is written to, never replaced
        path.write_bytes(data)
        return
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
        os.replace(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


def read_toml(path: Path) -> dict[str, Any]:
    """Read a file that a person wrote, in whatever encoding their editor chose. Raises OSError or ValueError."""
    if path.exists() and not path.is_file():
        raise ValueError("it is not a regular file")
    with path.open("rb") as file:
        data = file.read(_MAX_TOML + 1)
    if len(data) > _MAX_TOML:
        raise ValueError("it is over 1 MB")
    return tomllib.loads("\n".join(re.split(r"\r\n?|\n", decode(data))))
