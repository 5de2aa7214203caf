"""One engine, known by its socket. No path names an API version, since no one version suits all engines."""

import json
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Self, TypeVar

from attrs import frozen

from ...background import Background
from ...domain.errors import NurseError
from ...domain.redaction import one_line, redact
from ...ports import Clock, Host, HostError
from ...ports.host import Reply, Request, Scrub, ask, reading
from ..machine.presence import is_linux
from . import containers, events
from .activation import check_it_is_awake
from .containers import Details, Summary

K = TypeVar("K")
T = TypeVar("T")

READ_TIMEOUT = 5.0
_LIST_LIMIT = 32 << 20
"""A container takes about 2 kB of the list."""
_DETAILS_LIMIT = 4 << 20
_EVENTS_LIMIT = 8 << 20
_AT_ONCE = 3


@frozen
class Engine:
    host: Host
    clock: Clock
    socket: str

    @classmethod
    def awake(cls, host: Host, clock: Clock, socket: str) -> Self:
        """Raises NurseError if a request might start the engine."""
        check_it_is_awake(host, socket)
        return cls(host, clock, socket)

    def get(self, target: str, *name: str, limit: int, scrub: Scrub, timeout: float = READ_TIMEOUT) -> Reply:
        """Raises HostError. A recording files the answer under `name`."""
        host = reading(self.host, "docker", self.socket, *name)

        def scrub_either(body: str) -> str:
            return json.dumps({"message": message_in(body)}) if body.startswith('{"message":') else scrub(body)

        return ask(host, self.socket, Request("GET", target), timeout=timeout, limit=limit, scrub=scrub_either)

    def post(self, target: str, timeout: float) -> Reply:
        return ask(self.host, self.socket, Request("POST", target), timeout=timeout, limit=1 << 16, scrub=redact)

    def summaries(self) -> list[Summary]:
        """Every container. Raises NurseError if they are not listed."""
        try:
            reply = self.get("/containers/json?all=1", "list", limit=_LIST_LIMIT, scrub=containers.scrub_list)
            return containers.parse_list(_body(reply))
        except HostError as error:
            raise self._unreadable(error) from error
        except ValueError as error:
            raise NurseError(
                one_line(f"The answer on {self.socket} could not be understood as Docker's."),
                "Check that it is the engine's socket; if it is, report your Docker version.",
            ) from error

    def details(self, container: str) -> Details | None:
        """None if that container has been removed. Raises HostError."""
        target, scrub = f"/containers/{container}/json", containers.scrub_details
        reply = self.get(target, "inspect", container, limit=_DETAILS_LIMIT, scrub=scrub)
        try:
            return None if reply.status == 404 else containers.parse_details(_body(reply))
        except ValueError as error:
            raise HostError("failed", "Docker's answer could not be understood") from error

    def events(self) -> events.Record:
        """What the engine still remembers. Raises HostError."""
        # Without an end that has passed, the engine would wait for more. Podman needs `stream` for that.
        target = f"/events?since=1&until={self.clock.now() - 0.001:.3f}&stream=false"
        return events.parse(_body(self.get(target, "events", limit=_EVENTS_LIMIT, scrub=events.scrub)))

    def keeps_containers_alive(self) -> bool:
        """Whether containers outlive the engine, by its `live-restore` setting. False if that is not known."""
        with suppress(HostError, ValueError, AttributeError):
            info = json.loads(_body(self.get("/info", "info", limit=_DETAILS_LIMIT, scrub=lambda _: "")))
            return info.get("LiveRestoreEnabled") is True
        return False

    def _unreadable(self, error: HostError) -> NurseError:
        its_log = "`journalctl -u docker`" if is_linux(self.host) else "the log of Docker Desktop or Colima"
        why, step = {
            "timeout": (
                f"Docker did not answer on {self.socket} within {READ_TIMEOUT:.0f} s.",
                f"Its containers may still be running: see {its_log}.",
            ),
            "denied": (
                f"This user may not use Docker's socket, {self.socket}.",
                "Run nurse as root, or as a member of the group `docker`, which is as powerful as root.",
            ),
            "refused": (
                f"Docker is not running, but has left its socket, {self.socket}.",
                f"See why in {its_log}, and start it. If it is no longer used, delete the socket.",
            ),
        }.get(error.kind, (f"Docker could not be read: {error}.", "See whether `docker ps` works."))
        return NurseError(one_line(why), step)


def message_in(body: str) -> str:
    """The engine's reason for an error status, safe to show."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return one_line(str(json.loads(body.encode("latin-1"))["message"])[:2000])
    return one_line(body[:2000])


def _body(reply: Reply) -> bytes:
    if reply.status != 200:
        raise HostError("failed", f"it answered {reply.status}: {message_in(reply.body)}")
    if not reply.complete:
        raise HostError("failed", f"it answered with more than {len(reply.body) >> 20} MB")
    return reply.body.encode("latin-1", "replace")


def side_by_side(read: Callable[[K], T], keys: Iterable[K], clock: Clock, seconds: float) -> dict[K, T | HostError]:
    """The answer for each key, a few at a time. None is begun after `seconds`, and those are left out."""
    waiting, deadline = deque(keys), clock.monotonic() + seconds
    answers: dict[K, T | HostError] = {}

    def work() -> None:
        while clock.monotonic() < deadline:
            try:
                key = waiting.popleft()
            except IndexError:
                return
            try:
                answers[key] = read(key)
            except HostError as error:
                answers[key] = error

    for worker in [Background(work) for _ in range(min(_AT_ONCE, len(waiting)))]:
        worker.result()
    return answers
