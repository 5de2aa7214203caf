"""A real supervisord: each state, each action and each guard."""

import gzip
import hashlib
import json
import os
import signal
import socket
import subprocess

import pytest

from agent_nurse import Nurse
from support import box, programs, scenes
from support.accounts import nurse_as_nobody
from support.programs import PASSWORD


def repair(name, action):
    return Nurse.local().repair(name, action, confirm=True, approver=lambda plan: True)


def row(name):
    return next(one for one in Nurse.local().list().services if one.key == f"supervisord:{name}")


def unseen():
    return {one.what: one for one in Nurse.local().list().unseen}


def test_each_program_is_told_right_and_a_recording_holds_no_secret(supervisord, tmp_path):
    programs.supervisord_scene(supervisord)
    nurse = Nurse.local()
    table = nurse.list()
    for name, expect in programs.SUPERVISORD.items():
        scenes.check(nurse, table, name, expect)

    events = {(one.service, one.kind, one.cause) for one in nurse.timeline().events}
    assert {("supervisord:fatal", "gave_up", "module_missing"), ("supervisord:bot", "crashed", "missing_env")} <= events
    assert {kind for key, kind, _ in events if key == "supervisord:deployed"} == {"started", "stopped"}
    assert nurse.triage("mailer").findings[0].check.status == "confirmed"
    assert [line.text for line in nurse.logs("colourful").lines] == ["OSError: [Errno 28] No space left on device: é"]
    assert "site-stdout---supervisor-" in box.nurse_json("triage", "site")["log_paths"][0]
    assert "/dev/stdout" in next(one.why for one in table.unseen if one.what == "the log of supervisord:to-stdout")

    nurse.record(tmp_path / "all.json.gz")
    text = gzip.decompress((tmp_path / "all.json.gz").read_bytes()).decode()
    assert [secret for secret in (scenes.CANARY, scenes.CANARY[::-1], PASSWORD) if secret in text] == []
    assert Nurse.replay(tmp_path / "all.json.gz").triage("leaky").findings == nurse.triage("leaky").findings


def test_each_action_is_verified_and_touches_one_process(supervisord, limits):
    supervisord.program("worker", numprocs=2, process_name="w%(process_num)d")
    supervisord.program("dies", "import os\nos.environ['BOT_TOKEN']", autorestart="false")
    supervisord.start()
    supervisord.until("worker:w1", "RUNNING")
    daemon, first, second = supervisord.pid(), supervisord.pid("worker:w0"), supervisord.pid("worker:w1")

    assert repair("worker:w0", "restart").outcome == "recovered"
    assert supervisord.pid("worker:w0") not in (0, first)
    assert (repair("w0", "stop").outcome, row("worker:w0").health) == ("done", "idle")
    assert repair("supervisord:worker:w0", "start").outcome == "recovered"
    for name in ("worker", "worker:*", "worker:", "all", "supervisord:"):
        assert "No service is called" in repair(name, "stop").reason
    assert "does not support reload" in repair("w1", "reload").reason
    assert (supervisord.pid(), supervisord.pid("worker:w1")) == (daemon, second)
    limits(settle_seconds=20)
    relapse = repair("dies", "start")
    assert (relapse.outcome, relapse.after.headline) == ("relapsed", "missing_env")
    limits(cooldown_seconds=600)
    assert "cooldown" in repair("w0", "restart").reason


@pytest.mark.parametrize(
    "settings",
    [{}, {"startsecs": 1, "startretries": 99}, {"startsecs": 1, "startretries": 2}],
    ids=["shown as running", "backing off", "fatal"],
)
def test_a_loop_is_refused_until_it_is_stopped_and_then_starts(supervisord, limits, tmp_path, settings):
    script = box.write_app("loop.sh", f"[ -e {tmp_path}/fixed ] || exit 1\nexec sleep 9999\n")
    supervisord.program("loop", command=f"/bin/sh {script}", **settings)
    supervisord.start()
    supervisord.until_logged("gave up" if settings.get("startretries") == 2 else "exited: loop")
    supervisord.until_logged("exited: loop", 3)
    assert "crash loop" in repair("loop", "restart").reason
    assert (repair("loop", "stop").outcome, row("loop").health) == ("done", "idle")
    (tmp_path / "fixed").touch()
    assert repair("loop", "start").outcome == "recovered"
    assert row("loop").health == "ok"


