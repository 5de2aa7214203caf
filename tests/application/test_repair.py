import json
import os

import pytest
from attrs import evolve

from agent_nurse import Nurse, NurseError
from agent_nurse.domain.services.service import cluster
from agent_nurse.ports import RestartRate
from support.fakes import RECORDINGS, FakeClock, FakeSupervisor, crashed, looping, service


class World:
    def __init__(self, state):
        self.state, self.clock = state, FakeClock()
        self.pm2 = FakeSupervisor(crashed(), logs={"api": "Error: Cannot find module 'left-pad'"})
        self.units = FakeSupervisor(name="systemd", scope="user")
        self.nurse = Nurse([self.pm2, self.units], clock=self.clock, state_dir=state)
        self.asked = []
        state.mkdir()

    def repair(self, action="restart", name="api", meanwhile=None):
        def yes(plan):
            self.asked.append(plan)
            if meanwhile:
                meanwhile()
            return True

        return self.nurse.repair(name, action, confirm=True, approver=yes)

    def then(self, *looks):
        """After the action, each look at the service finds the next of these; the last one stays."""
        queue, look = list(looks), self.pm2.services

        def services(named=None):
            if self.pm2.acts and queue:
                self.pm2.put(queue.pop(0))
            return look(named)

        self.pm2.services = services

    def assert_refused(self, result, words):
        assert (result.outcome, self.pm2.acts, self.units.acts) == ("refused", [], [])
        assert words in f"{result.reason} {result.next_step}"


@pytest.fixture
def world(state):
    return World(state)


def unit(name, **fields):
    return service(f"{name}.service", supervisor="systemd", scope="user", **fields)


def test_without_confirm_there_is_only_a_plan(world):
    world.pm2.followers = [service("front")]
    result = world.nurse.repair("api", approver=world.asked.append)
    assert (result.outcome, world.pm2.acts, world.asked) == ("planned", [], [])
    for words in ("restart pm2:api", "takes down front", "cannot cure module_missing"):
        assert words in result.reason


@pytest.mark.parametrize("approver", [None, lambda _: False, lambda _: "yes", lambda _: 1, lambda _: 1 / 0])
def test_only_true_is_a_yes(world, approver):
    assert world.nurse.repair("api", confirm=True, approver=approver).outcome == "denied"
    assert (world.pm2.acts, world.nurse.history()[0].outcome) == ([], "denied")


@pytest.mark.parametrize(
    ("action", "name", "words"),
    [
        ("delete", "api", "not an allowed action"),
        ("restart; id", "api", "not an allowed action"),
        *(("stop", name, "No service is called") for name in ("ap", "a*", "all", "--all", "0", "default", "")),
        ("reload", "api", "nothing to reload"),
        ("reload", "plain", "does not support reload"),
        ("start", "plain", "already running"),
        ("stop", "shared", "cannot be addressed alone"),
    ],
)
def test_the_allowlist_refuses_before_anyone_is_asked(world, action, name, words):
    world.pm2.put(service("plain", actions=("start", "stop")))
    world.pm2.put(service("shared", actions=()))
    world.assert_refused(world.repair(action, name), words)
    assert (world.asked, world.nurse.history()[0].outcome) == ([], "refused")


@pytest.mark.parametrize("way_out", ["stop", "reset-failed"])
def test_a_loop_is_refused_and_the_way_out_works_at_once(world, way_out):
    world.pm2.put(looping())
    for action in ("restart", "start", "reload"):
        world.assert_refused(world.repair(action), "15 restarts in 60 s")
    assert "module_missing" in world.repair().reason
    assert (world.repair(way_out).outcome, world.repair("start").outcome) == ("done", "recovered")


def test_cooldown_and_budget_count_failures_but_not_stops(world, mocker):
    mocker.patch.object(world.pm2, "act", side_effect=NurseError("No.", "Look."))
    assert world.repair().outcome == "failed"
    world.clock.sleep(20)
    assert "another 100 s" in world.repair().reason
    mocker.stopall()
    for _ in range(2):
        assert [world.repair("stop").outcome for _ in range(3)] == ["done"] * 3
        world.clock.sleep(120)
        assert world.repair("start").outcome == "recovered"
    world.clock.sleep(120)
    assert "3 an hour" in world.repair().reason
    world.clock.sleep(3300)
    assert world.repair().outcome == "recovered"


def test_a_clock_that_steps_back_frees_nothing_and_blocks_no_longer(world):
    world.repair()
    world.clock.wall -= 365 * 86400
    assert world.repair().outcome == "refused"
    world.clock.sleep(120)
    assert world.repair().outcome == "recovered"


@pytest.mark.parametrize("action", ["stop", "restart", "reload"])
def test_protected_services(world, action):
    (world.state / "config.toml").write_text('[repair]\nprotected = ["db-*"]')
    world.units.put(unit("ssh"))
    world.pm2.put(service("db-main"))
    world.pm2.put(cluster("gateway", [service("a"), service("b", pid=os.getppid())]))
    for name in ("ssh", "db-main", "gateway"):
        world.assert_refused(world.repair(action, name), "is protected")


