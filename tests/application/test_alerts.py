"""What a channel is sent as services fall and come back."""

import pytest
from attrs import evolve

from agent_nurse import Nurse
from agent_nurse.application.alerts.muting import Mutes
from agent_nurse.domain import Mute
from agent_nurse.domain.services.service import cluster
from agent_nurse.ports import Exit
from agent_nurse.presentation.alerts import LIMIT
from support.channels import Inbox, configure
from support.fakes import FakeClock, FakeSupervisor, crashed, service

DAY = 86400
REFUSED = "Error: connect ECONNREFUSED 127.0.0.1:6379"
NO_MODULE = "Error: Cannot find module 'left-pad'"
APPS = ("api", "bot", "worker")


class Declaring(FakeSupervisor):
    def needs(self, service):
        return ["system:store.service"] if service.name == "web.service" else []


class Machine:
    def __init__(self, state, inbox):
        self.clock, self.inbox = FakeClock(), inbox
        self.pm2, self.system = FakeSupervisor(), Declaring(name="systemd", scope="system")
        self.nurse = Nurse([self.pm2, self.system], clock=self.clock, state_dir=state)
        configure(state, command=inbox.command)

    def up(self, *names, **fields):
        for name in names:
            self._owner(name).put(service(name, **fields))
            self._owner(name).logs.pop(name, None)

    def fail(self, log, *names, **fields):
        for name in names:
            self._owner(name).put(crashed(name, **fields))
            self._owner(name).logs[name] = log

    def kill(self, name, **fields):
        self.fail("", name, last_exit=Exit(signal="SIGKILL"), **fields)

    def _owner(self, name):
        return self.system if name.endswith(".service") else self.pm2

    def check(self, after=300):
        self.clock.sleep(after)
        self.nurse.notify(include_system_units=True)
        return self.inbox.take()

    def headlines(self, after=300):
        return [message.partition("\n")[0] for message in self.check(after)]


@pytest.fixture
def machine(state, tmp_path):
    return Machine(state, Inbox(tmp_path))


def test_an_incident_is_one_message_and_what_is_unrelated_is_another(machine, mocker):
    mocker.patch("os.uname").return_value.nodename = "web1"
    machine.kill("redis.service", usual_ports=(6379,))
    machine.fail(REFUSED, *APPS)
    machine.fail(NO_MODULE, "site")
    incident, unrelated = machine.check()
    lines = incident.splitlines()
    assert lines[0] == "`system:redis.service` is down since 08:05: `killed_by_signal`."
    assert lines[-6:-2] == ["As a result:", *(f"- `pm2:{name}` is down" for name in APPS)]
    assert (lines[-2].startswith("Next: "), lines[-1]) == (True, "`web1`, 15 Jan 08:05 UTC")
    assert f"`{NO_MODULE}`" in unrelated
    assert ("site" in incident, "redis" in unrelated, machine.check()) == (False, False, [])


@pytest.mark.parametrize(
    ("root", "ports", "log", "said"),
    [
        ("store.service", (7000,), "Error: connect ECONNREFUSED ::1:7000", "As a result"),
        ("redis-server.service", (), REFUSED, "As a result"),
        ("postgresql@15-main.service", (), "Error: connect ECONNREFUSED 127.0.0.1:5432", "As a result"),
        ("redis", (), "[ioredis] Error: connect ECONNREFUSED 127.0.0.1:7000", "As a result"),
        ("redis", (6379,), "Error: connect ENOENT /run/redis/redis.sock", "As a result"),
        ("ledger", (), "Error: connect ENOENT /run/ledger.sock", "As a result"),
        ("redis", (), "Error: connect ECONNREFUSED 127.0.0.1:7000", "Probably as a result"),
        ("ledger", (), "Error: connect ECONNREFUSED 127.0.0.1:7000", "Probably as a result"),
        ("ledger", (7000,), "ConnectionRefusedError: [Errno 111] Connection refused", "Probably as a result"),
        ("redis", (6380,), REFUSED, None),
        ("redis", (), "Error: connect ECONNREFUSED 127.0.0.1:5432", None),
        ("redis", (6379,), "Error: connect ECONNREFUSED 192.0.2.7:6379", None),
        ("redis-exporter", (), REFUSED, None),
    ],
)
def test_what_links_services_to_a_root(machine, root, ports, log, said):
    machine.kill(root, usual_ports=ports)
    machine.fail(log, *APPS)
    first, *rest = machine.check()
    if said:
        assert (root in first.splitlines()[0], said in first, rest) == (True, True, [])
    else:
        assert (first.startswith("3 services cannot reach"), root in first, len(rest)) == (True, False, 1)


