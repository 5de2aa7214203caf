"""What a repair may take down besides its service, what it is seen to, and what `protected` covers."""

import pytest
from attrs import evolve

from agent_nurse import Nurse, NurseError, Policy
from agent_nurse.bootstrap.wiring import Wiring
from agent_nurse.domain.repair.values import Lineage, Order, Orders
from agent_nurse.domain.services.observation import Schedule
from agent_nurse.domain.services.service import cluster
from agent_nurse.ports import Effects, Footprint, Hazard
from agent_nurse.presentation.repairs import render_repair, repair_json
from agent_nurse.presentation.style import Style
from support.fakes import FakeClock, FakeSupervisor, crashed, looping, service
from support.hosts import connect


def yes(_plan):
    return True


class Commanded(FakeSupervisor):
    """`stops` says which of its services the commands of each key stop. None cannot be resolved."""

    def __init__(self, name, *names, **stops):
        super().__init__(*(service(one, supervisor=name) for one in names), name=name)
        self.stops = stops

    def effects(self, target, action):
        return Effects(footprints=(Footprint(key=target.name),))

    def orders_in(self, footprint):
        if footprint.key not in self.stops:
            return Orders()
        if self.fault:
            raise self.fault
        if (name := self.stops[footprint.key]) is None:
            return Orders(hazards=(Hazard(why="It cannot be resolved.", services=tuple(self.rows.values())),))
        return Orders((Order(self.rows[name], "stop"),))


def nurse_of(state, *supervisors, protected=()):
    return Nurse(supervisors, clock=FakeClock(), state_dir=state, policy=Policy(protected=protected))


def test_effects_are_followed_to_and_fro_until_nothing_more_goes_down(state):
    supervisors = Commanded("one", "a", "c", "x", b="c", d="a"), Commanded("two", "b", "d", a="b", c="d")
    assert nurse_of(state, *supervisors).plan("a", "stop").others == ("two:b", "c", "two:d")
    assert "two:d, which is protected" in nurse_of(state, *supervisors, protected=("d",)).repair("a", "stop").reason


@pytest.mark.parametrize(("protected", "outcome"), [("db", "refused"), ("other", "planned")])
def test_an_unresolved_call_is_refused_only_if_its_supervisor_has_something_protected(state, protected, outcome):
    supervisors = Commanded("one", "app", "other"), Commanded("two", "db", app=None)
    result = nurse_of(state, *supervisors, protected=(protected,)).repair("app", "stop")
    assert (result.outcome, "It cannot be resolved." in result.reason) == (outcome, True)


def test_a_yes_does_not_cover_a_call_that_has_become_unresolved(state):
    nurse = nurse_of(state, one := Commanded("one", "app"), two := Commanded("two", "db"))
    token = nurse.plan("app", "stop").token
    two.stops["app"] = None
    assert ("has changed" in nurse.carry_out(token, approver=yes).reason, one.acts) == (True, [])


@pytest.mark.parametrize(
    ("action", "protected", "outcome"),
    [("stop", (), "refused"), ("start", (), "planned"), ("start", ("db",), "refused")],
)
def test_a_silent_supervisor_holds_up_a_start_only_if_something_is_protected(state, action, protected, outcome):
    one, two = Commanded("one"), Commanded("two", "db", app="db")
    one.put(crashed("app"))
    two.fault = NurseError("It hangs.", "Wait.")
    assert nurse_of(state, one, two, protected=protected).repair("one:app", action).outcome == outcome


@pytest.mark.parametrize(("pattern", "outcome"), [("web1/db", "refused"), ("web1/shop", "refused"), ("db", "planned")])
def test_a_controller_protects_what_a_hosts_plan_cannot_resolve(state, monkeypatch, pattern, outcome):
    host = connect(state, monkeypatch, "web1")["web1"]
    host.pm2.put(crashed())
    hazard = Hazard(why="It cannot be resolved.", services=(service("db", groups=("shop",)),))
    host.pm2.effects = lambda *_: Effects(footprints=(Footprint(key="api"),))
    host.pm2.orders_in = lambda _: Orders(hazards=(hazard,))
    assert nurse_of(state, protected=(pattern,)).repair("web1/api").outcome == outcome


def when_it_acts(supervisor, change):
    act = supervisor.act
    supervisor.act = lambda *arguments: (change(), act(*arguments))[1]


