"""The Sockets port: `ss` where there is one, else the kernel's tables, else `lsof` as on macOS."""

import re
from collections.abc import Sequence
from contextlib import suppress

from attrs import evolve, frozen

from ...domain.health.processes.trees import PM2_DAEMON
from ...domain.repair.values import Lineage
from ...ports import Host, HostError
from ...ports.host import reading
from ...ports.sockets import Listener
from .pm2_home import daemon_pid, own_home
from .processes import lineage_of

_TIMEOUT = 3.0
_LIMIT = 1 << 20
_FORWARDERS = ("docker-pr", "dockerd", "rootless", "com.docke", "vpnkit", "conmon", "pasta", "slirp4netns")
"""How their names begin: lsof cuts them at nine characters."""
_KERNEL_ADDRESSES = {"0100007F": "127.0.0.1", "0" * 24 + "01000000": "::1", "0" * 8: "0.0.0.0", "0" * 32: "*"}


@frozen
class HostSockets:
    host: Host

    def listeners(self, port: int) -> Sequence[Listener]:
        return [
            evolve(one, stands_in=self._stands_in(one), forwards=(one.program or "").startswith(_FORWARDERS))
            for one in self._listeners(port)
        ]

    def lineage(self, pid: int) -> Lineage:
        lineage = lineage_of(self.host, pid)
        return evolve(lineage, units=tuple(key for key in lineage.units if not key.startswith("system:user@")))

    def _stands_in(self, listener: Listener) -> str | None:
        """The caller's own daemon is known by its PID, and any other by its name."""
        own = listener.pid is not None and listener.pid == daemon_pid(self.host, own_home(self.host))
        is_a_daemon = own or (listener.program or "").startswith(PM2_DAEMON)
        return "the pm2 daemon, for one of its cluster-mode apps" if is_a_daemon else None

    def _listeners(self, port: int) -> list[Listener]:
        for ask in (self._from_ss, self._from_kernel):
            with suppress(HostError):
                return ask(port)
        return self._from_lsof(port)

    def _from_ss(self, port: int) -> list[Listener]:
        host = reading(self.host, "listeners", "ss", str(port))
        output = host.run(["ss", "-Hlnptu", f"sport = :{port}"], timeout=_TIMEOUT, limit=_LIMIT)
        if output.code or output.stderr.strip():
            raise HostError("failed", "ss failed")
        listeners = []
        for columns in (line.split(None, 6) for line in output.stdout.split("\n")):
            if len(columns) >= 6:
                users = re.findall(r'\("([^"]*)",pid=(\d+)', columns[-1])
                program, pid = min(users, key=lambda user: int(user[1]), default=(None, 0))
                listeners.append(
                    Listener(
                        address=_address(columns[4]), tcp=columns[0] == "tcp", pid=int(pid) or None, program=program
                    )
                )
        return listeners

    def _from_kernel(self, port: int) -> list[Listener]:
        listeners = []
        for table in ("tcp", "tcp6", "udp", "udp6"):
            try:
                text = self.host.tail(f"/proc/net/{table}", limit=_LIMIT, scrub=_listening).text
            except HostError:
                if table == "tcp":
                    raise
                continue
            for address in re.findall(rf": (\w+):{port:04X} ", _listening(text)):
                listeners.append(Listener(address=_KERNEL_ADDRESSES.get(address, "one address"), tcp="tcp" in table))
        return listeners

    def _from_lsof(self, port: int) -> list[Listener]:
        argv = ["lsof", "-nP", f"-iTCP:{port}", "-sTCP:LISTEN", "-Fpcn"]
        output = reading(self.host, "listeners", "lsof", str(port)).run(argv, timeout=_TIMEOUT, limit=_LIMIT)
        found = re.findall(r"(?m)^p(\d+)\nc(.*)\n(?:f.*\n)?n(.*)", output.stdout)
        if not found and self.host.caller().uid:
            raise HostError("denied", "lsof cannot see other users' sockets")
        return [Listener(address=_address(name), pid=int(pid), program=program) for pid, program, name in found]


def _address(endpoint: str) -> str:
    return endpoint.rpartition(":")[0].partition("%")[0].strip("[]")


def _listening(table: str) -> str:
    """The rows with no peer, cut short: the others name whom this machine talks to."""
    return "\n".join(re.findall(r": \w+:\w{4} 0+:0000 (?:0A|07)", table))
