"""What is paged, and what is not, as real services are deployed, end and die."""

import os
import signal
from pathlib import Path

import pytest

from support import scenes
from support.box import NURSE, nurse_json, sh, wait_for, write_app
from support.channels import Inbox, configure

ENDS_ON_A_SIGN = "import os, time\nwhile not os.path.exists('{sign}'):\n    time.sleep(0.05)\n"


class Owner:
    """Gets the alerts of checks that it runs."""

    def __init__(self, state, folder):
        self.inbox, self.sign = Inbox(folder), Path("/run/apps") / folder.name
        self.worker = ENDS_ON_A_SIGN.format(sign=self.sign)
        configure(state, command=self.inbox.command)

    def check(self):
        sh(NURSE, "check", "--notify")
        return "\n".join(self.inbox.take())


@pytest.fixture
def owner(state, tmp_path):
    return Owner(state, tmp_path)


def health(name):
    return nurse_json("triage", name)["status"]["health"]


def kill(manager, name, how=signal.SIGKILL):
    os.kill(int(manager.show(name, "MainPID")), how)
    wait_for(lambda: manager.show(name, "ActiveState") in ("failed", "inactive"))


def enable(manager, name):
    (wants := manager.folder / "basic.target.wants").mkdir(exist_ok=True)
    (wants / f"{name}.service").symlink_to(manager.folder / f"{name}.service")


def test_a_unit_that_dies_again_after_a_repair_is_paged_again(systemd, owner):
    systemd.start("bot", "ExecStart=/bin/sleep 999")
    kill(systemd, "bot")
    assert "`systemd:bot.service` is down" in owner.check()
    assert nurse_json("repair", "bot", "start", "--yes")["outcome"] == "recovered"
    kill(systemd, "bot")
    assert "`systemd:bot.service` is down" in owner.check()


def test_no_kind_of_stop_is_paged_and_the_next_crash_is(systemd, owner):
    units = {
        "plain": "ExecStart=/bin/sleep 999",
        "polite": "ExecStart=/bin/sh -c 'trap \"exit 0\" TERM; sleep 999 & wait'",
        "grumpy": "ExecStart=/bin/sh -c 'trap \"exit 1\" TERM; sleep 999 & wait'",
        "deaf": "ExecStart=/bin/sh -c 'trap \"\" TERM; exec sleep 999'\nTimeoutStopSec=1",
        "talks": "Type=notify\nNotifyAccess=all\nExecStart=/bin/sh -c 'systemd-notify --ready; exec sleep 999'",
    }
    names = [f"{name}{kind}" for name in units for kind in ("", "-enabled")]
    for name in names:
        systemd.write(name, f"{units[name.removesuffix('-enabled')]}\n[Install]\nWantedBy=basic.target")
        if name.endswith("-enabled"):
            enable(systemd, name)
    systemd("daemon-reload")
    for _ in range(2):
        systemd("start", *names)
        assert owner.check() == ""
        systemd("stop", *names)
        assert [owner.check(), owner.check()] == ["", ""]
    assert sh(NURSE, "check").stdout.count(" is down") == len(names)
    systemd("start", *names)
    owner.check()
    kill(systemd, "plain")
    assert "`systemd:plain.service` is down" in owner.check()
    systemd("start", "plain")
    assert "`systemd:plain.service` has recovered" in owner.check()


def test_a_unit_that_ends_unasked_is_paged_and_a_job_is_not(system, owner):
    worker = scenes.python("worker", owner.worker)
    system.start("quits", worker)
    system.start("termed", "ExecStart=/bin/sleep 999")
    system.write("job", f"Type=oneshot\n{worker}")
    system.write("wanted", "ExecStart=/bin/sleep 999\n[Install]\nWantedBy=basic.target")
    enable(system, "wanted")
    allowed = scenes.python("allowed", f"{owner.worker}raise SystemExit(2)")
    system.write("allowed", f"{allowed}\nSuccessExitStatus=2\n[Install]\nWantedBy=basic.target")
    enable(system, "allowed")
    system("daemon-reload")
    system("start", "--no-block", "job", "allowed", "wanted")
    wait_for(lambda: system.show("wanted", "ActiveState") == "active")
    assert owner.check() == ""
    owner.sign.touch()
    kill(system, "termed", signal.SIGTERM)
    kill(system, "wanted", signal.SIGTERM)
    wait_for(lambda: {system.show(name, "ActiveState") for name in ("quits", "job", "allowed")} == {"inactive"})
    ended = {"quits.service", "termed.service", "wanted.service", "allowed.service"}
    assert {row["name"] for row in nurse_json("list")["elsewhere"]} == ended
    told = owner.check()
    assert ([name for name in ended if f"{name}` is down" not in told], "job.service" in told) == ([], False)
    assert nurse_json("repair", "quits", "stop", "--yes")["outcome"] == "done"
    assert (health("quits"), health("termed"), owner.check()) == ("idle", "down", "")


