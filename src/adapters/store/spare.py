"""Snapshots that outlast a full or unwritable state folder, by keeping a spare copy in memory-backed storage.

Without one, a check that cannot store what it saw would find the same news, and send it, every time it ran.
"""

import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from ...domain.errors import NurseError
from ...ports import Snapshots
from .snapshots import FileSnapshots

SPARE_ROOT = Path("/dev/shm")
"""Unlike the runtime folder, it is the same for a timer, a cron job and a shell."""


class SparedSnapshots:
    """Wraps the `usual` snapshots of `folder`. `fault` says why one could not be stored there.

    If the spare copy cannot be stored either, this object holds it.
    """

    def __init__(self, usual: Snapshots, folder: Path | None) -> None:
        self._usual, self._folder, self._lock = usual, folder, Lock()
        checksum = zlib.crc32(os.fsencode(os.path.abspath(folder or "")))
        self._spare = SPARE_ROOT / f"nurse-{os.getuid()}-{checksum:08x}"
        self._unstored: dict[str, dict[str, Any]] = {}
        self.fault: NurseError | None = None

    @contextmanager
    def edit(self, name: str) -> Iterator[dict[str, Any]]:
        with self._lock, ExitStack() as usual:
            fault, document = None, dict[str, Any]()
            try:
                document = usual.enter_context(self._usual.edit(name))
            except NurseError as error:
                fault = error
                document = dict(self._usual.peek(name))
            document |= self._unstored.get(name) or self._spare_copy(name)
            yield document
            try:
                usual.close()
            except NurseError as error:
                fault = error
            self._unstored.pop(name, None)
            if fault is None:
                self._discard(name)
            else:
                self.fault = fault
                self._keep(name, document)

    def peek(self, name: str) -> Mapping[str, Any]:
        return {**self._usual.peek(name), **(self._unstored.get(name) or self._spare_copy(name))}

    def _spare_copy(self, name: str) -> dict[str, Any]:
        """Empty if there is none, or the usual one has been written since."""
        with suppress(OSError, NurseError):
            if self._folder is not None and self._is_private():
                usual, spare = (folder / f"{name}.json" for folder in (self._folder, self._spare))
                if spare.stat().st_mtime >= (usual.stat().st_mtime if os.path.exists(usual) else 0):
                    with FileSnapshots(self._spare).edit(name) as kept:
                        return kept
        return {}

    def _keep(self, name: str, document: dict[str, Any]) -> None:
        with suppress(OSError, NurseError):
            self._spare.mkdir(mode=0o700, exist_ok=True)
            if self._is_private():
                with FileSnapshots(self._spare).edit(name) as kept:
                    kept.update(document)
                return
        self._unstored[name] = document

    def _discard(self, name: str) -> None:
        with suppress(OSError):
            if self._is_private():
                (self._spare / f"{name}.json").unlink()

    def _is_private(self) -> bool:
        """Whether the spare folder is this user's alone. Anyone could have made a folder or a link of its name."""
        info = self._spare.lstat()
        return info.st_uid == os.getuid() and not info.st_mode & 0o077
