"""Units with `LogNamespace=`, whose output is in a journal of its own."""

from pathlib import Path

import pytest

from support.accounts import nurse_as_nobody
from support.box import nurse_json, sh, wait_for, write_app

REFUSED = "Error: connect ECONNREFUSED 127.0.0.1:5999"
TAKEN = "Error: listen EADDRINUSE: address already in use :::3000"
SOCKET = """[Unit]
DefaultDependencies=no
[Socket]
Service=systemd-journald@%i.service
ListenStream=/run/systemd/journal.%i/stdout
ListenDatagram=/run/systemd/journal.%i/socket
PassCredentials=yes
"""
VARLINK = """[Unit]
DefaultDependencies=no
[Socket]
Service=systemd-journald@%i.service
ListenStream=/run/systemd/journal.%i/io.systemd.journal
"""
JOURNALD = """[Unit]
DefaultDependencies=no
[Service]
Type=notify
ExecStart=/lib/systemd/systemd-journald %i
Sockets=systemd-journald@%i.socket
RuntimeDirectory=systemd/journal.%i
RuntimeDirectoryPreserve=yes
LogsDirectory=journal/%m.%i
"""


@pytest.fixture
def start(system, request):
    """Starts a shell script as a unit, in a namespace of this test's own."""
    namespace = f"n{abs(hash(request.node.name))}"
    system.write_file("systemd-journald@.socket", SOCKET)
    system.write_file("systemd-journald-varlink@.socket", VARLINK)
    system.write_file("systemd-journald@.service", JOURNALD)
    system.write("systemd-journald-sync@", "Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true")  # For 257

    def start(name, script, last_line):
        system.start(name, f"LogNamespace={namespace}\nExecStart=/bin/sh {write_app(f'{name}.sh', script)}")
        wait_for(lambda: last_line in sh("journalctl", f"--namespace={namespace}", check=False).stdout)
        assert last_line not in sh("journalctl", "-u", name).stdout

    return start


@pytest.mark.parametrize("others", [0, 45], ids=["alone", "among many"])
def test_a_running_units_log_is_read(start, system, others):
    system.write("filler@", "ExecStart=/bin/sleep 999")
    start("quiet", "echo ready; exec sleep 999", "ready")
    start(
        "apart", f"for i in $(seq 30); do echo '{REFUSED}'; sleep 0.1; done; echo '{REFUSED} '.; exec sleep 999", " ."
    )
    if others:
        system("start", *(f"filler@{number}" for number in range(others)))
    rows = {row["name"]: (row["health"], row["cause"]) for row in nurse_json("list", "--system")["services"]}
    assert (rows["apart.service"], rows["quiet.service"]) == (("failing", "dependency_unreachable"), ("ok", None))
    assert nurse_json("triage", "system:apart")["headline"] == "dependency_unreachable"
    assert REFUSED in nurse_json("logs", "system:apart", "--grep", "ECONN")["lines"][0]["text"]


def test_a_crash_is_explained_even_once_it_is_over(start, system):
    start("falls", f"[ -e /run/apps/mended ] && exec sleep 999; echo '{TAKEN}'; sleep 0.3; exit 1", TAKEN)
    wait_for(lambda: system.show("falls", "ActiveState") == "failed")
    assert nurse_json("triage", "system:falls")["headline"] == "port_in_use"
    write_app("mended", "")
    system("start", "falls")
    events = nurse_json("timeline", "system:falls")["events"]
    assert [one["cause"] for one in events if one["kind"] == "crashed"] == ["port_in_use"]


def test_a_namespace_that_this_user_may_not_read_is_no_good_news(start):
    start("closed", f"echo '{REFUSED}'; exec sleep 999", REFUSED)
    sh("chgrp", "-R", "systemd-journal", "/run/log/journal")
    sh("chmod", "-R", "g+rXs", "/run/log/journal")
    for folder in (*Path("/var/log/journal").glob("*.n*"), *Path("/run/log/journal").glob("*.n*")):
        folder.chmod(0o700)
    table = nurse_as_nobody("", "list", "--system", groups="systemd-journal")
    health = {row["name"]: row["health"] for row in table["services"]}
    assert (health["closed.service"], health["dbus.service"]) == ("unverified", "ok")
