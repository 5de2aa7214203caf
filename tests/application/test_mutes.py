import json
import time

import pytest

from agent_nurse import Nurse, NurseError
from agent_nurse.domain.services.service import cluster
from agent_nurse.entrypoints.cli.main import main
from agent_nurse.ports import Listing
from agent_nurse.presentation.results import table_json
from agent_nurse.presentation.style import Style
from agent_nurse.presentation.table import render_table
from support.fakes import FakeClock, FakeSupervisor, crashed, looping, service


class System(FakeSupervisor):
    def troubled(self, also=()):
        return Listing(tuple(one for one in self.rows.values() if one.problem))


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def pm2():
    return FakeSupervisor(looping("api"), service("bot"), cluster("web", [service("web#0"), service("web#1")]))


@pytest.fixture
def nurse(pm2, clock, state):
    user = FakeSupervisor(service("bot.service"), name="systemd", scope="user")
    system = System(crashed("nginx.service"), name="systemd", scope="system")
    return Nurse([pm2, user, system], clock=clock, state_dir=state)


def muted(nurse):
    return [mute.service for mute in nurse.mutes()]


def test_a_mute_expires_by_itself_and_a_later_one_replaces_it(nurse, clock):
    nurse.mute("api", "3d")
    assert nurse.mute("api", "2h").until == clock.now() + 7200
    nurse.mute("nginx", "30m")
    assert muted(nurse) == ["system:nginx.service", "pm2:api"]
    clock.sleep(1800)
    assert muted(nurse) == ["pm2:api"]
    clock.sleep(5400)
    assert muted(nurse) == []


@pytest.mark.parametrize(
    ("name", "duration", "words"),
    [
        ("api", "soon", "no length of time"),
        ("api", "0m", "no length of time"),
        ("api", "2", "no length of time"),
        ("api", "31d", "30 days at most"),
        ("pm2:apj", "2h", "Did you mean api"),
        ("bot", "2h", "2 services are called"),
    ],
)
def test_what_is_refused_mutes_nothing(nurse, name, duration, words):
    with pytest.raises(NurseError, match=words):
        nurse.mute(name, duration)
    assert muted(nurse) == []


@pytest.mark.parametrize("name", ["api", "web"])
def test_a_service_that_has_vanished_can_be_muted_and_unmuted(nurse, pm2, name):
    nurse.list()
    pm2.rows.clear()
    assert nurse.mute(name, "1h").service == nurse.unmute(name).service == f"pm2:{name}"
    assert muted(nurse) == []


def test_unmute_needs_the_name_of_one_mute(nurse):
    for name in ("pm2:bot", "user:bot"):
        nurse.mute(name, "1h")
    for name, words in (("api", "No muted service"), ("bot", "2 muted services")):
        with pytest.raises(NurseError, match=words):
            nurse.unmute(name)
    nurse.unmute("pm2:bot")
    assert nurse.unmute("bot").service == "systemd:bot.service"


def test_a_mute_shows_and_changes_nothing_else(nurse, pm2):
    pm2.put(looping(long_name := "x" * 38))
    before = table_json(nurse.list(), fit=False)
    for name in (long_name, "nginx"):
        nurse.mute(name, "2h")
    table = nurse.list()
    after, text = table_json(table, fit=False), render_table(table, Style())
    ends = {row["name"]: row.pop("muted_until", None) for row in (*after["services"], *after["elsewhere"])}
    assert {name for name, end in ends.items() if end} == {long_name, "nginx.service"}
    assert ends[long_name] == "2027-01-15T10:00:00+00:00"
    assert after == before
    assert text.count("muted till Jan 1") == 2
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    "stored",
    [
        "{oops",
        '{"version": 99, "data": {"pm2:api": 1800000100}}',
        '{"version": 1, "data": [1]}',
        *(f'{{"version": 1, "data": {{"pm2:api": {end}}}}}' for end in ("null", "true", '"soon"', "1e300", "9" * 400)),
    ],
    ids=lambda stored: stored[:45],
)
def test_a_damaged_file_silences_nothing(nurse, state, stored):
    state.mkdir()
    (state / "mutes.json").write_text(stored)
    assert muted(nurse) == []
    assert [one.muted_until for one in nurse.list().services] == [None] * 4


def test_reading_the_mutes_writes_nothing(nurse, state):
    assert muted(nurse) == []
    assert not state.exists()


def test_the_commands(pm2, state, mocker, capsys):
    def run(*words):
        return main(words), capsys.readouterr().out

    mocker.patch.object(Nurse, "local", return_value=Nurse([pm2], state_dir=state))
    assert run("mute") == (0, "No service is muted.\n")
    made = json.loads(run("mute", "api", "2h", "--json")[1])
    assert json.loads(run("mute", "--json")[1])["mutes"] == [{"service": "pm2:api", "until": made["until"]}]
    end = time.strftime("%b %d %H:%M", time.localtime(Nurse.local().mutes()[0].until))
    assert run("mute") == (0, f"pm2:api is muted till {end}.\n")
    assert run("--strict")[0] == 3
    assert run("unmute", "api") == (0, "pm2:api is no longer muted.\n")
    assert run("unmute", "api")[0] == 1