def test_a_service_that_never_started_is_not_guessed_to_be_the_root(machine):
    machine.fail(NO_MODULE, "site")
    machine.fail("Error: connect ECONNREFUSED 127.0.0.1:7000", *APPS)
    assert len(machine.check()) == 2


@pytest.mark.parametrize(("log", "messages"), [("", 1), (NO_MODULE, 2)])
def test_a_declared_dependency_links_unless_the_service_has_a_cause_of_its_own(machine, log, messages):
    machine.kill("store.service")
    machine.fail(log, "web.service")
    assert len(machine.check()) == messages


def test_a_chain_is_told_under_its_first_link(machine):
    machine.kill("redis", usual_ports=(6379,))
    machine.fail(REFUSED, "api", usual_ports=(3000,))
    machine.fail("Error: connect ECONNREFUSED 127.0.0.1:3000", "front")
    (message,) = machine.check()
    assert (message.startswith("`pm2:redis`"), "- `pm2:front` is down" in message) == (True, True)


def test_services_that_fall_and_recover_a_check_later_stay_with_their_root(machine):
    machine.kill("redis", usual_ports=(6379,))
    assert len(machine.check()) == 1
    machine.fail(REFUSED, *APPS)
    assert machine.headlines() == ["`pm2:redis` is still down since 08:05: `killed_by_signal`."]
    machine.up("redis", "api")
    (message,) = machine.check()
    assert message.startswith("`pm2:redis` has recovered after 10 min.")
    assert all(words in message for words in ("api` has recovered", "bot` is still down", "repair pm2:bot restart"))
    machine.up("bot", "worker")
    (message,) = machine.check()
    assert message.startswith("2 services that `pm2:redis` took down have recovered.")


def test_a_root_that_is_seen_after_its_consequences_takes_them_over(machine):
    machine.fail(REFUSED, *APPS)
    assert machine.headlines() == ["3 services cannot reach `localhost:6379`."]
    machine.kill("redis", usual_ports=(6379,))
    (message,) = machine.check()
    assert (message.startswith("`pm2:redis` is down"), message.count("is still down")) == (True, 3)


def test_after_an_outage_one_summary_says_how_things_stand(machine):
    machine.inbox.set_down(True)
    machine.fail(NO_MODULE, "api", "site")
    machine.check()
    machine.up("api")
    machine.check()
    machine.inbox.set_down(False)
    (summary,) = machine.check()
    assert summary.splitlines()[:4] == [
        "Summary: 1 problem now, 1 over.",
        "- `pm2:site` is down since 08:05: `module_missing`.",
        f"  `{NO_MODULE}`",
        "- `pm2:api` was down at 08:05 and has recovered by 08:10: `module_missing`.",
    ]


@pytest.mark.parametrize("log", [NO_MODULE, REFUSED])
def test_a_message_fits_a_chat_and_counts_the_rest(machine, log):
    machine.fail(f"{log} {'very ' * 90}", *(f"{'long-' * 20}{number}" for number in range(60)))
    (message,) = machine.check()
    named = message.count("- `pm2:long")
    assert (len(message) <= LIMIT, named > 3, f"- {60 - named} more" in message) == (True, True, True)


def test_what_a_service_wrote_is_only_ever_in_a_code_span(machine):
    machine.fail("Error: Cannot find module '@everyone/*x*`_evil.com'", "_a_`@here")
    (message,) = machine.check()
    prose = "".join("".join(line.split("`")[::2]) for line in message.splitlines())
    assert ("everyone" in message, "@everyone" in message) == (True, False)
    assert not any(part in prose for part in ("@", "*", "_", "evil"))


def test_what_stays_down_gets_one_reminder_a_day_unless_it_was_stopped_on_purpose(machine):
    machine.up("old")
    machine.fail(NO_MODULE, "api", "site")
    machine.check()
    machine.up("old", state="stopped", last_exit=Exit(reason="stopped"))
    assert [len(machine.check()) for _ in range(3)] == [0, 0, 1]
    told = [message for _ in range(9) for message in machine.check(DAY / 4)]
    assert [message.partition("\n")[0] for message in told] == ["Reminder: 2 problems now."] * 2


def test_each_failed_run_of_a_job_is_news(machine):
    for _ in range(4):
        machine.fail(NO_MODULE, "backup", finishes=True, last_exit=Exit(code=1, at=machine.clock.now()))
        assert [len(machine.check()), len(machine.check(2 * 3600))] == [1, 0]