def test_a_loop_is_seen_at_the_level_warn_and_is_in_doubt_with_no_log(supervisord):
    supervisord.program("loop", "import time\ntime.sleep(0.5)\nraise SystemExit(4)")
    supervisord.program("site")
    supervisord.start("loglevel = warn")
    supervisord.until_logged("exited: loop", 3)
    assert (row("loop").crash_loop, row("loop").exit_code) == (True, 4)
    supervisord.close()
    supervisord.start("logfile = /dev/null", "logfile_maxbytes = 0")
    supervisord.until("site", "RUNNING")
    assert row("site").health == "unverified"
    assert {one.name: one.status for one in Nurse.local().doctor()}["supervisord log"] == "fail"


def test_its_unit_takes_its_programs_down_and_nurse_spares_its_own(supervisord, system, limits, state):
    supervisord.program("site")
    variables = f'NURSE_DATA_DIR="{state}",SUPERVISORD_CONFIG="{supervisord.config}",DOCKER_HOST="unix:///run/none"'
    plans = "; ".join(f"{box.NURSE} repair {name} stop --plan --json >{state}/{name}" for name in ("agent", "boss"))
    script = box.write_app("agent.sh", f"{plans}; touch {state}/asked; exec sleep 9999")
    supervisord.program("agent", command=f"/bin/sh {script}", environment=f'{variables},PYTHONPATH=""')
    commands = f"ExecStop={supervisord.control} shutdown\nExecReload={supervisord.control} reload"
    environment = " ".join(f"{name}={value}" for name, value in programs.ENV.items())
    system.start("boss", f"ExecStart={supervisord.command}\n{commands}\nKillMode=process\nEnvironment={environment}")
    box.wait_for((state / "asked").exists)

    for name in ("agent", "boss"):
        assert "this process runs under it" in json.loads((state / name).read_text())["reason"]
    for action in ("stop", "restart", "reload"):
        assert set(Nurse.local().plan("boss", action).others) == {"supervisord:site", "supervisord:agent"}
    limits(protected=["site"])
    assert "supervisord:site, which is protected" in repair("boss", "stop").reason


def test_a_daemon_is_found_by_its_own_option_and_a_bare_name_still_means_the_unit(supervisord, systemd, monkeypatch):
    monkeypatch.delenv("SUPERVISORD_CONFIG")
    monkeypatch.setattr("agent_nurse.adapters.supervisord.presence.USUAL", ())
    supervisord.program("twin")
    hashed = "{SHA}" + hashlib.sha1(PASSWORD.encode()).hexdigest()
    supervisord.start("[unix_http_server]", f"password = {hashed}")
    supervisord.until("twin", "RUNNING")
    systemd.start("twin", "ExecStart=/bin/sleep 9999")
    diagnosis = Nurse.local().triage("twin")
    assert diagnosis.service.key == "systemd:twin.service"
    assert "supervisord:twin" in " ".join(diagnosis.warnings)


def test_a_daemon_that_is_closed_hung_or_killed_is_unseen(supervisord):
    supervisord.program("site")
    supervisord.start()
    supervisord.until("site", "RUNNING")
    daemon, site = supervisord.pid(), supervisord.pid("site")
    supervisord.folder.chmod(0o755)
    table = nurse_as_nobody(f'[supervisord]\nconfig = "{supervisord.config}"', "list")
    (closed,) = (one for one in table["unseen"] if one["what"] == "supervisord")
    assert "may not use" in closed["why"]
    os.kill(daemon, signal.SIGSTOP)
    try:
        assert "did not answer" in unseen()["supervisord"].why
    finally:
        for pid in (daemon, site):
            os.kill(pid, signal.SIGKILL)
    supervisord.close()
    assert "has died" in unseen()["supervisord"].why


