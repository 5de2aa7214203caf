"""A user's own ports, with the released methods and no others."""

import stat
from types import SimpleNamespace

from attrs import evolve

from agent_nurse import NurseError
from agent_nurse.ports import Exit, HostError, Listing, Log, LogLine, RestartRate, Service, Supervisor

ACTIONS = ("restart", "start", "stop", "reload", "reset-failed")
NO_MODULE = "ModuleNotFoundError: No module named 'yamlx'"
PORT_TAKEN = "Error: listen EADDRINUSE: address already in use :::3000"
CALM = RestartRate(count=0, seconds=3600)


def yes(plan, /):
    return True


def log_of(*lines, **fields):
    return Log(lines=tuple(map(LogLine, lines)), **fields)


class OwnClock:
    def __init__(self, wall=1_800_000_000.0):
        self.wall, self.since_boot = wall, 50.0

    def now(self):
        return self.wall

    def monotonic(self):
        return self.since_boot

    def utc_offset(self):
        return 0.0

    def sleep(self, seconds):
        self.wall += seconds
        self.since_boot += seconds


class OwnSupervisor(Supervisor):
    def __init__(self, name="own", scope=None):
        self.name, self.scope, self.optional_suffix = name, scope, ".service" if scope else ""
        self.rows, self.logs, self.needed_by, self.acts = {}, {}, {}, []
        self.warnings, self.answer, self.comes_up = (), True, "running"

    def up(self, name, log=None, **fields):
        common = {"state": "running", "rate": CALM, "actions": ACTIONS, "handle": ("mine", name)}
        self.rows[name] = Service(name=name, supervisor=self.name, scope=self.scope, **common | fields)
        self.logs[name] = log or Log()
        return self

    def down(self, name, log=None, **fields):
        return self.up(name, log, **{"state": "errored", "last_exit": Exit(code=1)} | fields)

    def services(self, named=None):
        if self.rows is None:
            raise NurseError("It does not answer.", "Start it.")
        return Listing(tuple(self.rows.values()), self.warnings)

    def log(self, service, lines):
        return evolve(self.logs[service.name], lines=self.logs[service.name].lines[-lines:])

    def dependents(self, service):
        return [self.rows[name] for name in self.needed_by.get(service.name, ())]

    def act(self, service, action):
        assert service.handle == ("mine", service.name)
        if isinstance(self.answer, Exception):
            raise self.answer
        self.acts.append((service.name, action))
        down = action in ("stop", "reset-failed")
        self.rows[service.name] = evolve(service, state="stopped" if down else self.comes_up)
        return self.answer


class OwnHost:
    """A machine with a full disk and a stale lock, where process 77 holds port 3000 and is the caller's parent."""

    def __init__(self, values=None):
        self._values = values

    def _make(self, kind, **fields):
        return (getattr(self._values, kind) if self._values else SimpleNamespace)(**fields)

    def caller(self):
        return self._make("Caller", uid=1000, user="ann", pid=78, home="/srv/ann", variables={})

    def run(self, argv, *, timeout, limit, env=None, scrub=str):
        printed = {
            "ss": 'tcp LISTEN 0 511 *:3000 *:* users:(("node",pid=77,fd=18))\n',
            "ps": "77\n" if argv[-1] == "78" else "1\n",
        }
        if argv[0] not in printed:
            raise HostError("missing", "no such program")
        return self._make("Output", code=0, stdout=printed[argv[0]], stderr="", complete=True)

    def exchange(self, path, request, *, timeout, limit, complete, scrub):
        raise HostError("refused", "nothing listens")

    def tail(self, path, *, limit, scrub=str):
        if path != "/srv/app.pid":
            raise HostError("missing", "no such file")
        return self._make("Tail", text="4242\n", modified=0.0, complete=True)

    def listdir(self, path):
        return []

    def stat(self, path):
        if path not in ("/", "/srv", "/srv/app.pid", "/proc/1"):
            raise HostError("missing", "no such file")
        return self._make("FileInfo", modified=0.0, mode=stat.S_IFDIR | 0o755, owner="root")

    def space(self, path):
        return self._make("Space", free_bytes=0, total_bytes=1 << 30, free_inodes=None)


class OwnLedger:
    def __init__(self):
        self.records, self.stamps = [], {}

    def attempts(self, key):
        return self.stamps.get(key, [])

    def reserve(self, record, monotonic, guard):
        if refusal := guard(self.attempts(record.service)):
            return refusal
        if record.action in ("restart", "start", "reload"):
            self.stamps.setdefault(record.service, []).append(SimpleNamespace(epoch=record.at, monotonic=monotonic))
        self.records.append(record)
        return len(self.records) - 1

    def settle(self, reservation, outcome, reason):
        self.records[reservation] = evolve(self.records[reservation], outcome=outcome, reason=reason)

    def note(self, record):
        self.records.append(record)

    def history(self):
        return self.records[::-1]
