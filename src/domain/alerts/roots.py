"""Finds the root of a failure: the service whose own failure took another down.

In order of trust, a service is linked to one in trouble that

1. used to listen on the local port that it cannot reach or, for a container, goes by the name that it cannot reach;
2. its supervisor says that it depends on, unless it has failed for a reason of its own;
3. is named by the port, the socket or the error, as redis is by 6379, /run/redis/redis.sock and `ioredis`;
4. is the only likely one to have refused it. This is a guess, and is told as one.

The last two are for a service that no look has seen listening, as is usual for a system unit, and for an error that
names no address.
"""

import re
from collections.abc import Mapping, Sequence

from attrs import frozen

from ..diagnosis.dependencies import CAUSE as UNREACHABLE
from ..diagnosis.findings import CLEAN_STOP
from ..diagnosis.judging import LOCAL_ADDRESS
from ..services.identity import split_key
from ..services.service import Service
from .notifications import ProblemReport

# Each server's default port, and the words for it in services' names and in its clients' errors.
_SERVERS = {
    1883: "mosquitto mqtt",
    3306: "mysql mysqld mariadb mariadbd pymysql",
    4222: "nats",
    5432: "postgres postgresql pgsql psycopg asyncpg",
    5672: "rabbitmq amqp",
    6333: "qdrant",
    6379: "redis valkey keydb ioredis",
    6432: "pgbouncer",
    8086: "influxdb",
    9092: "kafka",
    9200: "elasticsearch opensearch",
    11211: "memcached",
    11434: "ollama",
    27017: "mongo mongod mongodb pymongo mongoose",
}
_PORT_OF = {word: port for port, words in _SERVERS.items() for word in words.split()}
_ROLES = frozenset(("db", "database", "cache", "broker", "queue", "store"))
_FILLER = frozenset(("service", "server", "main", "default"))
_SOCKET = r"/[\w./@-]{1,200}(?:\.sock(?:et)?|\.s\.PGSQL\.\d{1,5})\b"
_NO_CAUSE_OF_ITS_OWN = ("", "unknown", CLEAN_STOP, "probe_failed", UNREACHABLE)
_ENDED_FROM_OUTSIDE = ("killed_by_signal", "out_of_memory", CLEAN_STOP)
_TOGETHER = 900
"""Seconds within which two failures can be taken for one. It is three checks at the usual interval."""
_MOST_ROOTS = 200
"""The services that are tried as roots, which keeps the time linear when everything falls at once."""


@frozen
class Blame:
    """The key of the service that is blamed for a failure, and whether that is only a guess."""

    root: str
    guessed: bool = False


def address_in(subject: str | None, evidence: str) -> str:
    """What a service cannot reach, spelt so that services which share it agree. `subject` is its finding's."""
    if local := re.fullmatch(LOCAL_ADDRESS, subject or ""):
        return f"localhost:{local[2]}"
    socket = re.search(_SOCKET, evidence)
    return socket[0] if socket else subject or ""


def find_roots(
    reports: Sequence[ProblemReport], services: Mapping[str, Service], needs: Mapping[str, Sequence[str]]
) -> dict[str, Blame]:
    """For each subject in `needs`, the one among `reports` that took it down, if any did."""
    listed = [one for one in reports if one.subject in services]
    roots = [_Suspect.of(one, services[one.subject]) for one in sorted(listed, key=is_knock_on)[:_MOST_ROOTS]]
    troubled = {one.subject for one in reports}
    links: dict[str, Blame] = {}
    for report in (one for one in reports if one.subject in needs):
        others = [root for root in roots if root.report.subject != report.subject]
        declared = [key for key in needs[report.subject] if key in troubled]
        container = services[report.subject].container if report.subject in services else None
        elsewhere = report.address and (container or not report.address.startswith(("localhost:", "/")))
        peer = container and container.peer_at(report.address)
        found = (
            [root.report.subject for root in others if root.report.subject == peer]
            or ([] if container else [root.report.subject for root in others if _port(report) in root.ports])
            or ([] if elsewhere else declared)
            or ([] if elsewhere else _named(report, others))
        )
        if found:
            links[report.subject] = Blame(found[0])
    causes = [root for root in roots if root.report.subject not in links and root.report.cause != UNREACHABLE]
    taken, left = {link.root for link in links.values()}, [one for one in reports if one.subject not in links]
    # A container's localhost is its own, so no other service can have had that port.
    left = [one for one in left if not (one.address and one.subject in services and services[one.subject].container)]
    ported, nameless = list(filter(_port, left)), list(filter(_was_refused_without_an_address, left))
    for group, guess in (
        (ported, _owner_of_the_port(ported, [root for root in causes if root.report.subject not in taken])),
        (nameless, _likeliest(nameless, causes)),
    ):
        links |= {one.subject: Blame(guess, guessed=True) for one in group if guess}
    return links


