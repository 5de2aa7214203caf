"""Parses what `ss` and `lsof` print about listening sockets, and prints it again without any address."""

import re
from collections.abc import Container, Iterable, Iterator

from ...domain.health.processes.readings import Listening, Queue
from ...domain.health.processes.trees import unit_group
from ...domain.redaction import one_line

TABLES = "--query=tcp,unix_stream,unix_seqpacket"

_ROW = re.compile(
    r"(?m)^(?:tcp +(?P<state>\S+) +(?P<queued>\d+) +\d+ +\S*:(?P<port>\d+) +\S+"
    r"|u_\w+ +LISTEN +(?P<unix_queued>\d+) +\d+ +(?P<path>\S.*?) (?P<inode>\d+) +\* 0)(?P<rest>.*(?:\n\t.*)?)"
)


def _rows(text: str) -> Iterator[tuple[Listening, bool, str]]:
    """Each socket, whether it listens, and what follows its addresses."""
    for row in _ROW.finditer(text):
        rest, port = row["rest"], row["port"]
        group = _after("cgroup:/", rest)
        socket = Listening(
            name=f"tcp {port}" if port else f"unix {row['inode']}",
            queued=int(row["queued"] or row["unix_queued"]),
            port=int(port) if port else None,
            path=row["path"] or "",
            pids=tuple(dict.fromkeys(int(pid) for pid in re.findall(r'",pid=(\d+),fd=', rest))),
            group=unit_group(f"/{group}") if group else None,
        )
        yield socket, row["state"] in (None, "LISTEN"), rest


def _after(key: str, rest: str) -> str:
    return next(iter(rest.partition(f" {key}")[2].split(None, 1)), "")


def parse_listening(text: str) -> list[Listening]:
    return [socket for socket, listens, _ in _rows(text) if listens]


def print_listening(sockets: Iterable[Listening]) -> str:
    return "\n".join(_row(one, "".join(f' ("",pid={pid},fd=0)' for pid in one.pids)) for one in sockets)


def _row(socket: Listening, rest: str) -> str:
    if socket.port is None:
        return f"u_str LISTEN {socket.queued} 0 {one_line(socket.path)} {socket.name.split()[1]} * 0{rest}"
    return f"tcp LISTEN {socket.queued} 0 *:{socket.port} *:*{rest}" + (
        f" cgroup:{socket.group}" if socket.group else ""
    )


def parse_queues(text: str) -> dict[str, Queue]:
    """Sockets that share a port share an entry. A connection has no inode until it is accepted."""
    queues: dict[str, Queue] = {}
    waiting: dict[str, list[tuple[float, str]]] = {}
    for socket, listens, rest in _rows(text):
        if listens:
            known = queues.get(socket.name, Queue(0))
            group = socket.group if socket.queued else known.group
            queues[socket.name] = Queue(known.length + socket.queued, _peers(rest), group=group)
        elif _after("ino:", rest) == "0":
            # Nothing has been sent on it, so the time since the last sending is its age.
            waiting.setdefault(socket.name, []).append((int(_after("lastsnd:", rest) or 0) / 1000, _after("sk:", rest)))
    for name in waiting.keys() & queues.keys():
        ages, names = zip(*sorted(waiting[name], reverse=True), strict=True)
        queues[name] = queues[name]._replace(waiting=names, oldest_seconds=ages[0])
    return queues


def _peers(rest: str) -> tuple[str, ...]:
    """The inodes of a Unix socket's waiting clients. One that has closed shows as 0."""
    return tuple(word for word in rest.partition(" peers:")[2].split() if word.isdecimal() and word != "0")


def only_queues(text: str, names: Container[str]) -> str:
    kept = []
    for socket, listens, rest in _rows(text):
        if socket.name in names and listens:
            kept.append(_row(socket, "" if socket.port else " peers: " + " ".join(_peers(rest))))
        elif socket.name in names and _after("ino:", rest) == "0":
            details = f"ino:0 sk:{_after('sk:', rest)} lastsnd:{_after('lastsnd:', rest) or 0}"
            kept.append(f"tcp ESTAB 0 0 *:{socket.port} *:* {details}")
    return "\n".join(kept)


def parse_lsof(text: str) -> list[Listening]:
    sockets, pid = [], 0
    for line in text.split("\n"):
        if line.startswith("p") and line[1:].isdecimal():
            pid = int(line[1:])
        elif line.startswith("n") and (port := line.rpartition(":")[2]).isdecimal():
            sockets.append(Listening(name=f"tcp {port}", port=int(port), pids=(pid,)))
    return sockets


def only_lsof(text: str, pids: Container[int]) -> str:
    return "\n".join(f"p{one.pids[0]}\nn*:{one.port}" for one in parse_lsof(text) if one.pids[0] in pids)
