"""One HTTP request on a Unix socket, within one deadline."""

import socket
import time
from http.client import HTTPConnection, HTTPException
from typing import Any

from ...ports.host import HostError, Reply, Request


class _TimedSocket(socket.socket):
    """A timeout applies to each read, so a peer that drips its answer would never meet one."""

    deadline = 0.0

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self.settimeout(left)
        return super().recv_into(*arguments, **options)


class _Connection(HTTPConnection):
    # In HTTP/1.1 Docker sends each line of a log as a chunk, which takes longer to read than the line.
    _http_vsn, _http_vsn_str = 10, "HTTP/1.0"


def request(path: str, asked: Request, timeout: float, limit: int) -> Reply:
    """Raises OSError, or HostError for an answer that is not HTTP."""
    with _TimedSocket(socket.AF_UNIX) as stream:
        stream.deadline = time.monotonic() + timeout
        stream.settimeout(timeout)
        stream.connect(path)
        connection = _Connection("localhost")
        connection.sock = stream
        try:
            connection.request(asked.method, asked.target, asked.body, {"Host": "localhost", **dict(asked.headers)})
            with connection.getresponse() as response:
                body = response.read(limit + 1)
                if response.length and len(body) <= limit:
                    raise HostError("failed", f"{path} closed before it had answered")
        except HTTPException as error:
            raise HostError("failed", f"{path} did not answer in HTTP ({type(error).__name__})") from error
    return Reply(status=response.status, body=body[:limit].decode("latin-1"), complete=len(body) <= limit)
