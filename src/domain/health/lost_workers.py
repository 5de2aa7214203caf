"""When a service has lost the process that did its work, while its supervisor still shows it as up.

Some trees show it by themselves: a launcher with no child, or a worker's zombie. Others look just like a healthy
script that sleeps, and only an earlier look at the same run can tell: it leaves a `Worker` to be missed.
"""

from collections.abc import Collection, Mapping, Sequence

from attrs import frozen

from ..services.exits import signal_name
from ..services.facts import Fact
from ..services.service import Service
from .processes import Process, Tree, children_of, descendants
from .roles import Role, role_of

_TOGETHER_SECONDS = 10
"""What a script starts as it begins is under way within this time, even through npm on a loaded machine."""
_OUTLIVED_SECONDS = 0.5
"""A worker this much older than a loop's `sleep` was not started by that turn of the loop."""
_STARTING_SECONDS = 30
"""How long a launcher that is still computing may take to start its first child."""


@frozen(kw_only=True)
class Worker:
    """The process that does a service's work, as one look remembers it for the next.

    A later look counts it as lost if it is gone, nothing has taken its place, and one of these holds: its `ports` are
    closed; the idle process `keeper` still keeps the service up; or the `wrapper` that started it is all that is left.
    `newest` is when the youngest worker had started, so any that is younger is a replacement.
    """

    name: str
    pid: int
    keeper: int | None = None
    wrapper: int | None = None
    ports: tuple[int, ...] = ()
    newest: float = 0.0


def worker_to_miss(
    tree: Tree, root: int | None, ports: Mapping[int, Collection[int]], ephemeral: range
) -> Worker | None:
    """What a later look should expect to find. `ports` holds the ports of each process, by PID."""
    if len(tree) == 1 and tree[0].pid == root and not ports:
        return None
    workers = _workers(tree)
    if root is None:  # A unit that has exited, and left these behind.
        daemon = next(iter(workers or _with_role(tree, "idler")), None)
        return daemon and Worker(name=daemon.name, pid=daemon.pid)
    for one in sorted(workers, key=lambda one: one.pid not in ports):
        early = _began_with(one, tree[0])
        # A daemon may mean a child to end if it started it late, or on any port that was free.
        lasting = (port for port in ports.get(one.pid, ()) if len(workers) == 1 or (early and port not in ephemeral))
        held = tuple(sorted(lasting))
        keeper = _keeper(one, tree, root)
        wrapper = root if early and tree[0].pid == root and _role(tree[0]) == "wrapper" else None
        if held or keeper or wrapper:
            newest = workers[-1].started
            return Worker(name=one.name, pid=one.pid, keeper=keeper, wrapper=wrapper, ports=held, newest=newest)
    return None


def _keeper(worker: Process, tree: Tree, root: int) -> int | None:
    """The process that will keep the service up if `worker` dies, where that shows `worker` to be no passing job."""
    if worker.pid == root:
        return None
    for idler in _with_role(tree, "idler"):
        if _began_with(worker, idler):
            return idler.pid
    for nap in _with_role(tree, "nap"):
        if nap.parent == worker.parent and nap.started - worker.started >= _OUTLIVED_SECONDS:
            return nap.parent
    return None


def loss(service: Service, tree: Tree, ports: Collection[int] | None, missed: Worker | None) -> Fact | None:
    """What shows that `service` has lost its worker, if anything. `ports` is None if they could not be read."""
    if not any(one.alive for one in tree):
        return _emptied(service, missed)
    if len(tree) == 1 and missed is None and _role(tree[0]) != "launcher":
        return None  # Most services, and so worth telling at once.
    if (launcher := bare_launcher(tree)) is not None:
        zombies = [_ending(one) for one in tree if one.parent == launcher.pid and not one.alive]
        return _fact("process.launcher_alone", f"{launcher.label} has no worker left", *zombies[:1])
    if ports is not None and not ports and (zombie := _dead_worker(tree)) is not None:
        return _fact("process.worker_died", _ending(zombie), _left(tree))
    if missed is not None and _is_missing(missed, tree, ports):
        port = f", which listened on port {missed.ports[0]}," if missed.ports else ""
        seen = f"{missed.name} (PID {missed.pid}){port} ran at an earlier look and is gone"
        return _fact("process.worker_died", seen, _left(tree))
    return None