def test_a_log_that_cannot_be_opened_is_not_blamed_on_the_command(supervisord):
    (folder := supervisord.folder / "logs").mkdir()
    supervisord.program("web", stdout_logfile=folder / "web.log", autostart="false", startretries=0)
    supervisord.start()
    folder.rmdir()
    supervisord("start", "web")
    supervisord.until("web", "FATAL")
    finding = Nurse.local().triage("web").findings[0]
    assert (finding.cause, "could not open its log file" in finding.explanation) == ("exec_failed", True)


def test_a_daemon_that_cannot_be_searched_for_is_unseen(supervisord, monkeypatch, tmp_path):
    supervisord.program("web")
    supervisord.start()
    monkeypatch.delenv("SUPERVISORD_CONFIG")
    assert "supervisord" not in unseen()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "`pgrep`" in unseen()["supervisord"].why


def test_restarts_stay_counted_when_the_main_log_has_grown_past_them(supervisord):
    supervisord.program("web", autorestart="true")
    supervisord.start()

    def restarts_after_a_crash():
        os.kill(before := supervisord.pid("web"), signal.SIGKILL)
        box.wait_for(lambda: supervisord.pid("web") not in (0, before))
        return row("web").restarts

    supervisord.until("web", "RUNNING")
    assert [restarts_after_a_crash(), restarts_after_a_crash()] == [1, 2]
    with (supervisord.folder / "supervisord.log").open("a") as log:
        log.write("2026-01-01 00:00:00,000 INFO reaped unknown pid 1\n" * 30_000)
    assert [row("web").restarts, restarts_after_a_crash(), row("web").restarts] == [2, 3, 3]
    supervisord("restart", "web")
    assert row("web").restarts == 0


NO_LOG = ("logfile = /dev/null", "logfile_maxbytes = 0")


@pytest.mark.parametrize("settings", [NO_LOG, ("loglevel = error",), ()], ids=["no log", "errors only", "two groups"])
def test_a_loop_that_the_main_log_cannot_show_is_refused_and_a_calm_program_is_not(supervisord, limits, settings):
    runs, fixed = supervisord.folder / "runs", supervisord.folder / "fixed"
    script = box.write_app("loop.sh", f"[ -e {fixed} ] && exec sleep 9999\necho >>{runs}\nsleep 1.2\nexit 1\n")
    name = "loop" if settings else "worker"
    supervisord.program("loop", command=f"/bin/sh {script}", process_name=name, startsecs=1)
    supervisord.program("site", process_name="site" if settings else name)
    loop, site = (f"supervisord:{one}" + f":{name}" * (not settings) for one in ("loop", "site"))
    supervisord.start(*settings)
    Nurse.local().list()
    box.wait_for(lambda: runs.exists() and len(runs.read_text()) >= 3)

    def crash_loop(key):
        return box.nurse_json("triage", key)["status"]["crash_loop"]

    for _ in range(3):
        assert (crash_loop(loop), crash_loop(site)) == (None, False)
        assert "may be in a crash loop" in repair(loop, "restart").reason
    for _ in range(2):  # nurse knows that the first of these was asked for.
        assert (repair(site, "restart").outcome != "refused", crash_loop(site)) == (True, False)
    limits(settle_seconds=6)
    assert [repair(loop, action).outcome for action in ("stop", "start")] == ["done", "relapsed"]
    limits()
    assert repair(loop, "stop").outcome == "done"
    fixed.touch()
    assert (repair(loop, "start").outcome != "refused", crash_loop(loop)) == (True, False)


def test_a_restart_that_is_cut_short_leaves_a_problem_that_a_start_mends_at_once(supervisord, limits):
    limits(cooldown_seconds=600)
    ready = supervisord.folder / "ready"
    stubborn = f"import signal\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nopen('{ready}', 'w')\n{programs.SLEEP}"
    supervisord.program("web", stubborn, stopwaitsecs=5)
    supervisord.start()
    box.wait_for(ready.exists)
    with subprocess.Popen([box.NURSE, "repair", "web", "restart", "--yes"], stdout=subprocess.DEVNULL) as nurse:
        supervisord.until_logged("waiting for web to stop")
        nurse.kill()
    supervisord.until("web", "STOPPED")
    assert (row("web").health, row("web").cause) == ("down", "not_started")
    assert box.sh(box.NURSE, "list", "--strict", check=False).returncode
    assert "cooldown" in repair("web", "restart").reason
    assert repair("web", "start").outcome == "recovered"
    assert (repair("web", "stop").outcome, row("web").health) == ("done", "idle")
    assert "cooldown" in repair("web", "start").reason