def test_a_running_system_unit_that_fails_is_paged_and_recorded(system, owner, tmp_path):
    refused = "import time\nwhile True:\n    print('Error: connect ECONNREFUSED 127.0.0.1:6379', flush=True)\n"
    system.start("api", scenes.python("api", f"{refused}    time.sleep(0.3)\n"))
    wait_for(lambda: sh("journalctl", "-u", "api").stdout.count("ECONNREFUSED") > 5)
    assert "`system:api.service` is failing" in owner.check()
    sh(NURSE, "record", "-o", tmp_path / "box.json")
    for table in (nurse_json("list"), nurse_json("--replay", tmp_path / "box.json", "list")):
        assert [(row["name"], row["cause"]) for row in table["elsewhere"]] == [
            ("api.service", "dependency_unreachable")
        ]
        assert all(row.get("scope") != "system" for row in table["services"])


def test_pm2_and_supervisord_page_a_clean_exit_and_no_deploy(pm2, supervisord, owner):
    quits = {"name": "quits", "script": write_app("quits.py", owner.worker), "autorestart": False}
    site = {"name": "site", "script": write_app("idle.js", scenes.IDLE)}
    pm2.start(quits, site)
    supervisord.program("worker", owner.worker)
    supervisord.program("coded", f"{owner.worker}raise SystemExit(2)", exitcodes="0,2")
    supervisord.program("web")
    supervisord.start()
    wait_for(lambda: supervisord("status").count("RUNNING") == 3)
    assert owner.check() == ""
    pm2("delete", "site")
    supervisord("stop", "web")
    assert [owner.check(), owner.check()] == ["", ""]
    pm2.start(site)
    supervisord("start", "web")
    owner.sign.touch()
    wait_for(lambda: supervisord("status").count("EXITED") == 2 and not pm2.processes("quits")[0]["pid"])
    told = owner.check()
    assert [told.count(f"{key}` is down") for key in ("pm2:quits", "supervisord:worker", "supervisord:coded")] == [
        1
    ] * 3
    assert (health("worker"), health("coded")) == ("down", "down")
    assert not any(name in told for name in ("pm2:site", "supervisord:web"))


def test_docker_pages_what_ends_with_the_engine_and_no_job_or_deploy(docker, owner):
    docker.run("polite")
    docker.run("deaf", "exec sleep 9999", "--stop-timeout", "1")
    docker.run("kept", "trap 'exit 0' TERM; sleep 9999 & wait", "--restart", "always")
    docker.run("loop", "sleep 1; echo \"KeyError: 'BOT_TOKEN'\"; exit 1", "--restart", "always")
    for name, code in (("job", 0), ("bad-job", 3)):
        docker.run(name, f"until [ -e /tmp/go ]; do sleep 0.1; done; exit {code}", "--rm")
    docker.run("deployed")
    docker.until_it_loops("loop")
    assert owner.check().count("`docker:") == 1
    for name in ("job", "bad-job"):
        docker("exec", name, "touch", "/tmp/go", check=False)
    docker("rm", "-f", "deployed")
    wait_for(lambda: "job" not in docker("ps", "-a"))
    told = owner.check() + owner.check()
    assert ("`docker:bad-job` is gone" in told, "docker:job" in told, "deployed" in told) == (True, False, False)
    sh("systemctl", "restart", "dockerd")
    told = owner.check()
    assert [told.count(f"`docker:{name}` is down") for name in ("polite", "deaf", "kept")] == [1, 1, 0]
    assert ("has recovered" in told, health("polite"), health("deaf")) == (False, "down", "down")


def test_an_alert_that_waits_goes_out_from_a_read_only_disk_and_so_does_its_recovery(systemd, state, tmp_path):
    state.mkdir()
    sh("mount", "-t", "tmpfs", "tmpfs", state)
    try:
        owner = Owner(state, tmp_path)
        systemd.start("bot", "ExecStart=/bin/sleep 999")
        kill(systemd, "bot")
        owner.inbox.set_down(True)
        sh(NURSE, "check", "--notify", check=False)
        sh("mount", "-o", "remount,ro", state)
        owner.inbox.set_down(False)
        assert ["bot.service` is down" in owner.check() for _ in range(2)] == [True, False]
        systemd("start", "bot")
        assert "bot.service` has recovered" in owner.check()
        sh("mount", "-o", "remount,rw", state)
        assert [owner.check(), owner.check()] == ["", ""]
    finally:
        sh("umount", state)
