"""What every check is given."""

import posixpath
from collections.abc import Callable, Sequence

from attrs import frozen

from ....domain.diagnosis.findings import Finding
from ....domain.services.service import Service
from ....ports import Host, HostError
from ....ports.host import FileInfo
from ....ports.sockets import Sockets


@frozen(kw_only=True)
class CheckContext:
    """The finding to check, the service that it is about, and read-only access to their machine."""

    finding: Finding
    service: Service
    host: Host
    sockets: Sockets
    neighbours: Callable[[], Sequence[Service]]
    """Lists the other services that may hold a port, leaving out those that a process's cgroup already names."""

    def mentions(self, *words: str) -> bool:
        """Whether the finding's evidence holds any of these lower-case words."""
        text = " ".join(self.finding.evidence).lower()
        return any(word in text for word in words)

    def absolute(self, path: str) -> str:
        """A relative path is the service's own. Raises HostError if its working directory is not known."""
        directory = self.service.program.directory or ""
        if not path.startswith("/") and not directory.startswith("/"):
            raise HostError("failed", f"{path} is relative to a working directory that is not known")
        if "[env:" in path or "[redacted]" in path:
            raise HostError("failed", "the path holds a masked value")
        return posixpath.normpath(posixpath.join(directory, path))

    def stat(self, path: str) -> FileInfo | None:
        """None if there is no such file. Any other trouble raises HostError."""
        try:
            return self.host.stat(path)
        except HostError as error:
            if error.kind == "missing":
                return None
            raise

    def nearest(self, path: str) -> tuple[str, FileInfo]:
        """`path`, or else its closest ancestor that exists and can be seen."""
        while True:
            try:
                return path, self.host.stat(path)
            except HostError as error:
                if error.kind not in ("missing", "denied") or path == posixpath.dirname(path):
                    raise
            path = posixpath.dirname(path)


def ownership(info: FileInfo) -> str:
    """A file's owner and mode, in words."""
    return f"owner {info.owner}, mode {info.mode & 0o777:03o}"
