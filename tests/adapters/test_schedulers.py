"""The job, and what each scheduler makes of it. tests/live/test_notice.py installs it for real."""

import json
import shlex

import pytest

from agent_nurse import NurseError
from agent_nurse.adapters.hermes.cron import HermesCron
from agent_nurse.adapters.machine.check_job import check_job
from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.adapters.systemd.check_timer import check_timers, service_text
from agent_nurse.domain.alerts.schedule import CheckJob, crontab_line, marked_folder
from agent_nurse.ports import Caller, FileInfo, HostError, Output
from support.fakes import FakeClock

ODD = '/a b/%h/$HOME/"\\'
JOB = CheckJob(program=(f"{ODD}/python",), variables={"NURSE_DATA_DIR": ODD}, state_folder=ODD)
LINGER, LOGIND = "/var/lib/systemd/linger/root", "/run/systemd/seats"


class Machine:
    def __init__(self, uid, *paths, unit_path=""):
        self.uid, self.paths, self.unit_path = uid, paths, unit_path

    def caller(self):
        return Caller(uid=self.uid, user="ann" if self.uid else "root", pid=1, home="/home", variables={})

    def listdir(self, folder):
        return [path.removeprefix(f"{folder}/") for path in self.paths if path.startswith(folder)]

    def stat(self, path):
        if path not in self.paths:
            raise HostError("missing", path)
        return FileInfo(modified=0, mode=0, owner="root")

    def run(self, argv, **_):
        return Output(code=0, stdout=f"UnitPath={self.unit_path}\n")


def test_a_unit_escapes_what_systemd_would_expand():
    lines = service_text(JOB).splitlines()
    assert r'Environment="NURSE_DATA_DIR=/a b/%%h/$HOME/\"\\"' in lines
    assert r'ExecStart=/usr/bin/env "/a b/%%h/$$HOME/\"\\/python" check --notify' in lines
    assert marked_folder(service_text(JOB)) == ODD
    assert not any(line.endswith("\\") for line in lines)


def test_a_crontab_line_escapes_what_cron_and_the_shell_would():
    line = crontab_line(JOB)
    assert line.count("%") == line.count(r"\%") == 2
    assert shlex.split(line.replace(r"\%", "%"))[5:-1] == list(JOB.command)


@pytest.mark.parametrize(
    ("machine", "scopes"),
    [
        (Machine(1000, LOGIND), ["user"]),
        (Machine(0, LOGIND), ["system", "user"]),
        (Machine(0, LOGIND, LINGER), ["user", "system"]),
    ],
)
def test_root_prefers_the_systems_timer_where_a_logout_would_end_its_own(machine, scopes):
    assert [timer.what.split()[1] for timer in check_timers(machine, FakeClock())] == scopes


def test_units_go_where_the_manager_looks():
    folders = '"/a b/systemd/user.control" "/a b/systemd/user" /etc/systemd/user /run/user/7/systemd/user'
    plan = check_timers(Machine(7, unit_path=folders), FakeClock())[0].plan(JOB)
    assert list(plan.files) == ["/a b/systemd/user/nurse-check.service", "/a b/systemd/user/nurse-check.timer"]
    assert "systemctl --user enable --now nurse-check.timer" in plan.commands
    assert ["loginctl enable-linger ann" in warning for warning in plan.warnings] == [True]


def test_the_job_has_absolute_places_and_no_other_variable(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tell").touch(0o755)
    for name, value in {"PATH": "bin:/no/such:/usr:bin", "PM2_HOME": "pm2", "OTHER": "private"}.items():
        monkeypatch.setenv(name, value)
    variables = check_job(LocalHost(), ["python"], tmp_path, ["tell"]).variables
    assert (variables["PATH"], variables["PM2_HOME"]) == (f"{tmp_path}/bin:/usr", f"{tmp_path}/pm2")
    assert "OTHER" not in variables
    for notifier in ("absent", "bin/tell"):
        with pytest.raises(NurseError, match="would not find the notify command"):
            check_job(LocalHost(), ["python"], tmp_path, [notifier])
    with pytest.raises(NurseError, match="printable"):
        check_job(LocalHost(), ["python"], tmp_path / "a\nb", [])


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ({"script": "other.py"}, "no job that runs it"),
        ({"enabled": False}, "paused"),
        ({"last_run_at": None}, "gateway shows no sign"),
        ({"next_run_at": "2027-01-15T07:00:00+00:00"}, "due 60 min ago"),
        ({"last_status": "error", "last_error": "Script exited with code 1"}, "failed: Script exited"),
    ],
)
def test_why_a_hermes_job_does_not_fire(tmp_path, monkeypatch, job, words):
    def fault(**fields):
        times = {"last_run_at": "2027-01-15T07:58:00+00:00", "next_run_at": "2027-01-15T08:03:00+00:00"}
        (tmp_path / "cron/jobs.json").write_text(json.dumps({"jobs": [{"script": "nurse-check.py"} | times | fields]}))
        return HermesCron(LocalHost(), FakeClock()).firing().fault(FakeClock().now())

    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    (tmp_path / "cron").mkdir()
    assert fault() == ""
    assert words in fault(**job)
