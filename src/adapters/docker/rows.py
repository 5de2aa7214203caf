"""Makes a row of a container."""

import re
from collections.abc import Mapping, Sequence

from attrs import evolve, field, frozen

from ...domain.commands import argument
from ...domain.errors import NurseError
from ...domain.redaction import one_line, shown_name
from ...domain.services.exits import Exit
from ...domain.services.facts import Fact
from ...domain.services.observation import Action, Container, ProcessScope, Program, State
from ...domain.services.service import Service
from ...ports import Host, HostError
from . import history
from .containers import Details, Summary, program_of
from .engine import Engine
from .events import Record, Run
from .history import Ending
from .sidecars import lost_network

ACTIONS: tuple[Action, ...] = ("restart", "start", "stop")
_STATES: dict[str, State] = {"running": "running", "paused": "running", "restarting": "restarting", "dead": "errored"}
_AT_REST = ("created", "exited", "removing")
_A_DAY = 86400
_CANNOT_RUN = (
    r'exec: "([^"\s]+)": (?:executable file not found|stat .*no such file|permission denied)'
    r"|^(?:\S*/)?(?:ba|a|da)?sh: (?:(?:line )?\d+: )?([^\s:]+): (?:(?:command )?not found|Permission denied)$"
)
"""What the engine, or a shell, says of a health check's own program. `|| exit 1` hides the shell's code."""


@frozen(kw_only=True)
class Surroundings:
    """What one look knows beyond any one container. `jobs` holds each project and service that others wait to end."""

    engine: Engine
    record: Record
    listed: Sequence[Summary]
    described: Mapping[str, Details]
    now: float
    host_names: Mapping[str, Mapping[str, str]]
    shares_pids: bool
    jobs: frozenset[tuple[str, str]]


@frozen(kw_only=True)
class Handle:
    """`ended` holds the runs that the events tell of, and `needs` the keys of what it `depends_on`."""

    engine: Engine
    container: Details
    ended: Sequence[Run] = field(repr=False)
    ending: Ending
    needs: tuple[str, ...]
    failed_needs: tuple[str, ...] = ()


def handle_of(service: Service) -> Handle:
    """Raises NurseError for a container of which the engine gave only the name."""
    if not isinstance(service.handle, Handle):
        raise NurseError(
            one_line(f"Docker did not describe {service.name}: {service.handle}."),
            f"See whether `docker inspect {argument(service.name)}` answers.",
        )
    return service.handle


def build_row(container: Details, around: Surroundings) -> Service:
    ended = history.ended_runs(container, around.record.runs.get(container.id, ()))
    ending, up, now = history.ending_of(container, ended), container.status in history.UP, around.now
    restarts, rate = history.restarts_of(container, ended, ending, around.record.whole_since, now)
    peers, name = around.host_names.get(container.place.project, around.host_names[""]), shown_name(container.name)
    needs = tuple(filter(None, (peers.get(service.lower()) for service in container.place.needs)))
    pid = container.pid if up and around.shares_pids and container.pid else None
    shared = [container.network.removeprefix("container:")] if container.network.startswith("container:") else []
    row = Service(
        name=name,
        supervisor="docker",
        state="starting" if _awaits_its_probe(container) else _STATES.get(container.status, "unknown"),
        restarts=container.restarts,
        history=restarts,
        rate=rate,
        pid=pid,
        uptime_seconds=max(now - container.started, 0) if up and container.started else None,
        last_exit=ending.exit,
        actions=ACTIONS,
        groups=tuple(filter(None, (container.place.project, container.place.service))),
        program=Program(path=program_of(container) or None),
        container=Container(
            ids=(container.id, *shared),
            image=container.image,
            host_ports=container.network == "host" or bool(container.error),
            peers=peers,
        ),
        processes=ProcessScope(root=pid, run=str(container.started)) if pid and container.status != "paused" else None,
        ports=container.published if up else (),
        usual_ports=container.published,
        log_command=f"docker logs --tail 200 {argument(name)}",
        symptoms=(*_symptoms(container), *filter(None, [lost_network(container, around.listed, around.described)])),
        probed=container.status == "running" and container.probe.status == "healthy",
        handle=Handle(engine=around.engine, container=container, ended=ended, ending=ending, needs=needs),
    )
    row = _at_rest(row, container, ending, around) if container.status in _AT_REST else row
    return evolve(row, finishes=True) if _is_a_job(container, around) else row


