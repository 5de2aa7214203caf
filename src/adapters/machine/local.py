"""This machine."""

import logging
import os
import pwd
import selectors
import signal
import socket
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO, TypeVar, cast

from ...background import Background, NoThreadError
from ...domain.redaction import redact
from ...ports.host import Caller, FileInfo, HostError, Output, Reply, Request, Scrub, Space, Tail
from ..store.streams import gunzip, read_chunks
from .regular_files import check_it_may_be_read

if TYPE_CHECKING:
    from ...ports.logs import FilePart
    from ...ports.prior_changes import Dates

T = TypeVar("T")
_LOG = logging.getLogger(__name__)

FILE_TIMEOUT = 5.0
_VARIABLES = ("PM2_HOME", "PM2_DAEMON_RPC_PORT", "XDG_RUNTIME_DIR", "SUPERVISORD_CONFIG")
_CHUNK = 1 << 16
_STDERR_LIMIT = 8192
_MAX_ENTRIES = 20_000
_MAX_UNPACKED = 128 << 20
"""The limit on a rotated gzip log. pm2-logrotate rotates at 10 MB, and logrotate is commonly set to 100 MB."""
_SOCKET_PATH_MAX = 108


@contextmanager
def _asking(what: str, request: str) -> Iterator[None]:
    """Logs one request to the machine and how long it took, but never its answer, which may hold secrets."""
    began, outcome = time.monotonic(), "answered"
    try:
        with _translated(what):
            yield
    except HostError as error:
        outcome = error.kind
        raise
    finally:
        _LOG.debug("%s: %s in %.0f ms", request, outcome, 1000 * (time.monotonic() - began))


@contextmanager
def _translated(what: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise HostError("missing", f"{what} does not exist") from error
    except PermissionError as error:
        raise HostError("denied", f"permission to use {what} is denied") from error
    except ConnectionRefusedError as error:
        raise HostError("refused", f"nothing listens on {what}") from error
    except NoThreadError as error:
        raise HostError("timeout", f"{what} was not read, since {error}") from error
    except (TimeoutError, subprocess.TimeoutExpired) as error:
        raise HostError("timeout", f"{what} did not answer in time") from error
    except (OSError, ValueError) as error:
        raise HostError("failed", f"{what}: {getattr(error, 'strerror', None) or error}") from error


class LocalHost:
    """Stores nothing, so it has no use for `scrub`."""

    def caller(self) -> Caller:
        variables = {name: os.environ[name] for name in _VARIABLES if os.environ.get(name)}
        if os.environ.get("DOCKER_HOST", "").startswith("unix://"):  # Any other is not used, and may hold a login.
            variables["DOCKER_HOST"] = os.environ["DOCKER_HOST"]
        return Caller(
            uid=os.getuid(),
            user=user_name(os.getuid()),
            pid=os.getpid(),
            home=os.path.expanduser("~"),
            variables=variables,
        )

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float,
        limit: int,
        env: Mapping[str, str] | None = None,
        scrub: Scrub = redact,
    ) -> Output:
        deadline = time.monotonic() + timeout
        with (
            _asking(argv[0], " ".join(argv)),
            subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            ) as process,
        ):
            try:
                stdout, stderr = _drain(process, deadline, limit)
                complete = len(stdout) <= limit
                code = process.wait(max(deadline - time.monotonic(), 0.1)) if complete else 0
            finally:
                if process.returncode is None:
                    with suppress(OSError):
                        os.killpg(process.pid, signal.SIGKILL)
        del stdout[limit:]  # A slice would copy megabytes.
        return Output(code=code, stdout=_text(stdout), stderr=_text(stderr), complete=complete)

    def exchange(
        self, path: str, request: str, *, timeout: float, limit: int, complete: Callable[[bytes], bool], scrub: Scrub
    ) -> str:
        deadline = time.monotonic() + timeout
        answer = bytearray()  # Adding to bytes would copy all that has come, again and again.
        with _asking(path, f"exchange with {path}"), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            _connect(connection, os.fsencode(path))
            connection.sendall(request.encode("latin-1"))
            while not complete(cast(bytes, answer)):
                connection.settimeout(_left(deadline))
                chunk = connection.recv(1 << 20)
                if not chunk:
                    raise HostError("failed", f"{path} closed before it had answered")
                answer += chunk
                if len(answer) > limit:
                    raise HostError("failed", f"{path} answered with more than {limit} bytes")
        return answer.decode("latin-1")

    def request(self, path: str, request: Request, *, timeout: float, limit: int, scrub: Scrub) -> Reply:
        from . import unix_http

        with _asking(path, f"{request.method} {request.target} on {path}"):
            return unix_http.request(path, request, timeout, limit)

    def tail(self, path: str, *, limit: int, scrub: Scrub = redact) -> Tail:
        return _on_disk(path, lambda: _tail(path, limit))

    def part(self, path: str, *, start: int, limit: int) -> "FilePart":
        from .file_parts import read_part

        return _on_disk(path, lambda: read_part(path, start, limit))

    def listdir(self, path: str) -> list[str]:
        def names() -> list[str]:
            with os.scandir(path) as entries:
                return sorted(entry.name for entry in islice(entries, _MAX_ENTRIES))

        return _on_disk(path, names)

    def stat(self, path: str) -> FileInfo:
        info = _on_disk(path, lambda: os.stat(path))
        return FileInfo(modified=info.st_mtime, mode=info.st_mode, owner=user_name(info.st_uid))

    def dates(self, paths: Mapping[str, str]) -> "Dates":
        from .path_dates import read_dates

        return _on_disk("a service's files", lambda: read_dates(paths))

    def space(self, path: str) -> Space:
        info = _on_disk(path, lambda: os.statvfs(path))
        return Space(
            free_bytes=info.f_bavail * info.f_frsize,
            total_bytes=info.f_blocks * info.f_frsize,
            free_inodes=info.f_favail if info.f_files else None,
        )


