"""A supervised service, in words that do not depend on its supervisor."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal

from attrs import evolve, field, frozen

from ..redaction import shown_name, with_stand_ins
from .facts import Fact
from .identity import Scope, ServiceId
from .restarts import LOOP_RESTARTS, STABLE_SECONDS, RestartHistory, RestartRate, has_outlasted_the_loop, is_crash_loop

State = Literal["running", "starting", "restarting", "stopped", "errored", "unknown"]
Health = Literal["ok", "failing", "down", "idle", "unverified"]
Action = Literal["restart", "start", "stop", "reload", "reset-failed"]
ExitReason = Literal["stopped", "memory", "start_timeout", "watchdog", "exec", "bad_definition"]

ACTIONS: tuple[Action, ...] = ("restart", "start", "stop", "reload", "reset-failed")
_WORST_FIRST: tuple[State, ...] = ("errored", "restarting", "unknown", "starting", "running", "stopped")

# Linux's numbers: systemd runs nowhere else, and those that explain deaths are the same on macOS.
_SIGNALS = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM"


def signal_name(number: int) -> str:
    names = dict(enumerate(_SIGNALS.split(), 1)) | {24: "XCPU", 25: "XFSZ", 31: "SYS"}
    return f"SIG{names.get(number, number)}"


def _with_shown_names(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(with_stand_ins, lines))


@frozen(kw_only=True)
class Exit:
    """How a run ended: with a `code` or by a `signal` such as "SIGKILL".

    `reason` is what the supervisor knows beyond that ("stopped" means on request), `at` is in epoch
    seconds, and `evidence` holds the supervisor's own words.
    """

    code: int | None = None
    signal: str | None = None
    reason: ExitReason | None = None
    at: float | None = None
    evidence: tuple[str, ...] = field(default=(), converter=_with_shown_names)

    @property
    def failed(self) -> bool:
        return self.reason != "stopped" and bool(self.code or self.signal or self.reason)


@frozen(kw_only=True)
class Program:
    """What a service runs, as far as its supervisor tells."""

    path: str | None = None
    interpreter: str | None = None
    script: str | None = field(default=None, eq=False)
    """What `path` is given to run, where that is itself an interpreter. A recording does not hold it."""
    directory: str | None = None
    user: str | None = None
    environment_files: tuple[str, ...] = ()


@frozen(kw_only=True)
class ProcessScope:
    """Where its processes are on this machine: in the control group `group`, or else `root` and its descendants.

    `run` changes with each start of the service.
    """

    root: int | None = None
    group: str | None = None
    run: str = ""


@frozen(kw_only=True)
class Container:
    """What a service runs in, where that has files and a `localhost` of its own.

    `ids` holds its id, and that of a container whose network it shares. With `host_ports`, a port that it could not
    have is one of this machine's. `peers` gives the key of the service that each host name means to it.
    """

    ids: tuple[str, ...]
    image: str = ""
    host_ports: bool = False
    peers: Mapping[str, str] = field(factory=dict, repr=False, eq=False)

    def peer_at(self, address: str) -> str | None:
        """The key of the service that it reaches as `address`, a host name with or without a port."""
        return self.peers.get(address.partition(":")[0].lower())


@frozen(kw_only=True)
class Schedule:
    """When a job last ran and will next, in epoch seconds. `as_of` is when that was read."""

    as_of: float
    last_run: float | None = None
    next_run: float | None = None


@frozen(kw_only=True)
class Verdict:
    """What a diagnosis adds to a service's health.

    `failing` is true when its log shows a failure that its state does not, `doubt` says why its log could not be
    judged, and `cause` is the diagnosis' headline.
    """

    failing: bool = False
    doubt: str | None = None
    cause: str | None = None


@frozen(kw_only=True)
class Service:
    """One row of the table. What is not known is None.

    `name` is made safe to show. An adapter keeps whatever it needs to address the service in `handle`.
    """

    name: str = field(converter=shown_name)
    supervisor: str
    state: State
    scope: Scope | None = None
    host: str | None = None
    """The machine that it runs on, or None for this one."""
    key_prefix: str | None = None
    """Set by Nurse where the usual start of its key would be the same as another supervisor's."""
    restarts: int | None = None
    """The supervisor's cumulative counter, which may include planned restarts."""
    rate: RestartRate | None = None
    history: RestartHistory | None = field(default=None, repr=False)
    """Its dated restarts. Where a supervisor gives them, the rate is worked out from them."""
    lifetime: str = ""
    """Changes with each deliberate start, where the counter is not reset by one."""
    pid: int | None = None
    memory_bytes: int | None = None
    uptime_seconds: float | None = None
    last_exit: Exit | None = None
    exit_lost: bool = False
    """Whether it is stopped, and the record that would tell a crash from a clean stop is gone."""
    meant_to_run: bool = False
    """Whether being stopped is a problem."""
    finishes: bool = False
    """Whether it ends by itself when all is well, like a oneshot or a cron job."""
    seems_done: bool = False
    """Whether it exited with 0 by itself though nothing marks it as a job. Its log says if it really gave up."""
    on_demand: bool = False
    """Whether it comes and goes as it is needed, like what serves a login. Its ending well is then no news."""
    transient: bool = False
    """Whether its supervisor forgets it once it is stopped or reset."""
    essential: bool = False
    """Whether the machine cannot be reached or run without it. It is then protected, whatever the policy says."""
    aliases: tuple[str, ...] = ()
    """Other names that mean it."""
    groups: tuple[str, ...] = ()
    """What it is a part of, such as a Compose project. No request names it so, but protecting that protects it."""
    optional_suffix: str = ""
    """An ending that may be left off its name and its aliases."""
    yields_names: bool = False
    """Whether a bare name means it only where it means no other supervisor's service. Nurse sets it."""
    actions: tuple[Action, ...] = ()
    """What its supervisor can do to it, and to it alone."""
    program: Program = Program()
    container: Container | None = None
    """Given for a service whose paths and addresses are not this machine's. Its `ports` are those it publishes."""
    processes: ProcessScope | None = None
    """Given for a service that is up, it has the process tree and its sockets looked at."""
    ports: tuple[int, ...] = ()
    """The TCP ports on which it listens."""
    usual_ports: tuple[int, ...] = ()
    """The ports on which it listened when it was last seen to listen."""
    log_paths: tuple[str, ...] = field(default=(), repr=False)
    """The files in which its supervisor keeps its output. They may be named after a name that holds a credential."""
    log_command: str = ""
    """A command that shows its log, where that is not in a file."""
    extra_logs: tuple[str, ...] = ()
    """More files that `Supervisor.log` is to read. Nurse sets them from config.toml."""
    schedule: Schedule | None = None
    muted_until: float | None = None
    """When the silencing of its alerts ends, in epoch seconds."""
    symptoms: tuple[Fact, ...] = ()
    """What shows, whatever its state and log say, that it is not doing its job. Any makes it a problem."""
    doubts: tuple[str, ...] = ()
    """A sentence for each needed look at it that failed."""
    cautions: tuple[str, ...] = ()
    """Warnings that leave its health alone. Each is a sentence that names it."""
    stopping: bool = False
    """Whether its supervisor has told it to stop, and is waiting for it to end."""
    settling: bool = False
    """Whether it has only just started, so that a doubt may soon pass by itself."""
    probed: bool = False
    """Whether a probe has just shown it doing its job, so that it can be judged without its log."""
    inspected: bool = False
    """Whether Nurse has looked at its processes and run its probes."""
    verdict: Verdict | None = None
    """Set by Nurse once its log has been looked at."""
    advice_words: Mapping[str, str] = field(factory=dict, repr=False, eq=False)
    """What its supervisor's own placeholders in a rule's advice stand for, such as the command that controls it."""
    instances: tuple["Service", ...] = ()
    handle: object = field(default=None, repr=False, eq=False)

    @cached_property
    def id(self) -> ServiceId:
        return ServiceId(
            supervisor=self.supervisor, name=self.name, scope=self.scope, host=self.host, key_prefix=self.key_prefix
        )

    @cached_property
    def key(self) -> str:
        """The qualified name under which it is shown and stored, such as `pm2:api`."""
        return self.id.key

    @property
    def short_name(self) -> str:
        """Its name, after its host's if it is another machine's."""
        return self.name if self.host is None else f"{self.host}/{self.name}"

    @property
    def active(self) -> bool:
        """Whether any of it runs, or is about to."""
        return any(one.state in ("running", "starting", "restarting") for one in self.instances or (self,))

    @property
    def is_a_job(self) -> bool:
        """Whether it is declared to end by itself, rather than only seen to have."""
        return self.on_demand or (self.finishes and not self.seems_done)

    @property
    def stopped_on_request(self) -> bool:
        """Whether it is not running because somebody asked for that, and for no other reason."""
        asked = self.last_exit is not None and self.last_exit.reason == "stopped"
        return asked and not (self.active or self.symptoms or self.finishes)

    @property
    def crash_loop(self) -> bool:
        if self.instances:
            return any(instance.crash_loop for instance in self.instances)
        return is_crash_loop(self.rate, self.uptime_seconds)

    @property
    def was_looping(self) -> bool:
        """Whether it still counts as a crash loop, but its present run has far outlasted those of the loop."""
        rate = self.rate if self.crash_loop else None
        return rate is not None and has_outlasted_the_loop(rate, self.history, self.uptime_seconds)

    @property
    def loop_unknown(self) -> bool:
        """Whether it may be in a crash loop that its restart history is too incomplete to show."""
        if self.instances:
            return not self.crash_loop and any(instance.loop_unknown for instance in self.instances)
        stable = self.uptime_seconds is not None and self.uptime_seconds >= STABLE_SECONDS
        restarted = (self.restarts or 0) + (self.history.uncounted if self.history else 0) >= LOOP_RESTARTS
        return self.rate is None and restarted and not stable and self.state != "stopped"

    @property
    def down_or_looping(self) -> bool:
        """Whether its supervisor's account alone makes it a problem."""
        if self.instances:
            return any(instance.down_or_looping for instance in self.instances)
        down = self.state in ("errored", "restarting") or (self.state == "stopped" and self.meant_to_run)
        return down or self.crash_loop

    @cached_property
    def health(self) -> Health:
        """What nurse concludes. This is the one place where that is decided."""
        parts = self.instances or (self,)
        up = any(one.state in ("running", "starting") for one in parts)
        ailing = any(one.symptoms or (one.verdict and one.verdict.failing) for one in (self, *self.instances))
        if ailing or self.down_or_looping:
            return "failing" if up else "down"
        if self._first_doubt():
            return "unverified"
        return "ok" if up else "idle"

    @property
    def problem(self) -> bool:
        return self.health in ("failing", "down")

    @property
    def cause(self) -> str | None:
        """The headline of a problem, if it has been diagnosed."""
        return self.verdict.cause if self.verdict and self.problem else None

    @property
    def doubt(self) -> str | None:
        """Why it cannot be said to be well, although no problem was seen."""
        return None if self.problem else self._first_doubt()

    def _first_doubt(self) -> str | None:
        if self.loop_unknown:
            return "It has restarted more than once and the record of when is incomplete, so it may be looping."
        if self.exit_lost:
            return "It is stopped, and the record of how it ended is gone, so it may have been killed."
        if self.state == "unknown":
            return "Its supervisor does not say what state it is in."
        if self.state == "starting" and not self.finishes:
            return "It is still starting."
        of_its_log = self.verdict.doubt if self.verdict and not self.probed else None
        return next(filter(None, (*self.doubts, of_its_log, *(one.doubt for one in self.instances))), None)

    @property
    def restarts_per_hour(self) -> float | None:
        return None if self.rate is None else round(self.rate.per_hour, 1)

    @property
    def exit_code(self) -> int | None:
        return self.last_exit.code if self.last_exit else None

    @property
    def signal(self) -> str | None:
        return self.last_exit.signal if self.last_exit else None


