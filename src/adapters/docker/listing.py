"""Lists the containers as rows. The replicas of a Compose service make one row together."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from posixpath import join
from typing import NamedTuple

from attrs import evolve

from ...domain.advice import argument
from ...domain.errors import NurseError
from ...domain.redaction import one_line, shown_name
from ...domain.services.exits import Exit
from ...domain.services.facts import Fact
from ...domain.services.identity import ServiceId
from ...domain.services.observation import Action, Container, ProcessScope, Program, State
from ...domain.services.runs import Run
from ...domain.services.service import Service, cluster, with_each_part
from ...ports import Host, HostError, Sources
from ...ports.host import reading
from .client.containers import ComposePlace, EngineEvents, InspectedContainer, ListedContainer, unrunnable_program
from .client.engine import Engine
from .runs import LastEnd, ended_runs, last_end, restarts_of, would_restart

ACTIONS: tuple[Action, ...] = ("restart", "start", "stop")
_STATES: dict[str, State] = {"running": "running", "paused": "running", "restarting": "restarting", "dead": "errored"}
_AT_REST = ("created", "exited", "removing")
_A_DAY = 86400
_SHARED = "container:"
INSPECTING_SECONDS = 12.0


class ContainerGroup(NamedTuple):
    """A container, or the replicas of a Compose service."""

    name: str
    aliases: tuple[str, ...]
    members: Sequence[ListedContainer]

    @property
    def key(self) -> str:
        return ServiceId(supervisor="docker", name=self.name).key

    @property
    def place(self) -> ComposePlace:
        return self.members[0].place


class ContainerHandle(NamedTuple):
    """A row's `handle`. `ended` holds the runs that are in the events, and `needs` the keys of what it `depends_on`."""

    engine: Engine
    container: InspectedContainer
    ended: Sequence[Run]
    ending: LastEnd
    needs: tuple[str, ...]
    failed_needs: tuple[str, ...] = ()


class EngineLook(NamedTuple):
    """What one listing has read. `groups` are the rows that were asked for, and `answers` hold their containers."""

    engine: Engine
    now: float
    listed: Sequence[ListedContainer]
    groups: Sequence[ContainerGroup]
    answers: Mapping[str, InspectedContainer | HostError | None]
    events: EngineEvents
    host_names: Mapping[str, Mapping[str, str]]
    shares_pids: bool
    jobs: frozenset[tuple[str, str]]
    """Each project and service whose end others wait for."""


def look_at(engine: Engine, named: str | None = None) -> EngineLook:
    """Given a name, only what bears on it is inspected. Raises NurseError if the containers are not listed."""
    listed = engine.summaries()
    everything = groups_of(listed)
    groups = everything if named is None else _bearing_on(named, everything)
    members = [one for each in groups for one in each.members]
    owners = [owner for one in members for owner in _owners_of(one.network, listed)]
    answers = engine.details_of((one.id for one in (*members, *owners)), INSPECTING_SECONDS)
    found = [one for one in answers.values() if isinstance(one, InspectedContainer)]
    events = EngineEvents()
    if any(one.restarts or (one.finished and one.status != "running") for one in found):
        with suppress(HostError):  # They are read last, so that they hold whatever the states tell of.
            events = engine.events()
    return EngineLook(
        engine=engine,
        now=engine.clock.now(),
        listed=listed,
        groups=groups,
        answers=answers,
        events=events,
        host_names=_host_names(everything),
        shares_pids=_shares_pids(engine.host, found),
        jobs=frozenset(
            (each.place.project, name)
            for each in everything
            for name, condition in each.place.needs.items()
            if condition == "service_completed_successfully"
        ),
    )


def rows_of(look: EngineLook) -> tuple[Service, ...]:
    """A container that was not described is in an unknown state, and one that was removed meanwhile is left out."""
    rows = []
    for group in look.groups:
        asked = ((one, look.answers.get(one.id, HostError("timeout", "time ran out"))) for one in group.members)
        parts = [
            _unread(one, answer) if isinstance(answer, HostError) else _row(answer, look)
            for one, answer in asked
            if answer is not None
        ]
        if parts:
            whole = cluster(group.name, parts) if len(group.members) > 1 else parts[0]
            actions = ACTIONS if all(one.actions for one in parts) else ()
            rows.append(evolve(whole, aliases=group.aliases, actions=actions) if group.aliases else whole)
    return _with_failed_needs(rows)


def handle_of(service: Service) -> ContainerHandle:
    """Raises NurseError for a container of which the engine gave only the name."""
    if not isinstance(service.handle, ContainerHandle):
        raise NurseError(
            one_line(f"Docker did not describe {service.name}: {service.handle}."),
            f"See whether `docker inspect {argument(service.name)}` answers.",
        )
    return service.handle


