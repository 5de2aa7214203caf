"""The Snapshots port: JSON files in the state folder, or a dictionary."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from ...domain.errors import NurseError
from .files import write_private

VERSION = 1
_LOCK_WAIT = 15.0


class FileSnapshots:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def edit(self, name: str) -> Iterator[dict[str, Any]]:
        path = self._folder / f"{name}.json"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(os.open(self._folder / f".{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)) as lock:
                _acquire(lock.fileno())
                document = _read(path)
                before = json.dumps(document)
                yield document
                if json.dumps(document) != before:
                    write_private(path, json.dumps({"version": VERSION, "data": document}).encode())
        except OSError as error:
            raise NurseError(
                f"Cannot keep {path}: {error.strerror or error}.",
                "Make the folder writable, or set NURSE_DATA_DIR to one that is.",
            ) from error


def _acquire(descriptor: int) -> None:
    deadline = time.monotonic() + _LOCK_WAIT
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise TimeoutError("another process holds its lock") from None
            time.sleep(0.01)


def _read(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        stored = None
    version = stored.get("version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise NurseError(f"{path} was written by a newer release.", "Upgrade agent-nurse, or move the file away.")
    if version == VERSION and isinstance(data := stored.get("data"), dict):
        return data
    # A snapshot can be taken again, so a damaged one is set aside instead of stopping every later run.
    path.replace(path.with_suffix(".damaged"))
    return {}


class MemorySnapshots:
    def __init__(self, documents: dict[str, dict[str, Any]] | None = None) -> None:
        self._documents = {name: json.dumps(document) for name, document in (documents or {}).items()}
        self._lock = Lock()

    @contextmanager
    def edit(self, name: str) -> Iterator[dict[str, Any]]:
        with self._lock:
            document = json.loads(self._documents.get(name, "{}"))
            yield document
            self._documents[name] = json.dumps(document)
