"""In-memory ports. Each passes the same contract as its real adapter."""

from pathlib import Path

from attrs import evolve

from agent_nurse.adapters.systemd.listing import groups_of, is_essential, is_on_demand
from agent_nurse.domain.services.observation import ACTIONS
from agent_nurse.ports import Exit, Listing, Log, LogLine, RestartRate, Service, Supervisor

RECORDINGS = Path(__file__).resolve().parents[1] / "contract/recordings"
CALM = RestartRate(count=0, seconds=3600)


def service(name="api", **fields):
    defaults = {"supervisor": "pm2", "state": "running", "restarts": 0, "rate": CALM, "actions": ACTIONS}
    if fields.get("state", "running") == "running":
        defaults |= {"pid": 4_000_100, "uptime_seconds": 30.0}
    return Service(name=name, **defaults | fields)


def crashed(name="api", **fields):
    return service(name, **{"state": "errored", "last_exit": Exit(code=1)} | fields)


def looping(name="api", **fields):
    return crashed(name, restarts=15, rate=RestartRate(count=15, seconds=60), **fields)


class FakeClock:
    def __init__(self):
        self.wall = 1_800_000_000.0
        self.since_boot = 5000.0

    def now(self):
        return self.wall

    def monotonic(self):
        return self.since_boot

    def utc_offset(self):
        return 0

    def sleep(self, seconds):
        self.wall += seconds
        self.since_boot += seconds


def _as_a_unit(row):
    essential = is_essential((row.name, *row.aliases), row.program.path or "")
    return evolve(row, groups=groups_of(row.name) or row.groups, essential=essential, on_demand=is_on_demand(row.name))


class FakeSupervisor(Supervisor):
    def __init__(self, *services, name="pm2", scope=None, logs=None):
        self.name = name
        self.scope = scope
        self.optional_suffix = ".service" if scope else ""
        self.rows = {one.name: one for one in services}
        self.logs = logs or {}
        self.fault = None
        self.acts = []
        self.followers = []

    def put(self, one):
        self.rows[one.name] = one

    def services(self, named=None):
        if self.fault:
            raise self.fault
        return Listing(self._as_units(self.rows.values()))

    def log(self, service, lines):
        return Log(lines=tuple(LogLine(text) for text in self.logs.get(service.name, "").splitlines()[-lines:]))

    def dependents(self, service):
        return self._as_units(self.followers)

    def _as_units(self, rows):
        return tuple(map(_as_a_unit, rows) if self.name == "systemd" else rows)

    def act(self, target, action):
        self.acts.append((target.name, action))
        where = {"supervisor": self.name, "scope": self.scope}
        if action == "reset-failed":
            self.put(evolve(target, restarts=0, rate=CALM))
        else:
            self.put(
                service(target.name, state="stopped", **where)
                if action == "stop"
                else service(target.name, uptime_seconds=0.0, **where)
            )
        return True