def worst_first(services: Iterable[Service]) -> list[Service]:
    """Problems, then services that are unverified, then the rest. Loops lead the problems."""

    def rank(service: Service) -> tuple[int, bool, int, str, str]:
        concern = {"failing": 0, "down": 0, "unverified": 1}.get(service.health, 2)
        return concern, not service.crash_loop, _WORST_FIRST.index(service.state), service.name, service.key

    return sorted(services, key=rank)


def cluster(name: str, instances: Sequence[Service]) -> Service:
    """One service made of several processes. It takes the state, exit and rate of the worst of them."""
    worst = worst_first(instances)[0]
    rates = [instance.rate for instance in instances if instance.rate is not None]
    highest = max(rates, key=lambda rate: rate.per_hour) if len(rates) == len(instances) else None
    return evolve(
        worst,
        name=name,
        instances=tuple(instances),
        restarts=_total(instance.restarts for instance in instances),
        memory_bytes=_total(instance.memory_bytes for instance in instances),
        rate=worst.rate if worst.problem else highest,
    )


def with_each_part(service: Service, changed: Callable[[Service], Service]) -> Service:
    """`service` with each of its instances `changed`, or else itself."""
    if not service.instances:
        return changed(service)
    whole = cluster(service.name, [changed(one) for one in service.instances])
    return evolve(whole, actions=service.actions, aliases=service.aliases)


def _total(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
