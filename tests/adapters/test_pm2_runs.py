"""What pm2's log is read as."""

import pytest

from agent_nurse.adapters.pm2.runs import DaemonLine, own_lines, parse_log
from agent_nurse.domain.timeline.occurrences import occurrences_of

START, STOP = "App [a:0] starting in -fork mode-", "Stopping app:a id:0"
MEMORY = "[PM2][WORKER] Process 0 restarted because it exceeds --max-memory-restart value"


def exited(code, signal="SIGINT", instance="a:0"):
    return f"App [{instance}] exited with code [{code}] via signal [{signal}]"


def runs_in(said):
    lines = [DaemonLine(number, f"1970-01-01T06:30:0{number}", words) for number, words in enumerate(said)]
    return [run for own in parse_log(lines, [], now=90_000, utc_offset=0).every for run in own]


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
    assert brief(occurrences_of("a", runs_in(said))) == expected


def test_a_stop_in_the_pause_before_a_restart_is_told():
    assert brief(occurrences_of("a", runs_in([START, exited(1), STOP, START]))) == "started crashed stopped started"


def test_an_id_that_is_used_again_begins_another_apps_runs():
    runs = runs_in([START, exited(1), START.replace("a:", "b:")])
    assert [(run.handle.name, run.automatic) for run in runs] == [("a", False), ("b", False)]


def test_a_start_after_a_daemon_was_killed_says_so():
    runs = runs_in([START, "--- New PM2 Daemon started ---", START.replace(":0", ":4")])
    assert ["ended without stopping it" in run.remark for run in runs] == [False, True]


def test_a_dead_daemons_zone_comes_from_its_last_write():
    lines = list(own_lines([f"1970-01-01T06:30:00: PM2 log: {START}"]))
    assert parse_log(lines, [], now=90_000, utc_offset=0, last_written=3600.4).every[0][0].began == 3600