def _is_a_job(container: Details, around: Surroundings) -> bool:
    """Whether it is declared to end: it removes itself, is somebody's command, or others wait for it to complete."""
    is_awaited = (container.place.project, container.place.service) in around.jobs
    return container.removes_itself or is_awaited or _is_a_command(container)


def _awaits_its_probe(container: Details) -> bool:
    return container.status == "running" and container.probe.status == "starting"


def _at_rest(row: Service, container: Details, ending: Ending, around: Surroundings) -> Service:
    """The row of a container that is not running, and that the engine will not start."""
    age = around.now - (container.finished or container.created)
    in_the_foreground = container.attached and not container.place.service and not container.published
    if _is_a_command(container) or (in_the_foreground and container.policy == "no" and age > _A_DAY):
        return evolve(row, state="stopped")  # Whoever ran it saw the result. Machines collect many such.
    if container.error:
        return evolve(row, state="errored", last_exit=Exit(code=container.code or None))
    if container.started is None and (fact := _missing_mount(container, around.engine.host)):
        return evolve(row, state="errored", symptoms=(fact,))
    if ending.exit is None or ending.exit.reason == "stopped":
        return evolve(row, state="stopped", exit_lost=ending.lost)
    if ending.exit.failed:
        return evolve(row, state="errored")
    if _is_a_job(container, around) or not ending.witnessed:
        return evolve(row, state="stopped")
    if container.published or history.would_restart(container):
        return evolve(row, state="stopped", meant_to_run=True)  # A server has no end of its own.
    return evolve(row, state="stopped", finishes=True, seems_done=True)


def _is_a_command(container: Details) -> bool:
    """Whether it came of `docker compose run` or `docker run -it`."""
    return container.place.one_off or (container.interactive and container.policy == "no")


def _missing_mount(container: Details, host: Host) -> Fact | None:
    """A start that is refused for a bind mount's missing source leaves no error in the container's state."""
    for source in container.bind_sources:
        try:
            host.stat(source)
        except HostError as error:
            if error.kind == "missing":
                words = {"container": argument(shown_name(container.name)), "name": argument(one_line(source))}
                evidence = one_line(f"it has never run, and {source}, which it mounts, does not exist")
                return Fact(name="docker.mount_failed", evidence=(evidence,), words=words)
    return None


def _symptoms(container: Details) -> tuple[Fact, ...]:
    words, probe = {"container": argument(shown_name(container.name))}, container.probe
    if container.status == "paused":
        return (Fact(name="docker.paused", evidence=("Docker reports it as paused",), words=words),)
    if container.status == "dead":
        return (Fact(name="docker.dead", evidence=("Docker reports it as dead",), words=words),)
    if container.status != "running" or probe.status != "unhealthy":
        return ()
    said = [one_line(line) for line in container.mask()(probe.output).split("\n") if line.strip()][-3:]
    # The engine gives -1 to a check that it could not start, or that ran out of time.
    ending = "gave no answer" if probe.code == -1 else f"exited with code {probe.code}"
    evidence = (*said, f"its health check {ending}; failures in a row: {probe.failures}")
    if said and (found := re.search(_CANNOT_RUN, said[-1])):
        words["name"] = argument(found[1] or found[2])
        return (Fact(name="docker.check_cannot_run", evidence=evidence, words=words),)
    return (Fact(name="docker.unhealthy", evidence=evidence, words=words),)
