"""What can be used of `[notify]` in a config.toml that may have a mistake."""

import re
from contextlib import suppress
from pathlib import Path

from ...domain.errors import NurseError
from ..store.files import MAX_TOML_BYTES, read_file
from ..store.streams import as_text
from .file import Notify, usable_section


def usable_notify(folder: Path) -> Notify:
    """The section, even if the file has a mistake elsewhere: that is just when alerts should not fall silent.

    Raises NurseError if the file may be meant to have one, and that cannot be used.
    """
    try:
        return usable_section(folder, "notify").notify
    except NurseError:
        with suppress(OSError, ValueError):
            text = as_text(read_file(folder / "config.toml", MAX_TOML_BYTES))
            if not re.search(r"(?im)^[^#\n]*\b(?:notif|urls\b|command\b)", text):
                return Notify()
        raise
