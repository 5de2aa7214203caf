"""Stories that take too long to wait for, told in the lines that pm2 really writes."""

from datetime import UTC, datetime

import pytest

from agent_nurse.adapters.pm2 import rpc
from agent_nurse.adapters.pm2.processes import parse_processes
from agent_nurse.adapters.pm2.table import build_services

NOW = 1_800_000_000
HOUR = 3600
START = "App [api:0] starting in -fork mode-"
CRASH = ("App [api:0] exited with code [1] via signal [SIGINT]", START)
DEPLOY = ("Stopping app:api id:0", "App [api:0] exited with code [0] via signal [SIGINT]", START)


def row(born, *events, zone=0, created=None, **env):
    """`born` and each event's first item are seconds ago."""
    story = [(born, START), *((age, words) for age, lines in events for words in lines)]
    log = [
        f"{datetime.fromtimestamp(NOW - age + zone, UTC):%Y-%m-%dT%H:%M:%S}: PM2 log: {words}" for age, words in story
    ]
    times = {"created_at": (NOW - (created or born)) * 1000, "pm_uptime": (NOW - story[-1][0]) * 1000}
    entry = {
        "pm_id": 0,
        "name": "api",
        "pid": 9,
        "pm2_env": {"status": "online", "restart_time": len(events)} | times | env,
    }
    return build_services(parse_processes(rpc.encode({"args": [[entry]]})), log, now=NOW, utc_offset=0)[0]


def crashes(count, first, last):
    return [(first - (first - last) * number // (count - 1), CRASH) for number in range(count)]


@pytest.mark.parametrize("zone", [0, -8 * HOUR, 5.75 * HOUR])
def test_47_restarts_over_3_hours_are_a_loop_in_any_zone(zone):
    found = row(3 * HOUR + 60, *crashes(47, 3 * HOUR, 60), zone=zone)
    assert (found.crash_loop, found.restarts_per_hour) == (True, 16)


def test_old_and_sparse_restarts_are_no_loop():
    assert row(49 * HOUR, *crashes(13, 48 * HOUR, 60)).restarts_per_hour == 1
    assert row(170 * HOUR, *crashes(15, 169 * HOUR, 168 * HOUR), (HOUR + 1, CRASH)).restarts_per_hour == 0
    assert not row(230, (10, CRASH)).crash_loop


def test_a_deploy_begins_a_new_lifetime():
    assert row(600, *crashes(9, 500, 100), (50, DEPLOY), created=50).restarts_per_hour == 0


def test_starting_a_dead_app_by_hand_is_planned():
    assert row(600, *crashes(3, 500, 20), created=20, autorestart=False).restarts_per_hour == 0


def test_a_reset_begins_a_new_lifetime():
    found = row(600, *crashes(9, 500, 100), (10, CRASH), created=60, restart_time=1)
    assert (found.rate.count, found.crash_loop) == (1, False)
