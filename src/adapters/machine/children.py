"""Runs a child process, without a shell and in a session of its own, so that all it starts can be ended with it."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

from .clock import seconds_until

STDERR_KEPT = 8192
"""So many bytes are kept of each end of standard error."""
_CHUNK = 1 << 16
_REAP_SECONDS = 0.5
"""A killed process is gone at once, unless it waits on a dead disk. That one is left behind."""


class Child:
    """A running program. Making one raises OSError if it cannot be started. Deadlines are on `time.monotonic`.

    `env` is added to this process's variables. Its input is empty unless it is `fed`, and what it prints is
    thrown away unless it is `heard`. Leaving a `with` block ends its group, unless it has been seen to exit.
    """

    def __init__(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        fed: bool = False,
        heard: bool = True,
    ) -> None:
        self._process = process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE if fed else subprocess.DEVNULL,
            stdout=subprocess.PIPE if heard else subprocess.DEVNULL,
            stderr=subprocess.PIPE if heard else subprocess.DEVNULL,
            bufsize=0,
            cwd=cwd,
            env={**os.environ, **env} if env else None,
            start_new_session=True,
        )
        self.stdout, self.stderr = bytearray(), bytearray()
        """What it has printed so far. The caller may take from the front of `stdout`."""
        outputs = ((process.stdout, self.stdout), (process.stderr, self.stderr))
        self._outputs = {pipe.fileno(): kept for pipe, kept in outputs if pipe}
        self._unsent = memoryview(b"")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end(group=self._process.returncode is None)

    @property
    def is_printing(self) -> bool:
        """Whether its standard output is still open."""
        return any(kept is self.stdout for kept in self._outputs.values())

    def feed(self, data: bytes) -> None:
        """Give it all of its input. That is written while it is waited for, and then closed."""
        self._unsent = memoryview(data)

    def read(self, deadline: float) -> None:
        """Wait until it prints, takes input or closes a pipe. Raises TimeoutError if the deadline has passed."""
        self._poll(seconds_until(deadline))

    def finish(self, deadline: float, limit: int = 0) -> int | None:
        """Its exit code, or None as soon as it has printed more than `limit` bytes. Raises TimeoutError."""
        while (self._outputs or self._unsent) and len(self.stdout) <= limit:
            self.read(deadline)
        if len(self.stdout) > limit:
            return None
        if (code := self.exit_code(max(deadline - time.monotonic(), 0.1))) is None:
            raise TimeoutError
        return code

    def exit_code(self, seconds: float) -> int | None:
        """None if it still runs after so long. Its pipes are not waited for, since what it started may hold them."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self._poll(0)
        return self._process.returncode

    def end(self, *, group: bool) -> None:
        """Kill it, alone or with its `group`, and close its pipes."""
        process = self._process
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL) if group else process.kill()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_REAP_SECONDS)
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            pipe.close()

    def _poll(self, seconds: float) -> None:
        waiting, stdin = select.poll(), self._process.stdin
        for descriptor in self._outputs:
            waiting.register(descriptor, select.POLLIN)
        if stdin and self._unsent:
            waiting.register(stdin, select.POLLOUT)
        for descriptor, _ in waiting.poll(seconds * 1000):
            if descriptor not in self._outputs:
                self._write(descriptor)
            elif chunk := os.read(descriptor, _CHUNK):
                self._outputs[descriptor] += chunk
            else:
                del self._outputs[descriptor]
        del self.stderr[STDERR_KEPT:-STDERR_KEPT]

    def _write(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent[:_CHUNK]) :]
        except BlockingIOError:
            return
        except OSError:  # It has stopped reading. What it printed, or its exit code, will say why.
            self._unsent = memoryview(b"")
        if not self._unsent and self._process.stdin:
            self._process.stdin.close()
