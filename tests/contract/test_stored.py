"""What a user stored with an earlier release still opens, whole."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agent_nurse import Nurse
from support.fakes import FakeClock, FakeSupervisor, service

STORED = Path(__file__).with_name("stored")
every_version = pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)


def unpack(folder, state):
    shutil.copytree(folder, state)
    for dump in state.glob("*.sql"):
        with closing(sqlite3.connect(dump.with_suffix(".sqlite3"))) as database:
            database.executescript(dump.read_text(encoding="utf-8"))


@every_version
def test_the_recording(folder):
    nurse = Nurse.replay(folder / "recording.json.gz")
    table = nurse.list(only_problems=True)
    told = [(one.headline, one.service.crash_loop, one.warnings) for one in nurse.triage_all(table)]
    assert (told, table.warnings) == ([("port_in_use", True, ()), ("missing_env", True, ())], ())


@every_version
def test_the_ledger_and_the_snapshots(folder, state):
    unpack(folder, state)
    clock, pm2 = FakeClock(), FakeSupervisor(service("site"), service("api", restarts=15, rate=None, lifetime=""))
    nurse = Nurse([pm2], clock=clock, state_dir=state)
    restart, refusal = nurse.history()
    assert (restart.outcome, refusal.outcome, refusal.headline) == ("recovered", "refused", "port_in_use")
    clock.wall, clock.since_boot = restart.at + 90, 0
    assert nurse.triage("api").service.restarts_per_hour == 0
    assert "cooldown" in nurse.repair("site").reason
    assert ("pm2:api", "recovered") in [(news.change.subject, news.change.kind) for news in nurse.check()]


def test_the_events_the_mutes_and_the_alerts_that_were_waiting(state, tmp_path):
    unpack(STORED / "version-2", state)
    (state / "config.toml").write_text(f'[notify]\ncommand = ["tee", "{tmp_path}/chat"]\n')
    clock = FakeClock()
    nurse = Nurse([FakeSupervisor(service("site"))], clock=clock, state_dir=state)
    clock.wall = nurse.history()[0].at + 90
    assert [mute.service for mute in nurse.mutes()] == ["systemd:tunnel.service"]
    crashes = [(one.service, one.cause) for one in nurse.timeline().events if one.kind == "crashed"]
    assert ("pm2:api", "port_in_use") in crashes
    nurse.notify()
    assert "BOT_TOKEN" in (tmp_path / "chat").read_text()
    assert not list(state.glob("*.damaged"))