def test_a_muted_service_is_told_only_if_it_is_still_down_when_the_mute_ends(machine, mocker):
    machine.up("api", "site", "bot")
    machine.inbox.set_down(True)
    machine.fail(NO_MODULE, "bot")
    machine.check()
    machine.inbox.set_down(False)
    mutes = mocker.patch.object(Mutes, "in_force")
    mutes.return_value = [Mute(service=f"pm2:{name}", until=0) for name in ("api", "site", "bot")]
    machine.fail(NO_MODULE, "api", "site")
    assert (machine.nurse.check(), machine.check()) == ((), [])
    machine.pm2.put(evolve(service("site"), restarts=1))
    assert machine.check() == []
    mutes.return_value = []
    assert sorted(line.partition(" since")[0] for line in machine.headlines()) == [
        "`pm2:api` is down",
        "`pm2:bot` is down",
    ]


def test_a_check_by_hand_sends_nothing_and_swallows_nothing(machine):
    machine.fail(NO_MODULE, "api")
    assert (len(machine.nurse.check()), machine.inbox.take()) == (1, [])
    assert [len(machine.check()), len(machine.check())] == [1, 0]


def test_a_requested_stop_is_paged_only_if_it_lasts(machine):
    def stop():
        machine.up("api", state="stopped", last_exit=Exit(reason="stopped", at=machine.clock.now()))

    for _ in range(12):
        machine.up("api")
        assert machine.check(50) == []
        stop()
        assert machine.check(50) == []
    stop()
    assert [news.change.kind for news in machine.nurse.check()] == ["down"]
    assert [len(machine.check(60)) for _ in range(12)] == [0] * 9 + [1, 0, 0]
    machine.up("api")
    assert machine.headlines() == ["`pm2:api` has recovered after 17 min."]


def test_a_requested_stop_is_named_with_what_it_takes_down(machine):
    machine.up("redis", "other", *APPS)
    machine.check()
    machine.up("redis", "other", state="stopped", last_exit=Exit(reason="stopped"))
    machine.fail(REFUSED, *APPS)
    (message,) = machine.check(60)
    assert (message.startswith("`pm2:redis` is down since"), "other" in message) == (True, False)
    machine.up("redis", "other", *APPS)
    assert machine.headlines(60) == ["`pm2:redis` has recovered after 60 s."]


def test_a_death_after_a_repair_is_told(machine):
    machine.fail(NO_MODULE, "api")
    for _ in range(3):
        assert len(machine.check(1300)) == 1
        machine.pm2.logs.clear()
        assert machine.nurse.repair("api", confirm=True, approver=lambda _: True).outcome == "recovered"
        machine.fail(NO_MODULE, "api")


def test_a_stop_is_dated_from_when_it_was_seen_and_a_new_death_from_itself(machine):
    machine.up("api", "bot")
    machine.check()
    machine.up("api", state="stopped")
    assert [machine.headlines() for _ in range(3)] == [[], [], ["`pm2:api` is down since 08:10: `stopped_cleanly`."]]
    for since in ("08:25", "08:30"):
        machine.kill("bot")
        assert machine.headlines() == [f"`pm2:bot` is down since {since}: `killed_by_signal`."]
        machine.nurse.repair("bot", confirm=True, approver=lambda _: True)


def test_a_summary_does_not_call_all_well_while_an_earlier_problem_lasts(machine):
    names = ("a", "b", "c", "d")
    machine.fail(NO_MODULE, "api", *names)
    machine.check()
    machine.up(*names)
    assert machine.headlines() == ["Summary: 4 over, 1 earlier problem not yet over."]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (service("old", pid=7), service("new", pid=7)),
        (service("shop-web-1", pid=7), cluster("shop-web", [service("shop-web-1", pid=7), service("shop-web-2")])),
        (service("shop-web", pid=None), service("shop-web-1", aliases=("shop-web",))),
    ],
)
def test_a_service_that_is_renamed_or_scaled_is_not_gone(machine, before, after):
    machine.pm2.put(before)
    machine.check()
    machine.pm2.rows = {after.name: after}
    assert [machine.check() for _ in range(4)] == [[]] * 4


def test_a_recovery_that_waits_for_a_channel_outlives_a_mute(machine):
    machine.fail(NO_MODULE, "api")
    machine.check()
    machine.inbox.set_down(True)
    machine.up("api")
    machine.check()
    machine.nurse.mute("api", "8m")
    machine.inbox.set_down(False)
    assert [["has recovered" in message for message in machine.check()] for _ in range(2)] == [[], [True]]


def test_every_service_of_a_flood_is_counted(machine):
    machine.fail("", *(f"app-{number}" for number in range(2500)))
    assert machine.headlines() == ["Summary: 2500 problems now."]
