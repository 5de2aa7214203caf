"""Types at a program as a person would."""

import os
import pty
import select
import subprocess
import termios
import time

from agent_nurse.domain.redaction import printable


class Terminal:
    """A program in a pseudo-terminal."""

    def __init__(self, *argv, env=None, cwd=None):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (50, 200))
        self.process = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=cwd)
        os.close(theirs)
        self._unread = self.screen = ""

    def expect(self, text, seconds=60):
        deadline = time.monotonic() + seconds
        while text not in self._unread:
            assert time.monotonic() < deadline, f"{text!r} never appeared in: {self.screen[-3000:]}"
            self._read(0.1)
        self._unread = self._unread.partition(text)[2]

    def _read(self, seconds):
        if select.select([self._ours], [], [], seconds)[0]:
            chunk = printable(os.read(self._ours, 65536).decode(errors="replace"))
            self._unread += chunk
            self.screen += chunk

    def type(self, *keys):
        for key in keys:
            pause = time.monotonic() + 0.4
            while time.monotonic() < pause:
                self._read(0.05)
            self._unread = ""
            os.write(self._ours, key.encode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)
