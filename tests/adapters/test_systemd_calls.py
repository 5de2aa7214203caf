"""What a command is taken to ask of systemd. `UNKNOWN` cannot be resolved."""

import pytest

from agent_nurse.adapters.machine.client_calls import calls_in
from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.adapters.systemd import control
from agent_nurse.ports import Footprint

UNKNOWN = "?"
HOST = LocalHost()


@pytest.mark.parametrize(
    ("command", "scope", "told"),
    [
        ("/bin/systemctl --no-block stop db app.target", "system", "stop db.service app.target"),
        ("systemctl --user try-restart db@1", "user", "restart db@1.service"),
        ("systemctl --user stop db", "system", ""),
        ("systemctl stop db", "user", ""),
        ("systemctl kill -s HUP db", "system", "stop db.service"),
        ("systemctl disable --now db; systemctl disable web", "system", "stop db.service"),
        ("service db restart", "system", "restart db.service"),
        ("/etc/init.d/db reload", "system", "reload db.service"),
        ("systemctl start rescue", "system", "start rescue.service"),
        ("systemctl -q is-active $UNIT && systemctl daemon-reload; systemctl start $UNIT", "system", ""),
        ("service $NAME status; log the service has begun to stop", "system", ""),
        ("docker exec web service nginx reload", "system", ""),
        ("systemctl stop 'db*'", "system", UNKNOWN),
        ("systemctl $VERB db", "system", UNKNOWN),
        ("service $NAME stop", "system", UNKNOWN),
        ("systemctl isolate rescue.target", "system", UNKNOWN),
    ],
)
def test_what_a_command_asks_of_systemd(command, scope, told):
    calls, _ = calls_in(HOST, Footprint(key="app", commands=(command,)), control.CLIENTS)
    found = [control.units_addressed(call, scope) for call in calls]
    said = UNKNOWN if None in found else " ".join(" ".join([one.action, *one.names]) for one in found if one.names)
    assert said == told
