"""Alerts about real services, through a real command and the real Apprise."""

import contextlib

from support import incident
from support.box import NURSE, sh, wait_for, write_app
from support.channels import Hook, Inbox, configure

PORT = 16379
NODE_CLIENT = f"""
const connect = () => require("net").connect({PORT}, "127.0.0.1")
  .on("error", (error) => {{
    if (error.code === "ECONNREFUSED") {{ console.error(error); setTimeout(() => process.exit(1), 500); }}
  }})
  .on("close", () => setTimeout(connect, 1000));
connect();
"""


def notify(*words):
    return sh(NURSE, "check", "--notify", *words, check=False)


def about(name, messages):
    return [message for message in messages if name in message]


def test_a_dependency_dies_while_the_channels_are_down_and_one_message_arrives_later(
    pm2, systemd, system, state, tmp_path
):
    clients = [(systemd, "shop-bot"), (system, "shop-feed")]
    incident.start(system, "shop-store", PORT, clients)
    pm2.start({"name": "shop-api", "script": write_app("shop-api.js", NODE_CLIENT), "autorestart": False})
    inbox = Inbox(tmp_path)
    with Hook() as hook:
        configure(state, command=inbox.command, urls=[hook.url], timeout_seconds=60)
        assert notify("--system").returncode == 0
        inbox.set_down(True)
        hook.down = True
        incident.kill(system, "shop-store", clients)
        wait_for(lambda: pm2.processes("shop-api")[0]["pm2_env"]["status"] != "online")
        variables = f"Environment=NURSE_DATA_DIR={state} PM2_HOME={pm2.home}"
        systemd.start("shop-check", f"Type=oneshot\n{variables}\nExecStart={NURSE} check --notify")
        assert systemd.show("shop-check", "ExecMainStatus") == "1"
        inbox.set_down(False)
        hook.down = False
        assert [notify().returncode for _ in range(2)] == [0, 0]
    for messages in (inbox.take(), hook.messages):
        (message,) = about("shop-", messages)
        first, consequences = message.split("s a result:")
        assert "system:shop-store.service" in first.splitlines()[0]
        assert "killed_by_signal" in first
        assert all(name in consequences for name in ("pm2:shop-api", "systemd:shop-bot", "system:shop-feed")), message
        assert "shop-check" not in message


def test_a_death_that_systemd_passes_on_goes_out_once_from_a_full_disk(systemd, state, tmp_path):
    inbox = Inbox(tmp_path)
    systemd.start("depot", "ExecStart=/bin/sleep 999")
    systemd.start("depot-web", "ExecStart=/bin/sleep 999", "BindsTo=depot.service\nAfter=depot.service")
    state.mkdir()
    sh("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", state)
    try:
        configure(state, command=inbox.command)
        notify()
        with contextlib.suppress(OSError):
            (state / "filler").write_bytes(bytes(1 << 20))
        systemd("kill", "-s", "KILL", "depot")
        wait_for(lambda: systemd.show("depot-web", "ActiveState") == "inactive")
        assert ["No space left" in notify().stderr for _ in range(2)] == [True, True]
        (state / "filler").unlink()
        assert notify().stderr == ""
    finally:
        sh("umount", state)
    (message,) = about("depot", inbox.take())
    assert message.startswith("`systemd:depot.service` is down")
    assert ("- `systemd:depot-web.service` is down" in message, "No space left" in message) == (True, True)


def test_a_crash_is_news_although_someone_has_restarted_the_service_since(systemd):
    script = write_app("once.sh", "[ -e /run/apps/crash ] && rm /run/apps/crash && exec no-such-tool; exec sleep 999\n")
    systemd.start("once", f"ExecStart=/bin/sh {script}")
    sh(NURSE, "check")
    write_app("crash", "")
    systemd("restart", "once")
    wait_for(lambda: "Failed with result" in sh("journalctl", "--user-unit", "once").stdout)
    systemd("restart", "once")
    told = [about("once.service", sh(NURSE, "check").stdout.splitlines()) for _ in range(2)]
    assert [[line.partition(". ")[0] for line in lines if line[0] != " "] for lines in told] == [
        ["systemd:once.service crashed and came back: exec_failed"],
        [],
    ]