@pytest.mark.parametrize(
    ("prefix", "option", "detaches"),
    [
        ("~/", "--config {}", False),
        ("", "--conf={}", False),
        ("", "", False),
        ("", "-c ../etc/supervisord.conf", True),
    ],
)
def test_paths_mean_what_they_do_to_the_daemon(supervisord, monkeypatch, prefix, option, detaches):
    monkeypatch.delenv("SUPERVISORD_CONFIG")
    monkeypatch.setattr("agent_nurse.adapters.supervisord.presence.USUAL", ())
    home, file = (
        supervisord.folder / "home",
        supervisord.folder / ("etc" if option else "home/etc") / "supervisord.conf",
    )
    for folder in (home, file.parent):
        folder.mkdir(exist_ok=True)
    script = box.write_app("dies.sh", "echo \"KeyError: 'BOT_TOKEN'\" >&2; exit 5")
    file.write_text(
        f"[unix_http_server]\nfile = {prefix}sv.sock\n[rpcinterface:supervisor]\n"
        "supervisor.rpcinterface_factory = supervisor.rpcinterface:make_main_rpcinterface\n"
        f"[supervisord]\nlogfile = {prefix}main.log\ndirectory = {supervisord.folder}\n"
        f"pidfile = {home}/pid\nnodaemon = {not detaches}\n"
        f"[program:web]\ncommand = /bin/sh {script}\nstartretries = 0\nstderr_logfile = {prefix}web.log\n"
    )
    argv = [f"{programs.MOUNT}/usr/bin/supervisord", *option.format(file).split()]
    folder = "/" if prefix else str(home)
    env = dict(programs.ENV, HOME=str(home), PWD=folder)
    with subprocess.Popen(argv, cwd=folder, env=env, stdout=subprocess.DEVNULL):
        try:
            box.wait_for(lambda: (home / "main.log").exists() and "gave up" in (home / "main.log").read_text())
            assert (row("web").exit_code, row("web").cause) == (5, "missing_env")
        finally:
            os.kill(int((home / "pid").read_text()), signal.SIGTERM)
    box.wait_for(lambda: not (home / "sv.sock").exists())


def test_a_daemon_on_the_socket_of_an_unused_configuration_is_listed_once(supervisord, monkeypatch, tmp_path):
    (tmp_path / "run").symlink_to(supervisord.folder)
    (tmp_path / "packaged.conf").write_text(f"[unix_http_server]\nfile = {tmp_path}/run/supervisor.sock\n")
    monkeypatch.delenv("SUPERVISORD_CONFIG")
    monkeypatch.setattr("agent_nurse.adapters.supervisord.presence.USUAL", (str(tmp_path / "packaged.conf"),))
    supervisord.program("web")
    supervisord.start()
    supervisord.until("web", "RUNNING")
    assert (row("web").health, [what for what in unseen() if "supervisord" in what]) == ("ok", [])


def test_an_include_that_is_named_after_the_host_is_read_for_its_secrets(supervisord):
    script = box.write_app("leaky.sh", 'echo "ERROR 401 Unauthorized from $UPSTREAM" >&2; exit 1')
    (supervisord.folder / f"{socket.gethostname()}.ini").write_text(
        f"[program:leaky]\ncommand = /bin/sh {script}\nstartretries = 0\nnumprocs = 2\n"
        f"process_name = w%(process_num)d\nenvironment = UPSTREAM={scenes.CANARY}-%(process_num)02d\n"
    )
    supervisord.start("[include]", "files = %(here)s/%(host_node_name)s.ini")
    supervisord.until("leaky:w1", "FATAL")
    assert [line.text for line in Nurse.local().logs("w1").lines] == ["ERROR 401 Unauthorized from [env:UPSTREAM]"]
