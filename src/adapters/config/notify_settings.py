"""The channels of config.toml, as the notify adapter asks for them."""

from pathlib import Path

from .file import Notify, read_config


def usable_notify(folder: Path) -> Notify:
    return read_config(folder).channels()