def sources_of(container: InspectedContainer) -> Sources:
    """Its Compose files and what is mounted into it. Its command is cut down to the files that it names here."""
    words, folder = re.findall(r"[\w./@+-]+", " ".join(container.command)), container.directory or "/"
    return Sources(
        command=list(filter(None, (container.host_path(join(folder, word)) for word in words))),
        definition_files=container.place.files,
        directory=container.host_path(folder),
        mounts=[source for _, source in container.mounts],
    )


def groups_of(containers: Sequence[ListedContainer]) -> list[ContainerGroup]:
    """A lone container keeps its own name, and replicas share `PROJECT-SERVICE`. No id is a name."""
    members: defaultdict[tuple[str, str], list[ListedContainer]] = defaultdict(list)
    for one in sorted(containers, key=lambda one: (len(one.name), one.name)):
        is_replica = one.place.service and not one.place.one_off
        members[(one.place.project, one.place.service) if is_replica else (one.id, "")].append(one)
    taken, groups = {one.name for one in containers}, []
    for (project, service), own in members.items():
        names = [one.name for one in own]
        if service and (joint := f"{project}-{service}") not in taken:
            names.insert(len(own) == 1, joint)
            taken.add(joint)
        name, *aliases = dict.fromkeys(map(shown_name, filter(None, [*names, service])))
        groups.append(ContainerGroup(name, tuple(aliases), own))
    return groups


def _host_names(groups: Sequence[ContainerGroup]) -> Mapping[str, Mapping[str, str]]:
    """For each project, the key of the row behind each host name. Containers outside any are filed under ""."""
    everywhere = {one.name.lower(): group.key for group in groups for one in group.members}
    projects = {"": everywhere}
    for group in groups:
        if group.place.service and not group.place.one_off:
            if group.place.project not in projects:
                projects[group.place.project] = dict(everywhere)
            projects[group.place.project][group.place.service.lower()] = group.key
    return projects


def _bearing_on(name: str, groups: Sequence[ContainerGroup]) -> list[ContainerGroup]:
    """The rows of that name, and those on which they depend."""
    meant = [group for group in groups if name in (group.name, *group.aliases)]
    needed = {(group.place.project, service) for group in meant for service in group.place.needs}
    return [group for group in groups if group in meant or (group.place.project, group.place.service) in needed]


def _shares_pids(host: Host, containers: Sequence[InspectedContainer]) -> bool:
    """Whether the engine's PIDs are ours. They are not if it runs in a virtual machine, or nurse in a container."""
    for one in sorted((one for one in containers if one.pid), key=lambda one: one.started or 0)[:3]:
        with suppress(HostError):
            asked = reading(host, "docker", "control group", one.id)
            if one.id in asked.tail(f"/proc/{one.pid}/cgroup", limit=16384, scrub=str).text:
                return True
    return False


def _unread(container: ListedContainer, error: HostError) -> Service:
    return Service(name=container.name, supervisor="docker", state="unknown", handle=error)


def _with_failed_needs(rows: Sequence[Service]) -> tuple[Service, ...]:
    """Compose creates a container, and then does not start it if what it depends on fails."""
    failed = {row.key for row in rows if row.problem}

    def noted(row: Service) -> Service:
        if row.state == "unknown" or not (own := tuple(key for key in handle_of(row).needs if key in failed)):
            return row
        waits = handle_of(row).container.started is None and row.state == "stopped"
        return evolve(row, handle=handle_of(row)._replace(failed_needs=own), meant_to_run=row.meant_to_run or waits)

    return tuple((with_each_part(row, noted) for row in rows) if failed else rows)


def _row(container: InspectedContainer, look: EngineLook) -> Service:
    ended = ended_runs(container, look.events.by_id.get(container.id, ()))
    ending, up, now = last_end(container, ended), container.is_up, look.now
    restarts, rate = restarts_of(container, ended, ending, look.events.whole_since, now)
    peers, name = look.host_names.get(container.place.project, look.host_names[""]), shown_name(container.name)
    needs = tuple(filter(None, (peers.get(service.lower()) for service in container.place.needs)))
    pid = container.pid if up and look.shares_pids and container.pid else None
    shared = [container.network.removeprefix(_SHARED)] if container.network.startswith(_SHARED) else []
    awaits_its_check = container.status == "running" and container.probe.status == "starting"
    row = Service(
        name=name,
        supervisor="docker",
        state="starting" if awaits_its_check else _STATES.get(container.status, "unknown"),
        restarts=container.restarts,
        history=restarts,
        rate=rate,
        pid=pid,
        uptime_seconds=max(now - container.started, 0) if up and container.started else None,
        last_exit=ending.exit,
        actions=ACTIONS,
        groups=tuple(filter(None, (container.place.project, container.place.service))),
        program=Program(path=container.program or None),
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
        symptoms=(*_symptoms(container), *filter(None, [_lost_network(container, look)])),
        probed=container.status == "running" and container.probe.status == "healthy",
        finishes=_is_a_job(container, look),
        handle=ContainerHandle(look.engine, container, ended, ending, needs),
    )
    return _at_rest(row, container, ending, look) if container.status in _AT_REST else row


