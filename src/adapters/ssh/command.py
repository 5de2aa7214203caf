"""The ssh command line. Nothing on it comes from a request, so no name ever passes through a shell."""

import os
import stat
from contextlib import suppress
from hashlib import sha256

from ..config.file import HostEntry

COPY = ".local/share/agent-nurse/nurse.pyz"
"""Where `nurse hosts install` puts nurse, under the home of the user who logs in."""
NOT_FOUND = 127

# Both scripts are one word in single quotes without a backslash, which every login shell passes on as it is.
# A command run over ssh has a short PATH, without the folder into which pipx and pip install for a user.
_FIND_AND_SERVE = (
    f'sh -c \'for n in "$HOME/{COPY}" nurse "$HOME/.local/bin/nurse"; '
    f'do command -v "$n" >/dev/null && exec "$n" serve; done; exit {NOT_FOUND}\''
)
RUN_PYTHON = (
    "sh -c 'for p in python3 python3.14 python3.13 python3.12 python3.11; "
    'do "$p" -c "import sys; sys.exit(sys.version_info < (3, 11))" 2>/dev/null && exec "$p" -I -; done; '
    f"exit {NOT_FOUND}'"
)

# ssh keeps the first value that it is given for an option. These come before the owner's, and the defaults after.
# None of them concerns host keys, which are checked as the owner has set it up.
_FIXED = ("BatchMode=yes", "RemoteCommand=none", "ClearAllForwardings=yes", "PermitLocalCommand=no")
_DEFAULTS = ("ServerAliveInterval=5", "ServerAliveCountMax=2", "LogLevel=ERROR", "ForwardAgent=no", "ForwardX11=no")
_UNSHARED = ("ControlMaster=no", "ControlPath=none")
_CONNECT_SECONDS = 8
"""Time for a lost first packet to be sent again three times."""
_LONGEST_FOLDER = 36
"""A socket's path has 104 bytes on macOS. Its name here takes 50, and ssh adds 17 while it makes it."""


def serve_command(entry: HostEntry) -> str:
    """What the host's shell is given."""
    return _FIND_AND_SERVE if finds_the_copy(entry) else f"{entry.command} serve"


def finds_the_copy(entry: HostEntry) -> bool:
    return entry.command.strip() == "nurse"


def ssh_argv(entry: HostEntry, command: str, *, socket: str | None) -> list[str]:
    """With a `socket` the connection is shared through it, and kept for a minute after its last use."""
    sharing = ("ControlMaster=auto", f"ControlPath={socket}", "ControlPersist=60") if socket else ()
    fixed = (*_FIXED, *(() if socket else _UNSHARED))
    defaults = (f"ConnectTimeout={min(_CONNECT_SECONDS, int(entry.timeout_seconds))}", *_DEFAULTS, *sharing)
    options = [*(f"-o{one}" for one in fixed), *entry.ssh_options, *(f"-o{one}" for one in defaults)]
    return ["ssh", "-T", *options, "--", entry.ssh, command]


def control_socket(entry: HostEntry, owner: str) -> str | None:
    """Where this entry's connection is shared, or None if there is no folder that only this user can reach.

    A live connection ignores options, so each set of them, and each state folder as `owner`, has its own. ssh
    replaces %C by a hash of the user, address and port that the destination comes to.
    """
    digest = sha256(repr((owner, entry.ssh, entry.ssh_options)).encode()).hexdigest()[:8]
    for base in (os.environ.get("XDG_RUNTIME_DIR", ""), "/tmp"):
        folder = f"{base}/nurse-ssh-{os.getuid()}"
        is_plain = folder.replace("/", "").replace("-", "").replace("_", "").isalnum() and folder.isascii()
        if base.startswith("/") and is_plain and len(folder) <= _LONGEST_FOLDER and _is_private(folder):
            return f"{folder}/{digest}-%C"
    return None


def _is_private(folder: str) -> bool:
    with suppress(OSError):
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        info = os.lstat(folder)
        return stat.S_ISDIR(info.st_mode) and info.st_uid == os.getuid() and not info.st_mode & 0o077
    return False