def _on_disk(path: str, read: Callable[[], T]) -> T:
    """A dead network mount blocks for ever, so the read is left behind on its own thread."""
    with _asking(path, f"look at {path}"):
        return read() if path.startswith("/proc/") else Background(read).result(FILE_TIMEOUT)


def _tail(path: str, limit: int) -> Tail:
    check_it_may_be_read(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        info = os.fstat(file.fileno())
        if path.endswith(".gz"):
            data, complete = _unpacked_tail(file, path, limit)
        else:
            start = max(info.st_size - limit, 0)
            if start:
                file.seek(start)
            data, complete = file.read(limit), start == 0
    return Tail(text=_text(data), modified=info.st_mtime, complete=complete)


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def _connect(connection: socket.socket, path: bytes) -> None:
    if sys.platform == "linux" and len(path) >= _SOCKET_PATH_MAX:
        # Node binds under as much of a long path as fits, which is one byte more than Python accepts.
        descriptor = os.open(path[:_SOCKET_PATH_MAX], os.O_PATH)
        try:
            connection.connect(f"/dev/fd/{descriptor}")
        finally:
            os.close(descriptor)
    else:
        connection.connect(path)


def _text(data: bytes | bytearray) -> str:
    return data.decode("utf-8", "replace")


def _left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left


def _drain(process: "subprocess.Popen[bytes]", deadline: float, limit: int) -> tuple[bytearray, bytearray]:
    """Read both pipes until they close or standard output passes `limit`."""
    stdout, stderr = bytearray(), bytearray()
    with selectors.DefaultSelector() as selector:
        for pipe, kept in ((process.stdout, stdout), (process.stderr, stderr)):
            if pipe is not None:
                selector.register(pipe, selectors.EVENT_READ, kept)
        while selector.get_map() and len(stdout) <= limit:
            for key, _ in selector.select(_left(deadline)):
                chunk = os.read(key.fd, _CHUNK)
                key.data.extend(chunk)
                if not chunk:
                    selector.unregister(key.fileobj)
            del stderr[_STDERR_LIMIT:]
    return stdout, stderr


def _unpacked_tail(file: BinaryIO, path: str, limit: int) -> tuple[bytes, bool]:
    """gzip cannot be read from its end, so a huge archive is declined rather than unpacked."""
    data, total = bytearray(), 0
    try:
        for chunk in gunzip(read_chunks(file.fileno()), _MAX_UNPACKED):
            total += len(chunk)
            data += chunk
            del data[:-limit]
    except EOFError:
        pass  # Still being written; what there is of it is good.
    except zlib.error as error:
        raise HostError("failed", f"{path} is damaged: {error}") from error
    return bytes(data), total <= limit
