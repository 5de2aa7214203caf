"""A loop that has been given up on gets one try after a fix, under each supervisor."""

import os
import shutil
import socket
import time

import pytest

from support.box import nurse_json, wait_for

pytestmark = pytest.mark.usefixtures("limits")
BROKEN, MENDED = "echo 'KeyError: BOT_TOKEN' >&2; exit 1\n", "exec sleep 999\n"
BINDS = "exec python3 -c \"import socket, time; s = socket.create_server(('127.0.0.1', {0})); time.sleep(999)\"\n"


def repair(action="start"):
    return nurse_json("repair", "app", action, "--yes")


def until_given_up():
    wait_for(lambda: (now := nurse_json("triage", "app")["status"])["crash_loop"] and now["state"] == "errored")


@pytest.fixture
def run(request, tmp_path):
    """Has a supervisor run a script, and try it again a few times."""
    script, supervisor = tmp_path / "app.sh", request.getfixturevalue(request.param)

    def start(text):
        script.write_text(text)
        if request.param == "pm2":
            supervisor.start({"name": "app", "script": str(script), "max_restarts": 4, "min_uptime": 30_000})
        elif request.param == "systemd":
            supervisor.start("app", f"ExecStart=/bin/sh {script}\nRestart=always", "StartLimitIntervalSec=600")
        elif request.param == "docker":
            supervisor.run(
                "app", "exec sh /app/app.sh", "--restart", "on-failure:3", "-v", f"{tmp_path}/app.sh:/app/app.sh"
            )
        else:
            supervisor.program("app", command=f"/bin/sh {script}", startsecs=2, startretries=2)
            supervisor.start()
        until_given_up()
        return script

    return start


@pytest.mark.parametrize("run", ["pm2", "systemd", "docker", "supervisord"], indirect=True)
@pytest.mark.parametrize("action", ["start", "restart"])
def test_a_change_earns_one_try_and_a_failed_try_uses_it_up(run, limits, action):
    limits(settle_seconds=3)
    script = run(BROKEN)
    assert "would fail the same way" in repair(action)["reason"]
    script.write_text(f"{BROKEN}# still\n")
    assert repair(action)["outcome"] == "relapsed"
    until_given_up()
    assert "crash loop" in repair(action)["reason"]

    script.write_text(MENDED)
    os.utime(script, (0, 0))  # A rollback may bring the old date back.
    limits(cooldown_seconds=600)
    assert "cooldown" in repair(action)["reason"]
    limits()
    result = repair(action)
    assert result["outcome"] == "recovered"
    assert "It gets one try despite the loop guard, because its program" in result["plan"]


@pytest.mark.parametrize("run", ["pm2", "systemd", "supervisord"], indirect=True)
def test_a_cleared_cause_earns_one_try(run):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        run(BINDS.format(holder.getsockname()[1]))
        assert "is held by" in repair()["reason"]
    result = repair()
    assert (result["outcome"], "its cause has cleared: Nothing listens" in result["plan"]) == ("recovered", True)


@pytest.mark.parametrize("run", ["systemd"], indirect=True)
def test_a_cause_that_only_seems_cleared_earns_no_second_try(run, limits):
    limits(settle_seconds=3)
    run("echo 'Error: listen EADDRINUSE: address already in use :::4321' >&2; exit 1\n")
    assert repair()["outcome"] == "relapsed"
    until_given_up()
    assert "has had its one try" in repair()["reason"]


def test_an_edited_unit_gets_its_try_while_the_old_definition_still_loops(systemd):
    systemd.start("app", "ExecStart=/bin/false\nRestart=always\nRestartSec=0.3", "StartLimitIntervalSec=0")
    wait_for(lambda: nurse_json("triage", "app")["status"]["crash_loop"])
    assert repair("restart")["outcome"] == "refused"
    time.sleep(0.05)  # systemd goes by the file's date.
    systemd.write("app", "ExecStart=/bin/sleep 999\nRestart=always")
    result = repair("restart")
    assert (result["outcome"], "because its definition" in result["plan"]) == ("recovered", True)


def test_settings_that_only_its_command_names_count_and_are_not_shown(systemd, tmp_path):
    (settings := tmp_path / "hush.cfg").write_text("broken")
    start = f"ExecStart=/bin/sh -c 'grep -q mended {settings} && exec sleep 999'"
    systemd.start("app", f"{start}\nRestart=always", "StartLimitIntervalSec=600")
    until_given_up()
    settings.write_text("mended")
    result = repair()
    assert (result["outcome"], "hush" in result["plan"]) == ("recovered", False)


def test_a_new_drop_in_earns_a_try(systemd):
    start = "ExecStart=/bin/sh -c 'test $$TOKEN && exec sleep 999'"
    systemd.start("app", f"{start}\nRestart=always", "StartLimitIntervalSec=600")
    until_given_up()
    (folder := systemd.folder / "app.service.d").mkdir()
    (folder / "token.conf").write_text("[Service]\nEnvironment=TOKEN=1\n")
    result = repair()
    shutil.rmtree(folder)
    assert (result["outcome"], "because its definition" in result["plan"]) == ("recovered", True)


def test_a_file_that_the_looping_program_writes_earns_no_try(systemd, tmp_path):
    script, state = tmp_path / "app.sh", tmp_path / "state.json"
    script.write_text(
        f"echo >>$1; [ $(wc -l <$1) -lt 5 ] && exit 1; sleep 1.2; echo >>$1; touch {tmp_path}/up; sleep 99"
    )
    systemd.start("app", f"ExecStart=/bin/sh {script} {state}\nRestart=always", "StartLimitIntervalSec=0")
    wait_for((tmp_path / "up").exists)
    assert "crash loop" in repair("restart")["reason"]
