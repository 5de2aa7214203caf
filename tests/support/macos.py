"""Runs nurse in the box as it would run on macOS: with no /proc, no `ss` and none of systemd's programs.

`ps` and `lsof` are the real ones, but call pm2's daemon `node`, as they do there.
"""

import json
import os
import shutil
import stat
import tempfile
from pathlib import Path

from .box import NURSE, sh

_KEPT = ("sh", "grep", "cat", "stat", "pgrep")
_WITH_PROC = """#!/bin/bash
set -o pipefail
PATH=/usr/bin:/bin
unshare --mount --mount-proc {name} "$@" | sed -E '/God Daemon/! s/PM2 v.*/node/'
"""
_HIDING = """
mount -t tmpfs none /proc; mount -t tmpfs none /run/systemd
mount -t overlay -o "lowerdir=$0/hidden:/usr/bin" none /usr/bin
PATH=$0 exec "$@"
"""


class Mac:
    def __init__(self):
        self.programs = Path(tempfile.mkdtemp(dir="/run"))
        (self.programs / "hidden").mkdir()
        for name in ("ss", "systemctl", "journalctl"):
            os.mknod(self.programs / "hidden" / name, stat.S_IFCHR)  # An overlay's mark for a deleted file
        for name in _KEPT:
            (self.programs / name).symlink_to(shutil.which(name))
        for name in ("ps", "lsof"):
            (self.programs / name).write_text(_WITH_PROC.format(name=name))
            (self.programs / name).chmod(0o755)

    def run(self, *words):
        return sh("unshare", "--mount", "sh", "-ec", _HIDING, self.programs, NURSE, *words, check=False)

    def nurse(self, *words):
        return json.loads(self.run(*words, "--json").stdout)
