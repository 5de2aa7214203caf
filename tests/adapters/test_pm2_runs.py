"""What pm2's log is read as."""

import pytest

from agent_nurse.adapters.pm2 import occurrences as pm2
from agent_nurse.adapters.pm2.events import Line, own_lines

START, STOP = "App [a:0] starting in -fork mode-", "Stopping app:a id:0"
MEMORY = "[PM2][WORKER] Process 0 restarted because it exceeds --max-memory-restart value"


def exited(code, signal="SIGINT", instance="a:0"):
    return f"App [{instance}] exited with code [{code}] via signal [{signal}]"


def brief(found):
    return " ".join("restarted" if one.kind == "started" and one.automatic else one.kind for one in found)


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ([START, STOP, exited(1), START], "started stopped started"),
        ([START, exited(0, "SIGSEGV"), START], "started crashed restarted"),
        ([START, exited(0)], "started stopped"),
        ([START, exited(0), START], "started crashed restarted"),
        ([START, MEMORY, STOP, exited(0), START], "started crashed restarted"),
        (
            [START, exited(1), "Script /a.js had too many unstable restarts", STOP, START],
            "started crashed gave_up started",
        ),
        ([START, START.replace(":0", ":1"), STOP, STOP.replace(":0", ":1")], "started stopped"),
        ([START, START, "Stopping app:a id:_old_0", exited(1, instance="a:_old_0")], "started started"),
    ],
    ids=["restart", "signal", "done", "loop of zeros", "memory", "gave up", "cluster", "reload"],
)
def test_pm2(said, expected):
    assert brief(pm2.occurrences_in([Line("", words, at=1000.0) for words in said], [])) == expected


def test_a_dead_daemons_zone_comes_from_its_banner():
    said = ["Time                 : Thu Jan 01 1970 06:30:00 GMT+0530 (India Standard Time)", START]
    lines = list(own_lines(f"1970-01-01T06:30:00: PM2 log: {words}" for words in said))
    pm2.date_log(lines, [], now=9000, utc_offset=0)
    assert lines[1].at == 3600