def test_protection_follows_dependencies_and_allows_a_start(world):
    world.units.put(unit("network"))
    world.units.put(unit("ssh", state="errored"))
    world.units.followers = [unit("ssh")]
    world.assert_refused(world.repair("stop", "network"), "would take down systemd:ssh.service")
    assert world.repair("start", "ssh").outcome == "recovered"


def test_the_operator_sets_the_limits(world):
    (world.state / "config.toml").write_text("[repair]\r\ncooldown_seconds = 0\r\nmax_per_hour = 2", encoding="utf-16")
    assert [world.repair().outcome for _ in range(3)] == ["recovered", "recovered", "refused"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[repair", "config.toml cannot be used"),
        ('protected = ["api"]', "belongs under [repair]"),
        ('[repair]\nprotect = ["api"]', "repair.protect is not a known key"),
        ('[repair]\nprotected = "api"', "a list of names"),
        ("[repair]\ncooldown_seconds = nan", "from 0 to"),
        ("format = 2", "format 1"),
        ("[repair]\nmax_per_hour =\xa02", "NO-BREAK SPACE"),
        ("```toml\n[repair]\n```", "Markdown fence"),
    ],
)
def test_a_bad_config_fails_closed(world, text, words):
    (world.state / "config.toml").write_text(text)
    world.assert_refused(world.repair(), words)
    assert world.nurse.triage("api").headline == "module_missing"


def test_the_guards_are_checked_again_after_the_yes(world):
    world.assert_refused(world.repair(meanwhile=lambda: world.pm2.put(looping())), "crash loop")
    world.assert_refused(world.repair("stop", meanwhile=lambda: world.pm2.followers.append(service("x"))), "changed")


@pytest.mark.parametrize(("key", "name"), [("pm2:api", "api"), ("systemd:bot", "bot"), ("systemd:bot.service", "bot")])
def test_the_older_plugins_ledger_counts(world, key, name):
    world.units.put(unit("bot"))
    (world.state / "restart-ledger.json").write_text(json.dumps({key: [world.clock.now() - 30]}))
    world.assert_refused(world.repair(name=name), "another 90 s")


@pytest.mark.parametrize("text", ["{", "[]", '{"pm2:api": "123"}', '{"pm2:api": [NaN]}'])
def test_a_damaged_older_ledger_fails_closed(world, text):
    (world.state / "restart-ledger.json").write_text(text)
    world.assert_refused(world.repair(), "restart-ledger.json")


def test_history_keeps_who_asked_and_the_evidence_from_before(world):
    world.nurse.repair("api", confirm=True, approver=lambda _: True, asked_by="night shift")
    world.pm2.rows.clear()
    (record,) = world.nurse.history("api")
    assert (record.service, record.outcome, record.headline) == ("pm2:api", "recovered", "module_missing")
    assert "left-pad" in record.evidence[0]
    assert record.asked_by.endswith("night shift")
    assert world.nurse.history("other") == ()


UP, STARTING = service(uptime_seconds=0.0), service(state="starting")


@pytest.mark.parametrize(
    ("looks", "outcome", "seconds"),
    [
        ([UP], "recovered", 5),
        ([UP] * 10 + [crashed()], "relapsed", 4),
        ([UP, evolve(UP, restarts=1)], "relapsed", 0),
        ([evolve(UP, rate=RestartRate(count=1, seconds=1))], "relapsed", 0),
        ([service(state="stopped")], "relapsed", 0),
        ([service(state="stopped", finishes=True)], "recovered", 0),
        ([STARTING] * 50 + [UP], "recovered", 25),
        ([STARTING], "unverified", 60),
        ([service(uptime_seconds=9000.0)], "unverified", 60),
        ([cluster("api", [UP, crashed()])], "relapsed", 0),
    ],
)
def test_the_outcome_is_what_was_seen(world, looks, outcome, seconds):
    world.then(*looks)
    began = world.clock.now()
    result = world.repair()
    assert (result.outcome, world.nurse.history()[0].outcome) == (outcome, outcome)
    assert seconds <= world.clock.now() - began + 0.01 < seconds + 1
    assert (result.after is not None) == (outcome == "relapsed")


def test_up_but_still_failing_is_not_a_recovery(world):
    world.pm2.logs["api"] = "ERROR 401 Unauthorized: invalid token\n" * 3
    result = world.repair()
    assert (result.outcome, result.after.headline) == ("unverified", "auth_expired")


def test_a_recording_cannot_be_repaired():
    with pytest.raises(NurseError, match="recording"):
        Nurse.replay(RECORDINGS / "pm2-7.json.gz").repair("silent", confirm=True, approver=lambda _: True)


@pytest.mark.parametrize(("last", "outcome"), [(service(state="stopped"), "done"), (UP, "unverified")])
def test_a_stop_is_verified_too(world, last, outcome):
    world.then(service(state="restarting"), last)
    assert world.repair("stop").outcome == outcome
