"""Parses what the engine says of its containers, and cuts that down to what a recording may hold."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple

from ...domain.redaction import environment_mask, redact, secret_arguments, shown_name

_COMPOSE = "com.docker.compose."
_LABELS = ("project", "service", "oneoff", "depends_on", "project.working_dir", "project.config_files")
_DEFAULT_STOP_SECONDS = 10
_PROBE_OUTPUT = 4096


class Place(NamedTuple):
    """Where a container stands in a Compose project. `needs` gives the condition that it puts on each service."""

    project: str = ""
    service: str = ""
    one_off: bool = False
    needs: Mapping[str, str] = {}
    directory: str = ""
    files: tuple[str, ...] = ()


class Summary(NamedTuple):
    """One entry of the list. `network` is its network mode, such as `host` or `container:ID`."""

    id: str
    name: str
    place: Place
    running: bool
    network: str


class Probe(NamedTuple):
    """A health check's verdict, with its failures in a row and the latest one's exit code and unmasked output."""

    status: str = ""
    failures: int = 0
    code: int = 0
    output: str = ""


class Details(NamedTuple):
    """One container. Times are epoch seconds, and `error` says why its latest start failed."""

    id: str
    name: str
    place: Place
    image: str
    status: str
    pid: int
    code: int
    error: str
    out_of_memory: bool
    created: float
    started: float | None
    finished: float | None
    restarts: int
    policy: str
    most_retries: int
    probe: Probe
    command: tuple[str, ...]
    environment: tuple[str, ...]
    probe_command: tuple[str, ...]
    network: str
    published: tuple[int, ...]
    log_driver: str
    has_terminal: bool
    attached: bool
    interactive: bool
    removes_itself: bool
    stop_seconds: float
    directory: str
    mounts: tuple[tuple[str, str], ...]
    """Each of this machine's paths that is bound into it, after where it is inside."""
    bind_sources: tuple[str, ...]
    """Those of the paths that the engine does not create, and without which it cannot start."""

    @property
    def variables(self) -> list[tuple[str, str]]:
        return [(name, value) for name, _, value in (one.partition("=") for one in self.environment)]

    def mask(self) -> Callable[[str], str]:
        """Masks its variables, and the secrets in its command and its health check's."""
        arguments = [*secret_arguments(self.command), *secret_arguments(self.probe_command)]
        return environment_mask(self.variables, arguments)

    def __repr__(self) -> str:
        return f"Details({self.id[:12]})"


