"""Probes of real pm2 apps and systemd units, each beside its healthy twin."""

import gzip
import json
import socket
import time
from pathlib import Path

import pytest

from support import web
from support.box import wait_for, write_app

SERVER = """
const [port, status, delay] = process.argv.slice(2).map(Number);
const answer = (request, response) => { response.statusCode = status; response.end("plum-orchard-77"); };
setTimeout(() => require("http").createServer(answer).listen(port, "127.0.0.1"), delay);
"""
APPS = {"serves": (4701, 200, 0), "gateway": (4702, 502, 0), "warming": (4703, 200, 2500)}
WEB, CLOSED = 4704, 4709
SECRETS = ("walnut", "plum-orchard-77")
SOON = "\ngrace_seconds = 0"
SETTINGS = {
    "serves": 'probe = "http://127.0.0.1:4701/health"' + SOON,
    "gateway": 'probe = "http://olga:walnut@127.0.0.1:4702/health/walnut?code=walnut"' + SOON,
    "warming": 'probe = "http://localhost:4703/"\ngrace_seconds = 50',
    "blips": f'probe = "http://127.0.0.1:{WEB}/blip"' + SOON,
    "hangs": f'probe = "http://127.0.0.1:{WEB}/hang"\ntimeout_seconds = 0.5' + SOON,
    "listens": f'probe = "tcp://127.0.0.1:{WEB}"' + SOON,
    "deaf": f'probe = "tcp://127.0.0.1:{CLOSED}"' + SOON,
    "young": f'probe = "tcp://127.0.0.1:{CLOSED}"\ngrace_seconds = 3600',
    "passes": 'probe = ["test", "walnut"]' + SOON,
    "fails": 'probe = ["sh", "-c", "echo walnut; exit 1"]' + SOON,
    "unchecked": 'probe = ["no-such-probe"]' + SOON,
    "beats": 'heartbeat = { file = "HOME/beats", max_age_seconds = 600 }' + SOON,
    "stuck": 'heartbeat = { file = "HOME/stuck", max_age_seconds = 1 }' + SOON,
    "inherits": 'heartbeat = { file = "HOME/inherits", max_age_seconds = 600 }' + SOON,
    "logged": 'logs = ["HOME/extra.log"]',
    "unlogged": 'logs = ["HOME/moved.log"]',
    "misspelt": 'probe = ["true"]',
}
UNITS = [name for name in SETTINGS if name not in (*APPS, "misspelt")]
HEALTH = {
    **dict.fromkeys(("serves", "warming", "blips", "listens", "passes", "beats", "logged"), "ok"),
    **dict.fromkeys(("gateway", "hangs", "deaf", "fails", "stuck"), "failing"),
    **dict.fromkeys(("young", "unchecked", "inherits", "unlogged"), "unverified"),
}


def listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def by_name(table, field):
    return {row["name"].removesuffix(".service"): row[field] for row in table["services"]}


@pytest.fixture(scope="module")
def first_look(account):
    home = account.home
    tables = (f"[services.{name}]\n{lines.replace('HOME', str(home))}\n" for name, lines in SETTINGS.items())
    (account.state / "config.toml").write_text("\n".join(["[repair]\nsettle_seconds = 0.5", *tables]))
    (home / "inherits").touch()
    (home / "extra.log").write_text("listening\n")
    script = write_app("probed.js", SERVER)
    account.pm2.start(
        *({"name": name, "script": script, "args": list(map(str, given))} for name, given in APPS.items())
    )
    commands = {name: f"/bin/sh -c 'touch {home}/{name}; exec sleep 3600'" for name in ("beats", "stuck")}
    commands["blips"] = f"/usr/bin/python3 {write_app('probed.py', Path(web.__file__).read_text())} {WEB}"
    for name in UNITS:
        account.systemd.write(name, f"ExecStart={commands.get(name, '/bin/sleep 3600')}")
    account.systemd("daemon-reload")
    account.systemd("start", *UNITS)
    wait_for(lambda: all(map(listening, (WEB, *(port for port, *_ in APPS.values())))))
    wait_for(lambda: (home / "beats").exists() and (home / "stuck").exists())
    wait_for(lambda: time.time() - (home / "stuck").stat().st_mtime > 1.5)
    return account.nurse("list")


def test_the_first_look_is_right(first_look):
    assert HEALTH.items() <= by_name(first_look, "health").items()
    causes = by_name(first_look, "cause")
    assert {causes[name] for name, health in HEALTH.items() if health == "failing"} == {"probe_failed"}
    assert "settings for misspelt, but no such service" in str(first_look["unseen"])


def test_triage_gives_the_evidence_and_no_secret(account, first_look):
    done = account.run("triage", "gateway", "--json", "--verbose")
    (evidence,) = json.loads(done.stdout)["findings"][0]["evidence"]
    assert evidence.startswith("HTTP 502 from http://127.0.0.1:4702, ")
    assert [word for word in SECRETS if word in done.stdout + done.stderr + json.dumps(first_look)] == []


def test_doctor_says_which_name_fits_nothing(account, first_look):
    items = [item for item in account.nurse("doctor")["checks"] if item["name"] == "probes"]
    (failed,) = (item["detail"] for item in items if item["status"] != "ok")
    assert (len(items), "misspelt" in failed) == (len(SETTINGS), True)


def test_a_restart_has_recovered_only_once_its_probe_passes(account, first_look):
    assert account.nurse("repair", "warming", "restart", "--yes")["outcome"] == "recovered"
    assert listening(APPS["warming"][0])
    repair = account.nurse("repair", "gateway", "restart", "--yes")
    assert (repair["outcome"], "probe_failed" in repair["reason"]) == ("unverified", True)


def test_a_replay_gives_the_same_health_with_every_server_gone(account, first_look):
    file = account.home / "probes.json.gz"
    assert account.nurse("record", "-o", file)["success"]
    recorded = gzip.decompress(file.read_bytes()).decode()
    assert [word for word in SECRETS if word in recorded] == []
    account.pm2("delete", "all")
    account.systemd("stop", *UNITS)
    assert HEALTH.items() <= by_name(account.nurse("--replay", file, "list"), "health").items()