@pytest.mark.parametrize(
    ("before", "after", "went_down"),
    [
        (service("db"), service("db", uptime_seconds=35.0), False),
        (service("db"), service("db", state="stopped"), True),
        (service("db"), service("db", stopping=True), True),
        (service("db"), service("db", pid=4_000_200, uptime_seconds=1.0), True),
        (service("db"), None, True),
        (cluster("db", [service("1"), service("2")]), cluster("db", [service("1"), crashed("2")]), True),
        (looping("db", state="running", uptime_seconds=1.0), looping("db"), False),
        (service("db", finishes=True, schedule=Schedule(as_of=0)), service("db", state="stopped"), False),
    ],
)
def test_what_else_went_down_is_reported(state, before, after, went_down):
    pm2 = FakeSupervisor(service("api"), before)
    when_it_acts(pm2, lambda: pm2.put(after) if after else pm2.rows.pop("db"))
    nurse = nurse_of(state, pm2)
    result = nurse.repair("api", confirm=True, approver=yes)
    assert (result.outcome, repair_json(result)["went_down"]) == ("recovered", ["pm2:db"] * went_down)
    assert ("Also went down: pm2:db" in render_repair(result, Style())) == went_down
    assert ("pm2:db went down too" in nurse.history()[0].reason) == went_down


def test_a_supervisor_that_falls_silent_is_not_taken_to_be_well(state):
    pm2, other = FakeSupervisor(service("api")), FakeSupervisor(service("db"), name="other")
    when_it_acts(pm2, lambda: setattr(other, "fault", NurseError("It hangs.", "Wait.")))
    result = nurse_of(state, pm2, other).repair("api", "stop", confirm=True, approver=yes)
    assert "not known whether other:db went down" in result.warnings[-1]


def test_a_host_reports_what_went_down_there(state, monkeypatch):
    host = connect(state, monkeypatch, "web1")["web1"]
    for one in (crashed(), service("db")):
        host.pm2.put(one)
    when_it_acts(host.pm2, lambda: host.pm2.put(crashed("db")))
    result = nurse_of(state).repair("web1/api", confirm=True, approver=yes)
    assert (result.went_down, "web1/pm2:db went down too" in result.reason) == (("web1/pm2:db",), True)


def test_a_controller_is_not_taken_down_by_way_of_its_own_machine(state, monkeypatch):
    host = connect(state, monkeypatch, "web1")["web1"]
    host.pm2.put(service("gateway"))
    machines = {}

    def lineage(wiring):
        is_the_controller = wiring.folder == state
        return Lineage(pids=frozenset({4_000_100} if is_the_controller else ()), machine=machines[is_the_controller])

    monkeypatch.setattr(Wiring, "_lineage", lineage)
    for there, outcome in (("same", "refused"), ("other", "planned")):
        machines.update({True: "same", False: there})
        assert nurse_of(state).repair("web1/gateway").outcome == outcome


@pytest.mark.parametrize(
    ("pattern", "refused"),
    [("pg", True), ("pg.service", True), ("systemd:pg@", True), ("pg@main", True), ("pg@old", False), ("p", False)],
)
def test_a_template_protects_its_instances(state, pattern, refused):
    units = FakeSupervisor(service("pg@main.service"), name="systemd", scope="user")
    assert nurse_of(state, units, protected=(pattern,)).repair("pg@main").success != refused


def test_doctor_names_a_pattern_that_matches_nothing(state, monkeypatch):
    connect(state, monkeypatch, "web1")["web1"].pm2.put(service("db"))
    pm2 = FakeSupervisor(service("postgres"), service("celery:celery_00", groups=("celery",)))
    nurse = nurse_of(state, pm2, protected=("celery", "web1/db", "postgress", "web1/dbs"))
    items = [one for one in nurse.doctor() if one.name == "protected"]
    assert [one.status for one in items] == ["ok", "ok", "off", "off"]
    assert "'postgress' matches no service, so it protects nothing. Did you mean postgres?" in items[2].detail


def test_scaling_does_not_end_a_cooldown(state):
    engine = FakeSupervisor(service("shop-web-1", aliases=("shop-web", "web")), name="docker")
    nurse = nurse_of(state, engine)
    assert nurse.repair("web", confirm=True, approver=yes).outcome == "recovered"
    engine.rows = {"shop-web": evolve(engine.rows["shop-web-1"], name="shop-web", aliases=("shop-web-1", "web"))}
    assert "cooldown" in nurse.repair("web").reason
