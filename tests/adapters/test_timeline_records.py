"""What pm2's log and systemd's entries are read as, and how the store is bounded."""

import pytest

from agent_nurse.adapters.pm2 import occurrences as pm2
from agent_nurse.adapters.pm2.events import Line, own_lines
from agent_nurse.adapters.store import events as store
from agent_nurse.adapters.systemd import journal
from agent_nurse.adapters.systemd import occurrences as systemd
from agent_nurse.domain.timeline.occurrences import Occurrence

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


ENTRIES = {
    "starting": (journal.STARTING, {}),
    "started": (journal.STARTED, {}),
    "stopping": (journal.STOPPING, {"JOB_TYPE": "stop"}),
    "stopped": (journal.STOPPED, {"JOB_TYPE": "stop"}),
    "cleared": (journal.STOPPED, {"JOB_TYPE": "restart"}),
    "exit": (journal.PROCESS_EXIT, {"EXIT_CODE": "exited", "EXIT_STATUS": "1"}),
    "bad-reload": (journal.PROCESS_EXIT, {"EXIT_CODE": "exited", "EXIT_STATUS": "1", "COMMAND": "ExecReload"}),
    "failed": (journal.UNIT_FAILED, {"UNIT_RESULT": "exit-code"}),
    "limit": (journal.UNIT_FAILED, {"UNIT_RESULT": "start-limit-hit"}),
    "scheduled": (journal.RESTART_SCHEDULED, {}),
    "succeeded": (systemd.SUCCEEDED, {}),
}


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (["started stopping exit failed cleared", "started"], "started stopped started"),
        (["started exit failed scheduled cleared", "started"], "started crashed restarted"),
        (["started exit failed stopped", "started"], "started crashed stopped started"),
        (["started scheduled limit"], "started crashed gave_up"),
        (["started bad-reload stopping stopped"], "started stopped"),
        (["starting exit failed stopped"], "stopped"),
        (["starting succeeded started", "starting exit failed"], "started crashed"),
        (["started succeeded"], "started stopped"),
    ],
    ids=["restart", "crash", "loop stopped", "loop of zeros", "reload", "cancelled", "job", "done"],
)
def test_systemd(runs, expected):
    said = [(str(number), *ENTRIES[word]) for number, run in enumerate(runs) for word in run.split()]
    entries = [journal.Entry(at, "", "a.service", run, True, *rest) for at, (run, *rest) in enumerate(said)]
    assert brief(systemd.occurrences_in(entries)) == expected


def test_the_store_is_bounded_and_a_loop_does_not_push_out_the_rest(tmp_path):
    events = store.SqliteEvents(tmp_path)
    events.add([Occurrence(at=0, service="quiet", kind="crashed")])
    events.add([Occurrence(at=1e9, service="loop", kind="crashed")] * (store.KEEP_ROWS + 1))
    assert [one.service for one in events.since(0)] == ["quiet", *["loop"] * store.KEEP_ROWS_OF_A_SERVICE]
    events.add([Occurrence(at=1e9, service=str(number), kind="crashed") for number in range(store.KEEP_ROWS)])
    assert len(events.since(0)) == store.KEEP_ROWS
