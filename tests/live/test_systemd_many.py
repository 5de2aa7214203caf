"""Many running units are asked about over the manager's socket, which must say of each what systemctl does."""

import logging
import os
import signal

import pytest

from agent_nurse import Nurse
from agent_nurse.adapters.machine.clock import SystemClock
from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.adapters.systemd.client import Manager
from agent_nurse.adapters.systemd.client.dbus import running_services
from agent_nurse.adapters.systemd.client.units import PROPERTIES
from agent_nurse.adapters.systemd.listing.census import MANY_RUNNING
from support.box import wait_for, write_app

pytestmark = pytest.mark.systemd

CANARY = "plain-looking-argument"


def comparable(unit):
    """Memory moves, and lists come in any order."""
    lists = {key: unit.linked(key) for key in ("Names", "WantedBy", "RequiredBy", "DropInPaths")}
    return unit._asdict() | lists | {"MemoryCurrent": bool(unit.MemoryCurrent)}


def test_the_socket_gives_what_systemctl_does(systemd, state, caplog):
    workers = [f"worker@{number}.service" for number in range(MANY_RUNNING)]
    script = write_app("refused.sh", 'for n in 1 2 3; do echo "ERROR 401 Unauthorized for $2"; done; exec sleep 999')
    variables = write_app("many.env", "MODE=test\n")
    systemd.write("worker@", "ExecStart=/bin/sleep 999\nRestart=always")
    systemd.write(
        "bot", f"ExecStart=/bin/sh {script} --token {CANARY}", "Wants=worker@0.service\nRequires=9odd.service"
    )
    systemd.write(
        "9odd",
        "ExecStart=-/bin/sh -c 'sleep 999; :' 'é\\n\\nMainPID=1' MainPID\n"
        "ExecReload=/bin/true\nWorkingDirectory=-/tmp\n"
        f"EnvironmentFile={variables}\nEnvironmentFile=-/absent\nMemoryAccounting=yes",
    )
    systemd("daemon-reload")
    running = [*workers, "worker@a\\x2db.service", "9odd.service", "bot.service"]
    systemd("start", *running)
    os.kill(int(systemd.show("worker@1", "MainPID")), signal.SIGKILL)
    wait_for(lambda: [systemd.show("worker@1", key) for key in ("NRestarts", "SubState")] == ["1", "running"])
    nurse, manager = Nurse.local(), Manager(LocalHost(), SystemClock(), "user")
    wait_for(lambda: nurse.triage("bot").headline == "auth_expired")

    direct = running_services(LocalHost(), manager.socket, ["absent.service", *running, "basic.target"], lambda: 30)
    for one, shown in zip(direct, manager.show(running, PROPERTIES, about="all"), strict=True):
        assert comparable(one) == comparable(shown)

    caplog.set_level(logging.DEBUG, "agent_nurse")
    rows = {one.name: one for one in nurse.list().services}
    assert [line for line in caplog.messages if " show " in line and "worker@2.service" in line] == []
    assert {rows[name].health for name in workers[2:]} == {"ok"}
    assert (rows["bot.service"].cause, rows["worker@1.service"].restarts) == ("auth_expired", 1)
    assert all(CANARY not in file.read_text() for file in state.glob("*.json"))
