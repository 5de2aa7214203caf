"""Questions for one host. Names are as on that host. Each function raises NurseError if it does not answer."""

from collections.abc import Callable, Sequence

from attrs import evolve

from ...domain.diagnosis.findings import Diagnosis
from ...domain.errors import NurseError
from ...domain.hosts import joining
from ...domain.hosts.cleaning import Cleaner
from ...domain.hosts.messages import Hello, Request
from ...domain.hosts.values import HostStatus
from ...domain.logs.excerpt import Excerpt
from ...domain.repair.values import Record
from ...domain.services.table import Table
from ...domain.timeline.values import Timeline
from ...ports.hosts import LinkError
from .remote import Remote


def service_name(remote: Remote, name: str) -> str:
    """`name`, which came after the host's, unless nothing did."""
    if not name:
        step = f"Write {remote.name}/SERVICE. `nurse list --host {remote.name}` shows the names."
        raise NurseError(f"'{remote.name}/' names a host, and no service.", step)
    return name


def table(remote: Remote, *, supervisor: str, include_system: bool) -> Table:
    answer = remote.ask(Table, Request(operation="list", supervisor=supervisor, include_system=include_system))
    return evolve(answer.value, warnings=(*remote.clock_warnings(answer), *answer.value.warnings))


def triage(remote: Remote, name: str, lines: int) -> Diagnosis:
    answer = remote.ask(Diagnosis, Request(operation="triage", service=service_name(remote, name), lines=lines))
    return evolve(answer.value, warnings=(*answer.value.warnings, *remote.clock_warnings(answer)))


def key_of(remote: Remote, name: str) -> str:
    """The key of the service called `name`, or `HOST/` for no name. A host that is silent leaves a key as it is."""
    if not name:
        return f"{remote.name}/"
    try:
        service = triage(remote, name, 1).service
    except LinkError:
        if ":" not in name:
            raise
        service = None
    return service.key if service else Cleaner(remote.name).key(name)


def logs(remote: Remote, name: str, ends: tuple[str, str], *, grep: str, lines: int) -> Excerpt:
    name, (since, until) = service_name(remote, name), ends
    answer = remote.ask(
        Excerpt, Request(operation="logs", service=name, since=since, until=until, grep=grep, lines=lines)
    )
    return evolve(answer.value, warnings=(*answer.value.warnings, *remote.clock_warnings(answer)))


def timeline(remote: Remote, name: str, ends: tuple[str, str], *, include_system: bool) -> Timeline:
    """Without a `name` it covers the whole host."""
    request = Request(operation="timeline", service=name, since=ends[0], until=ends[1], include_system=include_system)
    answer = remote.ask(Timeline, request)
    return joining.of_a_host(remote.name, answer.value, remote.clock_warnings(answer))


def history(
    remote: Remote, name: str, own: Sequence[Record], limit: int, warn: Callable[[str], object] | None
) -> list[Record]:
    """The host's history, with what only this machine's `own` records tell. With `warn`, those alone will do."""
    try:
        theirs = remote.ask(tuple[Record, ...], Request(operation="history", service=name, lines=limit)).value
    except NurseError as error:
        if warn is None or not own:
            raise
        warn(f"Only what this machine asked for is shown. {error}")
        theirs = ()
    return joining.joined_history(own, theirs)


def status(remote: Remote) -> HostStatus:
    began = remote.clock.monotonic()
    answer = remote.ask(Hello, Request(operation="hello"))
    return HostStatus(
        name=remote.name,
        ssh=remote.destination,
        version=answer.version,
        state_folder=answer.value.state_folder,
        user=answer.value.user,
        read_only=answer.value.read_only,
        seconds=remote.clock.monotonic() - began,
        warnings=remote.clock_warnings(answer),
    )