def is_knock_on(report: ProblemReport) -> bool:
    """Whether another service's failure could explain this one's."""
    return report.kind != "unreadable" and report.cause in _NO_CAUSE_OF_ITS_OWN


@frozen
class _Suspect:
    """A service in trouble that may be a root, with the ports that it was seen to have and the words of its name."""

    report: ProblemReport
    ports: frozenset[int]
    words: frozenset[str]
    is_a_job: bool

    @classmethod
    def of(cls, report: ProblemReport, service: Service) -> "_Suspect":
        name = split_key(report.subject)[1].removesuffix(service.naming.optional_suffix)
        ports = frozenset((*service.usual_ports, *service.ports))
        return cls(report, ports, _words(name) - _FILLER, service.is_a_job)

    @property
    def default_port(self) -> int | None:
        """The usual port of the well-known server that it is. A name such as redis-exporter only mentions one."""
        rest = {word for word in self.words if not word.isdecimal()} - _ROLES
        ports = {_PORT_OF.get(word) for word in rest}
        return ports.pop() if len(ports) == 1 else None

    @property
    def is_a_server(self) -> bool:
        return self.default_port is not None or (bool(self.words) and self.words <= _ROLES)


def _named(report: ProblemReport, roots: Sequence[_Suspect]) -> list[str]:
    """The root that the failure of `report` names, if it names just one."""
    if report.cause != UNREACHABLE:
        return []
    port, socket = _port(report), _words(report.address) if report.address.startswith("/") else frozenset()
    servers = {port} if port in _SERVERS else {_PORT_OF.get(word) for word in _words(report.evidence) | socket}
    possible = [root for root in roots if not root.is_a_job and not (port and root.ports)]
    exact = [root for root in possible if str(port) in root.words or (root.words and root.words <= socket)]
    named = exact or [root for root in possible if root.default_port and root.default_port in servers]
    return [root.report.subject for root in named] if len(named) == 1 else []


def _owner_of_the_port(left: Sequence[ProblemReport], roots: Sequence[_Suspect]) -> str | None:
    """The one service that may have had the port which those `left` cannot reach, if they all miss the same."""
    if len(ports := {_port(one) for one in left}) != 1:
        return None
    unseen = [root for root in roots if not root.ports]
    if ports <= _SERVERS.keys():  # Had its usual server been among them, it would have been found by name.
        return _likeliest(left, [root for root in unseen if root.is_a_server and not root.default_port])
    return _likeliest(left, unseen)


def _likeliest(left: Sequence[ProblemReport], roots: Sequence[_Suspect]) -> str | None:
    """The only root of the best kind that there is.

    Best is a server by its name, and next a service that used to listen. Last is one that was ended from outside,
    which takes several failures to suggest. All but a server must have gone down at about the same time as those.
    """
    began = min((one.since for one in left), default=0)
    earlier = [root for root in roots if not root.is_a_job and root.report.since <= began + _TOGETHER]
    together = [root for root in earlier if root.report.since >= began - _TOGETHER]
    likely = (
        [root for root in earlier if root.is_a_server]
        or [root for root in together if root.ports]
        or [root for root in together if len(left) > 1 and root.report.cause in _ENDED_FROM_OUTSIDE]
    )
    return likely[0].report.subject if len(likely) == 1 else None


def _was_refused_without_an_address(report: ProblemReport) -> bool:
    """Whether a connection was refused, and the error names no address, as those of Python's sockets do not."""
    return report.cause == UNREACHABLE and not report.address and "refused" in report.evidence.lower()


def _port(report: ProblemReport) -> int | None:
    local = re.fullmatch(r"localhost:(\d+)", report.address)
    return int(local[1]) if local else None


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]+|\d+", text.lower()))
