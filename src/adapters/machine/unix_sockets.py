"""Asks a server on a Unix socket, within one deadline for the whole exchange. Raises OSError or HostError."""

import os
import re
import socket
import sys
import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import cast

from ...ports.host import HostError, Reply, Request
from .clock import seconds_until

_CHUNK = 1 << 16
_LONGEST_HEAD = 1 << 16
_SOCKET_PATH_MAX = 108


def exchange(path: str, request: str, timeout: float, limit: int, complete: Callable[[bytes], bool]) -> str:
    """As `Host.exchange`."""
    answer = bytearray()  # Adding to bytes would copy all that has come, again and again.
    with closing(_ask(path, request.encode("latin-1"), timeout)) as chunks:
        while not complete(cast(bytes, answer)):
            if not (chunk := next(chunks)):
                raise _closed_early(path)
            answer += chunk
            if len(answer) > limit:
                raise HostError("failed", f"{path} answered with more than {limit} bytes")
    return answer.decode("latin-1")


def http(path: str, request: Request, timeout: float, limit: int) -> Reply:
    """As `BuiltInHost.request`, in HTTP/1.0: an answer has no chunks, and ends at its length or with the connection.

    `http.client` takes longer to import than a hundred of these take. And in HTTP/1.1 Docker sends each line of a log
    as a chunk, which takes longer to read than the line.
    """
    answer = bytearray()
    with closing(_ask(path, _message(request), timeout)) as chunks:
        while (end := answer.find(b"\r\n\r\n")) < 0 and len(answer) < _LONGEST_HEAD and (chunk := next(chunks)):
            answer += chunk
        if not answer:
            raise _closed_early(path)
        head = answer[: max(end, 0)].decode("latin-1").lower()
        if not (status := re.match(r"http/1\.\d +([0-9]{3})\b", head)) or "\ntransfer-encoding: chunked" in head:
            raise HostError("failed", f"{path} did not answer in HTTP/1.0")
        stated = re.search(r"\ncontent-length:[ \t]*([0-9]{1,18})", head)
        length = 0 if status[1] in ("204", "304") else int(stated[1]) if stated else None
        wanted = limit + 1 if length is None else min(length, limit + 1)
        del answer[: end + 4]
        while len(answer) < wanted and (chunk := next(chunks)):
            answer += chunk
    if length is not None and len(answer) < wanted:
        raise _closed_early(path)
    complete = min(len(answer), wanted) <= limit
    del answer[min(wanted, limit) :]
    return Reply(status=int(status[1]), body=answer.decode("latin-1"), complete=complete)


def _message(request: Request) -> bytes:
    body = request.body or b""
    headers = {"Host": "localhost", "Content-Length": len(body), **dict(request.headers)}
    lines = [f"{request.method} {request.target} HTTP/1.0", *(f"{name}: {value}" for name, value in headers.items())]
    if " " in request.target or not all(map(str.isprintable, lines)):
        raise HostError("failed", "the request holds a character that HTTP does not allow")
    return "\r\n".join([*lines, "", ""]).encode("ascii") + body


def _ask(path: str, message: bytes, timeout: float) -> Generator[bytes, None, None]:
    """Sends the message, and gives the answer as it comes. Once the server has closed, the chunks are empty."""
    deadline = time.monotonic() + timeout
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout)
        _connect(connection, os.fsencode(path))
        connection.sendall(message)
        while True:
            connection.settimeout(seconds_until(deadline))  # Or a server that drips its answer would never meet it.
            yield connection.recv(_CHUNK)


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


def _closed_early(path: str) -> HostError:
    return HostError("failed", f"{path} closed before it had answered")
