"""Units that a tool has written, as Quadlet and Podman do."""

import os
import signal
from pathlib import Path

import pytest

from support.box import nurse_json, sh, wait_for

pytestmark = pytest.mark.systemd

_GENERATOR = """#!/bin/sh
cat >"$1/made.service" <<'UNIT'
[Service]
Environment=PODMAN_SYSTEMD_UNIT=%n
ExecStart=/bin/sh -c 'echo "this is $PODMAN_SYSTEMD_UNIT"; exec sleep 999'
UNIT
mkdir -p "$1/box.target.wants" && ln -s ../made.service "$1/box.target.wants"
"""


@pytest.fixture
def generated(system):
    folder = Path("/run/box/generators")
    (folder / "made").write_text(_GENERATOR)
    (folder / "made").chmod(0o755)
    system("daemon-reload")
    system("start", "made")
    yield
    system("stop", "made")
    (folder / "made").unlink()
    system("daemon-reload")


def test_a_generated_unit_is_missed_like_an_enabled_one_and_its_name_is_no_secret(system, generated):
    assert system.show("made", "UnitFileState") == "generated"
    wait_for(lambda: "this is" in sh("journalctl", "-u", "made").stdout)
    assert "this is made.service" in [line["text"] for line in nurse_json("logs", "made")["lines"]]
    os.kill(int(system.show("made", "MainPID")), signal.SIGTERM)
    wait_for(lambda: system.show("made", "ActiveState") == "inactive")
    assert [(row["name"], row["health"]) for row in nurse_json("list")["elsewhere"]] == [("made.service", "down")]


def test_the_unit_of_a_podman_health_check_is_no_service(system):
    names = ["ab" * 32, f"{'cd' * 32}-3f2a91c77be012aa", "ordinary"]
    for name in names:
        sh("systemd-run", "--unit", name, "/bin/false")
        wait_for(lambda name=name: system.show(name, "ActiveState") == "failed")
    found = [row["name"] for row in nurse_json("list")["elsewhere"]]
    system("reset-failed")
    assert found == ["ordinary.service"]
