"""Changes on real files, for a supervisor that tells nothing but its services."""

import os
import time

import pytest

from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.bootstrap import Wiring
from agent_nurse.domain.services.exits import Exit
from agent_nurse.domain.services.observation import Program
from support.box import sh
from support.fakes import FakeSupervisor, crashed, service


@pytest.fixture(autouse=True)
def _no_package_logs(mocker):
    mocker.patch("agent_nurse.application.timeline.recent_changes.search.read_package_changes", return_value=[])


def failed_in(folder):
    program = Program(path=str(folder / "app.js"), directory=str(folder))
    return crashed(program=program, last_exit=Exit(code=1, at=time.time() + 5))


def wiring_of(one, host=None):
    return Wiring([FakeSupervisor(one)], host=host or LocalHost())


def test_a_change_is_noted_safely_and_leaves_the_findings_alone(tmp_path):
    folder = tmp_path / "a\x1b[31m\nb"
    folder.mkdir()
    (folder / ".env").write_text("MODE=private")
    wiring = wiring_of(failed_in(folder))
    plain = wiring.triage().named("api")
    (noted,) = wiring.recent_changes().noted([plain])
    (change,) = noted.changes
    assert (change.kind, noted.findings, noted.headline) == ("environment", plain.findings, plain.headline)
    assert change.detail.isprintable()
    assert "private" not in change.detail


def test_a_healthy_service_costs_no_read(mocker):
    healthy, host = wiring_of(service()).triage().named("api"), mocker.Mock()
    assert wiring_of(service(), host).recent_changes().noted([healthy]) == [healthy]
    assert host.mock_calls == []


def test_a_change_before_several_failures_is_one_event(tmp_path):
    (tmp_path / "app.js").touch()
    one, now = failed_in(tmp_path), time.time()
    (event,) = wiring_of(one).recent_changes().before([(one, now + 600), (one, now + 300), (one, now - 60)])
    assert (event.service, event.kind) == ("pm2:api", "changed")
    assert event.detail.endswith("was written 5 min before the first failure.")


@pytest.mark.parametrize("reflog", ["true", "false"])
def test_a_worktrees_commit_is_found_from_a_folder_below_its_root(tmp_path, reflog):
    settings = ("-c", "user.name=a", "-c", "user.email=a@example.org", "-c", f"core.logAllRefUpdates={reflog}")
    env = {"PATH": os.environ["PATH"]}
    for words in ("init -q", "commit -q --allow-empty -m first", "worktree add -q tree"):
        sh("git", *settings, *words.split(), cwd=tmp_path, env=env)
    sh("git", *settings, "commit", "-q", "--allow-empty", "-m", "second", cwd=tmp_path / "tree", env=env)
    commit = sh("git", "rev-parse", "HEAD", cwd=tmp_path / "tree", env=env).stdout[:7]
    (folder := tmp_path / "tree/apps/api").mkdir(parents=True)
    one = failed_in(folder)
    events = wiring_of(one).recent_changes().before([(one, time.time() + 5)])
    assert any(event.detail.startswith(f"Commit {commit} was checked out") for event in events)