def _is_a_job(container: InspectedContainer, look: EngineLook) -> bool:
    """Whether it is declared to end: it removes itself, is somebody's command, or others wait for it to complete."""
    is_awaited = (container.place.project, container.place.service) in look.jobs
    return container.removes_itself or is_awaited or _is_a_command(container)


def _at_rest(row: Service, container: InspectedContainer, ending: LastEnd, look: EngineLook) -> Service:
    """The row of a container that is not running, and that the engine will not start."""
    age = look.now - (container.finished or container.created)
    in_the_foreground = container.attached and not container.place.service and not container.published
    if _is_a_command(container) or (in_the_foreground and container.policy == "no" and age > _A_DAY):
        return evolve(row, state="stopped")  # Whoever ran it saw the result. Machines collect many such.
    if container.error:
        return evolve(row, state="errored", last_exit=Exit(code=container.code or None))
    if container.started is None and (fact := _missing_mount(container, look.engine.host)):
        return evolve(row, state="errored", symptoms=(fact,))
    if ending.exit is None or ending.exit.reason == "stopped":
        return evolve(row, state="stopped", exit_lost=ending.lost)
    if ending.exit.failed:
        return evolve(row, state="errored")
    if row.finishes or not ending.witnessed:
        return evolve(row, state="stopped")
    if container.published or would_restart(container):
        return evolve(row, state="stopped", meant_to_run=True)  # A server has no end of its own.
    return evolve(row, state="stopped", finishes=True, seems_done=True)


def _is_a_command(container: InspectedContainer) -> bool:
    """Whether it came of `docker compose run` or `docker run -it`."""
    return container.place.one_off or (container.interactive and container.policy == "no")


def _missing_mount(container: InspectedContainer, host: Host) -> Fact | None:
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


def _symptoms(container: InspectedContainer) -> tuple[Fact, ...]:
    words, probe = {"container": argument(shown_name(container.name))}, container.probe
    if container.status == "paused":
        return (Fact(name="docker.paused", evidence=("Docker reports it as paused",), words=words),)
    if container.status == "dead":
        return (Fact(name="docker.dead", evidence=("Docker reports it as dead",), words=words),)
    if container.status != "running" or probe.status != "unhealthy":
        return ()
    said = [one_line(line) for line in container.mask()(probe.output).split("\n") if line.strip()][-3:]
    evidence = (*said, f"its health check {probe.ending}; failures in a row: {probe.failures}")
    if said and (program := unrunnable_program(said[-1])):
        words["name"] = argument(program)
        return (Fact(name="docker.check_cannot_run", evidence=evidence, words=words),)
    return (Fact(name="docker.unhealthy", evidence=evidence, words=words),)


def _owners_of(network: str, everything: Sequence[ListedContainer]) -> list[ListedContainer]:
    """The container that this network mode names, then the one whose network that uses, and so on."""
    owners: list[ListedContainer] = []
    while network.startswith(_SHARED) and (name := network.removeprefix(_SHARED).lstrip("/")):
        named = [one for one in everything if one.name == name] or [x for x in everything if x.id.startswith(name)]
        if not named or named[0] in owners:
            break
        owners.append(named[0])
        network = named[0].network
    return owners


def _lost_network(sidecar: InspectedContainer, look: EngineLook) -> Fact | None:
    """Why a running container is cut off, if it is. The engine shows nothing wrong with it.

    Each run of the container whose network it uses has a new one, and a sidecar stays in the old.
    """
    if sidecar.status != "running" or not sidecar.network.startswith(_SHARED):
        return None
    owners = _owners_of(sidecar.network, look.listed)
    network = owners[-1].network if owners else sidecar.network
    if network.startswith(_SHARED):
        return Fact(name="docker.owner_removed", evidence=("the container whose network it joined no longer exists",))
    if network == "host" or not isinstance(owner := look.answers.get(owners[-1].id), InspectedContainer):
        return None
    name = shown_name(owner.name)
    words = {"owner": argument(name), "owner_key": argument(f"docker:{name}")}
    if not owner.is_up:
        # With the network `none` there was only loopback, and that is still there.
        fact = Fact(name="docker.owner_down", evidence=(f"{name} is {owner.status}",), words=words)
        return None if network == "none" else fact
    if (owner.started or 0) > (sidecar.started or 0):
        return Fact(name="docker.owner_restarted", evidence=(f"{name} was started after it",), words=words)
    return None
