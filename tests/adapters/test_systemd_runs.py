"""What systemd's entries in the journal are read as."""

import pytest

from agent_nurse.adapters.systemd.client import journal
from agent_nurse.adapters.systemd.runs import runs_in
from agent_nurse.domain.timeline.occurrences import occurrences_of
from support.systemd_values import told


def brief(found):
    return " ".join("restarted" if one.kind == "started" and one.automatic else one.kind for one in found)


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
    "succeeded": (journal.SUCCEEDED, {}),
    "blocked": (journal.JOB_FAILED, {"JOB_RESULT": "dependency"}),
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
        (["blocked blocked", "started"], "gave_up gave_up started"),
        (["started exit failed scheduled limit", "started"], "started crashed gave_up started"),
        (["started", "started"], "started started"),
    ],
    ids=[
        *("restart", "crash", "loop stopped", "loop of zeros", "reload", "cancelled", "job", "done"),
        *("blocked", "started by hand after the limit", "power cut"),
    ],
)
def test_systemd(runs, expected):
    assert brief(occurrences_of("a.service", parsed(*runs))) == expected


def parsed(*runs):
    said = [(str(number), *ENTRIES[word]) for number, run in enumerate(runs) for word in run.split()]
    return runs_in([told(kind, at=at, invocation=run, **fields) for at, (run, kind, fields) in enumerate(said, 1)])


def test_a_failed_reload_is_not_how_a_run_ended():
    [run] = parsed("started bad-reload exit failed")
    assert (run.ended, run.exit.at) == (3, 3)


def test_a_run_with_only_an_ending_began_then_unless_its_start_is_off_the_record():
    assert [run.began for run in parsed("failed", "failed", "exit failed")] == [None, 2, None]
