"""Keeps a read from opening what is no file, or is not nurse's to read.

A log's path may name a pipe or a terminal, or be a link to one. And any service may name Hermes' own `.env`.
"""

import os
import stat
from pathlib import Path

from ...ports.host import HostError

_OWN_STREAMS = ("/dev/std", "/dev/fd/")


def check_it_may_be_read(path: str) -> None:
    """Raises HostError or OSError. A link to /dev/stdout is refused even where nurse's own output is a file."""
    mode, target = os.lstat(path).st_mode, path
    if stat.S_ISLNK(mode) and not any(name.startswith(_OWN_STREAMS) for name in (path, os.readlink(path))):
        mode, target = os.stat(path).st_mode, os.path.realpath(path)
    if not stat.S_ISREG(mode):
        raise HostError("failed", f"{path} is not a regular file")
    if any(os.path.basename(one).startswith(".env") and _is_of_hermes(Path(one).parent) for one in (path, target)):
        raise HostError("denied", f"{path} holds Hermes' own secrets, and is never read")


def _is_of_hermes(folder: Path) -> bool:
    """Whether it is a home of Hermes or its program's folder. Another user's may have any name, but has a SOUL.md."""
    own, real = Path(os.environ.get("HERMES_HOME") or "~/.hermes").expanduser().resolve(), folder.resolve()
    is_named_so = not {".hermes", "hermes-agent"}.isdisjoint((folder.name, real.name))
    return is_named_so or real == own or os.path.exists(folder / "SOUL.md")
