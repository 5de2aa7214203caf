"""The parts of config.toml that a list needs, read without loading code for a file that does not have them."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..adapters.store.files import MAX_TOML_BYTES, read_file
from ..adapters.store.streams import as_text
from ..domain.errors import NurseError

if TYPE_CHECKING:
    from ..domain.health.probes.values import Settings


def location(folder: Path | None, supervisor: str) -> str | None:
    """Where config.toml says that a supervisor is. Raises NurseError if that table is there and unusable."""
    text = ""
    with suppress(OSError, ValueError):  # The look at probes reports a file that cannot be read.
        text = as_text(read_file(folder / "config.toml", MAX_TOML_BYTES)) if folder else ""
    if supervisor not in text or not re.search(rf"""(?m)^[ \t]*\[?[ \t]*["']?{supervisor}["']?[ \t]*[\].=]""", text):
        return None
    from ..adapters.config.file import usable_section

    return usable_section(folder, supervisor).locations.get(supervisor)


def probe_settings(folder: Path) -> "Settings | None":
    """None if config.toml is absent, or is sound and has no `[services]`. Neither case loads any code for probes."""
    path = folder / "config.toml"
    try:
        read_file(path, MAX_TOML_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError):
        pass  # Loading it says why.
    from ..adapters.config.file import load_config

    try:
        entries = load_config(folder).services
    except NurseError as error:
        from ..adapters.config.probe_settings import usable_settings

        return usable_settings(path, error)
    if not entries:
        return None
    from ..domain.health.probes.values import Settings

    return Settings(entries=entries)


def may_have_hosts(folder: Path) -> bool:
    """False if config.toml surely names no other host. Finding that out loads nothing."""
    try:
        return (
            re.search(
                r"(?im)^[^#\r\n]*\b(?:hosts?|ssh)\b",
                as_text(read_file(folder / "config.toml", MAX_TOML_BYTES)).replace("\r", "\n"),
            )
            is not None
        )
    except (FileNotFoundError, NotADirectoryError):
        return False
    except (OSError, ValueError):
        return True