@contextmanager
def well_formed() -> Iterator[None]:
    """Makes a ValueError of whatever an answer of the wrong shape raises."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError("the answer has the wrong shape") from error


def parse_list(body: bytes) -> list[Summary]:
    """Raises ValueError."""
    with well_formed():
        if not isinstance(entries := json.loads(body), list):
            raise TypeError
        return [
            Summary(
                _id(one),
                _own_name(one),
                place_in(one.get("Labels")),
                one["State"] in ("running", "paused", "restarting"),
                str((one.get("HostConfig") or {}).get("NetworkMode") or ""),
            )
            for one in entries
        ]


def parse_details(body: bytes) -> Details:
    """Raises ValueError."""
    with well_formed():
        return _details(json.loads(body))


def _details(one: Mapping[str, Any]) -> Details:
    state, config, setup = one["State"], one["Config"], one["HostConfig"]
    policy, patience = setup.get("RestartPolicy") or {}, config.get("StopTimeout")
    live = (one.get("NetworkSettings") or {}).get("Ports")
    return Details(
        id=_id(one),
        name=one["Name"].removeprefix("/"),
        place=place_in(config.get("Labels")),
        image=str(config.get("Image") or ""),
        status=str(state["Status"]),
        pid=int(state.get("Pid") or 0),
        code=int(state.get("ExitCode") or 0),
        error=str(state.get("Error") or ""),
        out_of_memory=bool(state.get("OOMKilled")),
        created=moment(one["Created"]) or 0.0,
        started=moment(state.get("StartedAt")),
        finished=moment(state.get("FinishedAt")),
        restarts=int(one.get("RestartCount") or 0),
        policy=str(policy.get("Name") or "no"),
        most_retries=int(policy.get("MaximumRetryCount") or 0),
        probe=_probe(state.get("Health") or {}),
        command=tuple(map(str, (one.get("Path") or "", *(one.get("Args") or ())))),
        environment=tuple(map(str, config.get("Env") or ())),
        probe_command=tuple(map(str, (config.get("Healthcheck") or {}).get("Test") or ())),
        network=str(setup.get("NetworkMode") or ""),
        published=_ports(live) or _ports(setup.get("PortBindings")),
        log_driver=str((setup.get("LogConfig") or {}).get("Type") or ""),
        has_terminal=bool(config.get("Tty")),
        attached=bool(config.get("AttachStdout")),
        interactive=bool(config.get("AttachStdin")),
        removes_itself=bool(setup.get("AutoRemove")),
        stop_seconds=_DEFAULT_STOP_SECONDS if patience is None else float(patience),
        directory=str(config.get("WorkingDir") or ""),
        mounts=tuple((x["Destination"], x["Source"]) for x in one.get("Mounts") or () if x.get("Type") == "bind"),
        bind_sources=tuple(str(mount["Source"]) for mount in setup.get("Mounts") or () if mount["Type"] == "bind"),
    )


def _id(one: Mapping[str, Any]) -> str:
    """It goes into the path of a request, so nothing else may pass for one."""
    if not re.fullmatch(r"[\da-f]{64}", one["Id"]):
        raise ValueError("that is no container's id")
    return str(one["Id"])


def _own_name(one: Mapping[str, Any]) -> str:
    """A linked container is also listed as `/other/alias`, and one that is being removed may have no name."""
    names = (name.removeprefix("/") for name in one.get("Names") or ())
    return str(next((name for name in names if "/" not in name), one["Id"][:12]))


def place_in(labels: Mapping[str, Any] | None) -> Place:
    """An image that Compose built passes its project and service on, so only a numbered container is a replica."""
    if not labels or f"{_COMPOSE}oneoff" not in labels:
        return Place()
    project, service, one_off, needs, directory, files = (str(labels.get(_COMPOSE + name) or "") for name in _LABELS)
    conditions = {name: rest.partition(":")[0] for name, _, rest in (one.partition(":") for one in needs.split(","))}
    conditions.pop("", None)
    return Place(project, service, one_off == "True", conditions, directory, tuple(filter(None, files.split(","))))


def moment(text: str | None) -> float | None:
    """Epoch seconds. The engine gives the year 1 for what has not happened."""
    return None if not text or text.startswith("0001") else datetime.fromisoformat(text).timestamp()


def _probe(health: Mapping[str, Any]) -> Probe:
    last = (health.get("Log") or [{}])[-1]
    failures, code = int(health.get("FailingStreak") or 0), int(last.get("ExitCode") or 0)
    return Probe(str(health.get("Status") or ""), failures, code, str(last.get("Output") or "")[:_PROBE_OUTPUT])


def _ports(bindings: Mapping[str, Any] | None) -> tuple[int, ...]:
    bound = (
        one.get("HostPort") or "" for port, own in (bindings or {}).items() if "/udp" not in port for one in own or ()
    )
    return tuple(sorted({int(port) for port in bound if port.isdecimal() and int(port)}))


def compose_labels(labels: Mapping[str, Any] | None) -> dict[str, str]:
    """The labels that nurse reads. The others may hold secrets, such as a proxy's passwords."""
    found = {_COMPOSE + name: str(labels[_COMPOSE + name]) for name in _LABELS if labels and _COMPOSE + name in labels}
    return {name: shown_name(text) if name.endswith(_LABELS[:2]) else text for name, text in found.items()}


def scrub_list(body: str) -> str:
    with suppress(ValueError), well_formed():
        entries = json.loads(body.encode("latin-1"))
        return json.dumps(
            [
                _only(one, "Id", "State")
                | {"Names": [shown_name(_own_name(one))], "Labels": compose_labels(one.get("Labels"))}
                | {"HostConfig": _only(one.get("HostConfig"), "NetworkMode")}
                for one in entries
            ]
        )
    return ""


def scrub_details(body: str) -> str:
    """Without its environment and arguments, which are masked wherever else they occur."""
    with suppress(ValueError), well_formed():
        one = json.loads(body.encode("latin-1"))
        details = _details(one)
        probe, mask = details.probe, details.mask()
        last = {"ExitCode": probe.code, "Output": redact(mask(probe.output))}
        state = _only(one["State"], "Status", "Pid", "ExitCode", "OOMKilled", "StartedAt", "FinishedAt") | {
            "Error": redact(mask(details.error)),
            "Health": {"Status": probe.status, "FailingStreak": probe.failures, "Log": [last]},
        }
        config = _only(one["Config"], "Image", "Tty", "AttachStdout", "AttachStdin", "StopTimeout")
        setup = _only(one["HostConfig"], "RestartPolicy", "NetworkMode", "AutoRemove")
        unstarted = details.bind_sources if details.started is None else ()
        setup["Mounts"] = [{"Type": "bind", "Source": source} for source in unstarted]
        ports = {"tcp": [{"HostPort": str(port)} for port in details.published]}
        return json.dumps(
            _only(one, "Id", "Created", "RestartCount")
            | {"Name": shown_name(details.name), "Path": program_of(details), "State": state}
            | {"Config": config | {"Labels": compose_labels(one["Config"].get("Labels"))}}
            | {"HostConfig": setup | {"PortBindings": ports, "LogConfig": {"Type": details.log_driver}}}
        )
    return ""


def program_of(container: Details) -> str:
    """What it runs. A command line or a variable that was given as the program by mistake is cut to its first word."""
    return re.sub(r"(?s)[\s=].*", "", container.command[0])


def _only(table: Mapping[str, Any] | None, *keys: str) -> dict[str, Any]:
    return {key: table[key] for key in keys if table and key in table}
