import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import box, scenes
from support.box import NURSE, nurse_json, sh, wait_for, write_app
from support.terminal import Terminal

pytestmark = pytest.mark.usefixtures("limits")
IDLE = "ExecStart=/bin/sleep 999"
APP = """\
import os, signal, sys, time
signal.signal(signal.SIGHUP, lambda *_: None)
fault = {fault!r}
if os.path.exists(fault):
    time.sleep(float(open(fault).read()))
    import yamlx
time.sleep(999)
"""


def repair(name, action):
    return nurse_json("repair", name, action, "--yes")


def status(name="app"):
    return nurse_json("triage", name)["status"]


class App:
    """One program under either supervisor. It dies while its `fault` file exists."""

    def __init__(self, supervisor, folder):
        self.supervisor, self.fault = supervisor, folder / "fault"
        self.script = write_app("app.py", APP.format(fault=str(self.fault)))

    def start(self, *, dies_after=None, delay=None):
        if dies_after is not None:
            self.fault.write_text(str(dies_after))
        if isinstance(self.supervisor, box.Pm2):
            options = {"restart_delay": delay * 1000, "max_restarts": 999} if delay else {}
            self.supervisor.start({"name": "app", "script": self.script, "interpreter": "python3"} | options)
        else:
            service = f"ExecStart=/usr/bin/python3 {self.script}\nExecReload=/bin/kill -HUP $MAINPID\nRestart=always"
            self.supervisor.start("app", f"{service}\nRestartSec={delay or 0.1}", "StartLimitIntervalSec=600")


@pytest.fixture(params=["pm2", "systemd"])
def app(request, tmp_path):
    return App(request.getfixturevalue(request.param), tmp_path)


def each_action_works(app):
    app.start()
    pid = status()["pid"]
    assert repair("app", "restart")["outcome"] == "recovered"
    assert status()["pid"] not in (pid, None)
    assert repair("app", "reload")["outcome"] == "recovered"
    assert (repair("app", "stop")["outcome"], status()["state"]) == ("done", "stopped")
    assert (repair("app", "reset-failed")["outcome"], status()["restarts"]) == ("done", 0)
    assert (repair("app", "start")["outcome"], status()["state"]) == ("recovered", "running")
    assert len(nurse_json("history", "app")["history"]) == 5


def test_each_action(app):
    each_action_works(app)


@pytest.mark.parametrize("pm2", [5, 6], indirect=True)
def test_each_action_on_older_pm2(pm2, tmp_path):
    each_action_works(App(pm2, tmp_path))


@pytest.mark.parametrize(("way_out", "delay"), [("stop", None), ("reset-failed", None), ("stop", 1)])
def test_a_loop_is_refused_and_the_way_out_works_at_once(app, limits, way_out, delay):
    limits(cooldown_seconds=120, max_per_hour=3)
    app.start(dies_after=0, delay=delay)
    wait_for(lambda: (now := status())["crash_loop"] and (delay or now["state"] == "errored"))
    refusal = repair("app", "restart")
    assert refusal["outcome"] == "refused"
    assert "restarts in" in refusal["reason"]
    assert "module_missing" in refusal["reason"]
    assert repair("app", way_out)["outcome"] == "done"
    assert "cannot cure module_missing" in nurse_json("repair", "app", "start")["plan"]
    app.fault.unlink()
    assert repair("app", "start")["outcome"] == "recovered"
    assert "yamlx" in nurse_json("history")["history"][2]["evidence"][0]


def test_a_relapse_is_reported_with_its_cause_and_starts_the_cooldown(app, limits):
    limits(cooldown_seconds=120, settle_seconds=5)
    app.start(delay=30)
    app.fault.write_text("1.5")
    result = repair("app", "restart")
    assert (result["outcome"], result["diagnosis_after"]["headline"]) == ("relapsed", "module_missing")
    assert "cooldown" in repair("app", "restart")["reason"]


def test_starting_during_a_restart_delay_leaves_one_copy(pm2, tmp_path, limits):
    limits(settle_seconds=5)
    app = App(pm2, tmp_path)
    app.start(dies_after=0, delay=4)
    wait_for(lambda: "exited with code" in pm2.events())
    app.fault.unlink()
    assert repair("app", "start")["outcome"] == "recovered"
    assert pm2.events().count("starting in") == 2


def test_of_16_racing_processes_exactly_one_acts(app, limits):
    limits(cooldown_seconds=120)
    app.start()
    argv = [NURSE, "repair", "app", "restart", "--yes", "--json"]
    racers = [subprocess.Popen(argv, stdout=subprocess.PIPE) for _ in range(16)]
    outcomes = sorted(json.loads(racer.communicate()[0])["outcome"] for racer in racers)
    assert outcomes == ["recovered"] + ["refused"] * 15


def test_being_killed_mid_repair_frees_no_cooldown(app, limits):
    limits(cooldown_seconds=120, settle_seconds=60)
    app.start()
    with Terminal(NURSE, "repair", "app", "restart", "--yes") as terminal:
        terminal.expect("up for")
    assert nurse_json("history")["history"][0]["outcome"] == "unverified"
    assert "cooldown" in repair("app", "restart")["reason"]