def _emptied(service: Service, missed: Worker | None) -> Fact | None:
    if service.pid is not None:
        return None
    # A script that merely ran for a while may have been set-up work.
    if missed is not None and (missed.ports or not (missed.keeper or missed.wrapper)):
        return _fact("process.daemon_gone", f"{missed.name} (PID {missed.pid}) ran in it at an earlier look")
    return None


def bare_launcher(tree: Tree) -> Process | None:
    """A launcher with nothing below it but its own helpers. One that a launcher of its kind forked is a worker."""
    children, commands = children_of(tree), {one.pid: one.command for one in tree}
    for one in _with_role(tree, "launcher"):
        below = descendants([one.pid], children)
        if commands.get(one.parent) != one.command and all(not x.alive or _role(x) == "helper" for x in below):
            return one
    return None


def still_launching(before: Tree, after: Tree) -> bool:
    """Whether a bare launcher is young and was at work between two readings, with no dead child to its name."""
    launcher = bare_launcher(after)
    if launcher is None or launcher.age > _STARTING_SECONDS or not all(one.alive for one in after):
        return False
    spent = (launcher.cpu_seconds - one.cpu_seconds for one in before if one.pid == launcher.pid)
    return launcher.state in "RD" or next(spent, 1) > 0.02  # One tick of the clock can fall to an idle process.


def _dead_worker(tree: Tree) -> Process | None:
    """A zombie that was the service's worker, and not one of the helpers that a careless daemon leaks."""
    zombies, workers = [one for one in tree if not one.alive], _workers(tree)
    if not workers:
        return next((one for one in zombies if one.status or _role(one) == "worker"), None)
    if len(zombies) != 1 or len(workers) != 1:
        return None
    (child,), (parent,) = zombies, workers
    failed = child.status and child.parent == parent.pid and _role(child) != "chore"
    return child if failed and _began_with(child, parent) else None


def _is_missing(missed: Worker, tree: Tree, ports: Collection[int] | None) -> bool:
    alive, workers = {one.pid for one in tree if one.alive}, _workers(tree)
    if missed.pid in alive:
        return False
    if missed.ports and ports is not None and not any(port in ports for port in missed.ports):
        return all(one.started <= missed.newest for one in workers)
    if alive == {missed.wrapper} and _with_role(tree, "wrapper"):  # One that has become `sleep` had done its set-up.
        return True
    return missed.keeper in alive and not workers


def _workers(tree: Tree) -> list[Process]:
    """A script that runs beside an idler, and not above it, is a worker too."""
    parents, idlers = {one.pid: one.parent for one in tree}, _with_role(tree, "idler")
    above = set()
    for idler in idlers:
        pid = idler.pid
        while pid in parents and pid not in above:
            above.add(pid)
            pid = parents[pid]
    roles: Sequence[Role] = ("worker", "wrapper") if idlers else ("worker",)
    return [one for one in _with_role(tree, *roles) if _role(one) == "worker" or one.pid not in above]


def _with_role(tree: Tree, *roles: Role) -> list[Process]:
    return [one for one in tree if one.alive and _role(one) in roles]


def _role(process: Process) -> Role:
    return role_of(process.command)


def _began_with(process: Process, other: Process) -> bool:
    return process.started <= other.started + _TOGETHER_SECONDS


def _ending(zombie: Process) -> str:
    signal, code = zombie.status & 0x7F, zombie.status >> 8
    how = f"was ended by {signal_name(signal)}" if signal else f"exited with code {code}" if code else "has exited"
    return f"{zombie.label} {how}, and is a zombie"


def _left(tree: Tree) -> str:
    return "still running: " + ", ".join([one.label for one in tree if one.alive][:4])


def _fact(name: str, *evidence: str) -> Fact:
    return Fact(name=name, evidence=evidence)
