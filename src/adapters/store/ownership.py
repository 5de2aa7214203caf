"""Lets root use another user's folder as that user.

While the thread has that user's identity, whatever it makes is theirs, SQLite's journals included, and the kernel
refuses it any write that they could not make themselves, wherever their links lead.
"""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

_MOST_STEPS = 1000
"""Folders and links on the way to one folder. More can only be a loop of links."""
_CAPABILITY_VERSION, _CAP_DAC_READ_SEARCH = 0x20080522, 1 << 2
_KAUTH_ID_NONE = 0xFFFFFFFF - 100


def as_owner(folder: Path, *names: str) -> AbstractContextManager[None]:
    """A block in which this thread uses the files of these `names` as the owner of `folder`. Raises OSError.

    It changes nothing unless root is using a folder that is, or would be made in, someone else's. Any of the files
    that root left there earlier is given to the owner. Threads and programs must not be started in the block.
    """
    if os.geteuid() != 0:
        return nullcontext()
    with ExitStack() as opened:
        owner, descriptor = _find(folder, opened)
        if owner.st_uid == 0:
            return nullcontext()
        if descriptor is not None:
            for name in names:
                _hand_over(descriptor, name, owner)
    return (_on_macos if sys.platform == "darwin" else _on_linux)(owner.st_uid, owner.st_gid)


def _find(folder: Path, opened: ExitStack) -> tuple[os.stat_result, int | None]:
    """The status of what decides whose `folder` is, and a descriptor if that is the folder itself.

    Otherwise it is the first link on the way that is not root's, or the last folder on the way that exists. Each
    step is opened from the one before, so that none can be swapped for a link meanwhile.
    """
    steps, here = list(reversed(folder.absolute().parts)), None
    for _ in range(_MOST_STEPS):
        if not steps:
            return os.stat(".", dir_fd=here), here
        name = steps.pop()
        try:
            info = os.lstat(name, dir_fd=here)
        except FileNotFoundError:
            return os.stat(".", dir_fd=here), None
        if not stat.S_ISLNK(info.st_mode):
            here = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=here)
            opened.callback(os.close, here)
        elif info.st_uid != 0:
            return info, None
        else:
            target = os.readlink(name, dir_fd=here)
            unchanged = os.path.samestat(info, os.lstat(name, dir_fd=here))
            steps += reversed(Path(target).parts) if unchanged else [name]
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def _hand_over(folder: int, name: str, owner: os.stat_result) -> None:
    """Give a file of root's to `owner`, unless it has a name elsewhere too. Raises OSError for a symbolic link."""
    with suppress(FileNotFoundError), ExitStack() as opened:
        info = os.lstat(name, dir_fd=folder)
        if stat.S_ISLNK(info.st_mode):
            raise PermissionError(errno.EPERM, "it is a link, which root does not follow in another user's folder")
        # Only then is it opened, since closing a file drops the locks that SQLite holds on it in this process.
        if info.st_uid == 0 and info.st_nlink == 1 and stat.S_ISREG(info.st_mode):
            file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            opened.callback(os.close, file)
            if os.path.samestat(info, os.fstat(file)):
                os.fchown(file, owner.st_uid, owner.st_gid)


@contextmanager
def _on_linux(uid: int, gid: int) -> Iterator[None]:
    """The thread keeps root's right to search folders, since the owner may reach this one by another path."""
    import ctypes

    libc = ctypes.CDLL(None)
    group, user = libc.setfsgid(gid), libc.setfsuid(uid)
    try:
        if libc.setfsuid(uid) != ctypes.c_int(uid).value:  # It returns the previous id, and never an error.
            raise PermissionError(errno.EPERM, "root may not act as the folder's owner")
        header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
        if libc.capget(header, sets) == 0:
            sets[0] |= sets[1] & _CAP_DAC_READ_SEARCH  # The effective set, and the permitted one
            libc.capset(header, sets)
        yield
    finally:
        libc.setfsuid(user)
        libc.setfsgid(group)


@contextmanager
def _on_macos(uid: int, gid: int) -> Iterator[None]:
    import ctypes

    become = ctypes.CDLL(None).pthread_setugid_np
    if become(uid, gid) != 0:
        raise PermissionError(errno.EPERM, "root may not act as the folder's owner")
    try:
        yield
    finally:
        become(_KAUTH_ID_NONE, _KAUTH_ID_NONE)