def test_the_shell_asks_and_without_a_terminal_nothing_changes(app):
    app.start()
    pid = status()["pid"]
    piped = sh(NURSE, "repair", "app", "stop", input="y\n", check=False)
    assert (piped.returncode, "no terminal" in piped.stdout) == (1, True)
    for answer, outcome, code in (("\n", "denied", 1), ("y\n", "done", 0)):
        assert status()["pid"] == pid
        with Terminal(NURSE, "repair", "app", "stop") as terminal:
            terminal.expect("[y/N]")
            assert "Plan: stop" in terminal.screen
            terminal.type(answer)
            terminal.expect(outcome)
            assert terminal.process.wait() == code


def test_pm2_names_are_taken_literally(pm2):
    idle, other = write_app("idle.js", scenes.IDLE), write_app("other.js", scenes.IDLE)
    pm2.start({"name": "first", "script": idle, "namespace": "web"})
    pm2.start(*({"name": name, "script": idle} for name in ("0", "web", "all", "twin")))
    pm2.start({"name": "pool", "script": idle, "instances": 2, "exec_mode": "cluster"})
    pm2("start", other, "--name", "twin", "--namespace", "elsewhere", "--force")
    assert repair("pool", "reload")["outcome"] == "recovered"
    outcomes = [repair(name, "stop")["outcome"] for name in ("0", "web", "pool", "all", "twin", "default", "/.*/")]
    assert outcomes == ["done"] * 3 + ["refused"] * 4
    running = {row["name"] for row in nurse_json("list")["services"] if row["state"] == "running"}
    assert running == {"first", "all", "twin"}


def test_the_plan_names_what_goes_down_too_and_protection_follows_it(systemd, limits):
    systemd.write("db", IDLE)
    systemd.write("idle", IDLE, "Requires=db.service")
    systemd.write("a\\x2dpi", IDLE, "Requires=db.service")
    systemd.start("front", IDLE, "BindsTo=a\\x2dpi.service")
    assert nurse_json("repair", "db", "stop")["takes_down"] == ["a\\x2dpi.service", "front.service"]
    assert "does not support reload" in repair("db", "reload")["reason"]
    assert repair("d*", "stop")["outcome"] == "refused"
    limits(protected=["front"])
    assert "would take down systemd:front.service" in repair("db", "restart")["reason"]


def test_the_bus_the_journal_and_ssh_are_protected(system):
    system.start("ssh", IDLE)
    for name in ("system:dbus", "systemd-journald", "ssh"):
        assert "is protected" in repair(name, "stop")["reason"]


def test_a_service_cannot_take_down_itself_or_the_pm2_above_it(pm2, systemd, state, tmp_path):
    source = (
        "import subprocess, time\n"
        "for name in ('gateway', 'pm2-daemon', 'system:user@0'):\n"
        f"    out = subprocess.run([{NURSE!r}, 'repair', name, 'restart', '--yes'], capture_output=True).stdout\n"
        f"    open({str(tmp_path / 'out')!r}, 'ab').write(b' '.join(out.split()) + b'\\n')\n"
        "time.sleep(999)\n"
    )
    environment = " ".join(f"{key}={value}" for key, value in dict(pm2.env, NURSE_DATA_DIR=state).items())
    start = f"{pm2.program} start {write_app('gateway.py', source)} --interpreter {sys.executable}"
    systemd.start("pm2-daemon", f"Type=oneshot\nRemainAfterExit=yes\nEnvironment={environment}\nExecStart={start}")
    out = Path(tmp_path / "out")
    wait_for(lambda: out.exists() and out.read_text().count("\n") == 3)
    assert out.read_text().count("this process runs under it") == 3


def test_a_slow_start_is_waited_for_within_bounds(systemd, limits):
    systemd.write("slow", f"ExecStartPre=/bin/sleep 2\n{IDLE}")
    systemd.write("dies", "Type=notify\nExecStart=/bin/false")
    systemd.write("job", "Type=oneshot\nExecStart=/bin/true")
    systemd.write("stuck", f"Type=notify\n{IDLE}")
    systemd("daemon-reload")
    limits(max_wait_seconds=3)
    outcomes = [repair(name, "start")["outcome"] for name in ("slow", "dies", "job", "stuck")]
    assert outcomes == ["recovered", "relapsed", "recovered", "unverified"]


def test_units_that_systemd_would_forget_can_still_be_started(systemd, tmp_path):
    sh("systemd-run", "--user", "-u", "passing", "sh", "-c", f"test -e {tmp_path}/fix && exec sleep 99")
    systemd.write("worker@", IDLE)
    systemd("daemon-reload")
    systemd("start", "worker@a")
    (tmp_path / "fix").touch()
    assert repair("passing", "restart")["outcome"] == "recovered"
    assert "transient" in repair("passing", "stop")["plan"]
    assert [repair("worker@a", action)["outcome"] for action in ("stop", "start")] == ["done", "recovered"]


def test_an_app_that_pm2_keeps_online_after_it_failed_to_load_has_not_recovered(pm2, limits):
    limits(settle_seconds=3)
    pm2.start({"name": "app", "script": write_app("unloaded.mjs", "import 'left-pad';")})
    result = repair("app", "restart")
    assert (result["outcome"], result["diagnosis_after"]["headline"]) == ("unverified", "module_missing")


@pytest.mark.parametrize("pm2", [5, 6, 7], indirect=True)
def test_an_app_that_pm2_never_launches_is_refused_and_uses_no_attempt(pm2):
    pm2.start({"name": "app", "script": write_app("idle.js", scenes.IDLE), "autostart": False})
    pm2("start", "app", check=False)
    assert not pm2.processes("app")[0]["pid"]
    for action in ("start", "restart"):
        result = repair("app", action)
        assert (result["outcome"], "`autostart: false`" in result["reason"]) == ("refused", True)
