"""What systemd's entries in the journal are read as."""

import pytest

from agent_nurse.adapters.systemd import journal
from agent_nurse.adapters.systemd import occurrences as systemd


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
