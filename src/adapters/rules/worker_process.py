"""Starts the worker, exchanges messages with it, and ends it. worker.py describes the messages."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from signal import SIGKILL
from typing import Any

import attrs

_PATIENCE = 5.0
"""Seconds of silence after which the worker counts as hung. It starts in 0.1 s and keeps its own deadlines, so
only a stalled machine comes near this."""


class WorkerProcess:
    """One thread at a time may use it. Starting it and asking it raise OSError if it fails or hangs."""

    def __init__(self) -> None:
        script, libraries = Path(__file__).with_name("start_worker.py"), Path(attrs.__file__).parents[1]
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(_PATIENCE)
        with theirs:
            try:
                # -P and -S keep the script's folder and the site's start-up hooks out of the worker.
                self._process = subprocess.Popen(
                    [sys.executable or "python3", "-P", "-S", script, libraries],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            except OSError:
                self._socket.close()
                raise
        self._answers = self._socket.makefile("rb")
        self._ready = False

    def ask(self, request: Mapping[str, object]) -> dict[str, Any]:
        """Send a request and wait for its answer. Other threads run meanwhile."""
        if not self._ready:
            self._receive()
            self._ready = True
        self._socket.sendall(json.dumps(request).encode() + b"\n")
        return self._receive()

    def close(self) -> None:
        """End the worker and any copy that it has forked."""
        with suppress(OSError):
            os.killpg(self._process.pid, SIGKILL)
        self._process.wait()
        self._answers.close()
        self._socket.close()

    def _receive(self) -> dict[str, Any]:
        try:
            answer: dict[str, Any] = json.loads(self._answers.readline())
        except ValueError:
            raise OSError("it ended without an answer") from None
        return answer
