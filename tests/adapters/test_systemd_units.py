"""The parser of `systemctl show`."""

import pytest

from agent_nurse.adapters.systemd.client import units
from agent_nurse.adapters.systemd.listing import service_of
from support.systemd_values import shown

NOON = 1_798_200_000  # 2026-12-25 12:00:00 UTC
MOMENT = units.BothClocks(NOON, 5000)


def service(**properties):
    return service_of(shown(**{"LoadState": "loaded"} | properties), "user", MOMENT, "me")


@pytest.mark.parametrize(
    ("active", "sub", "result", "state"),
    [
        ("active", "running", "success", "running"),
        ("activating", "auto-restart", "exit-code", "restarting"),
        ("activating", "auto-restart-queued", "exit-code", "restarting"),
        ("activating", "start-pre", "success", "starting"),
        ("deactivating", "stop-sigterm", "timeout", "errored"),
        ("failed", "failed", "start-limit-hit", "errored"),
        ("inactive", "dead", "success", "stopped"),
        ("maintenance", "cleaning", "success", "unknown"),
    ],
)
def test_states(active, sub, result, state):
    assert service(ActiveState=active, SubState=sub, Result=result).state == state


@pytest.mark.parametrize(
    ("how", "status", "result", "ending"),
    [(1, 9, "exit-code", (9, None)), (2, 9, "signal", (None, "SIGKILL")), (1, 0, "resources", (None, None))],
)
def test_a_status_is_a_code_or_a_signal(how, status, result, ending):
    found = service(ActiveState="failed", ExecMainCode=how, ExecMainStatus=status, Result=result)
    assert (found.exit_code, found.signal) == ending


@pytest.mark.parametrize(
    ("began", "main", "stopping", "reason"),
    [(10, 11, 0, "start_timeout"), (10, 11, 5, "start_timeout"), (10, 2, 5, "start_timeout"), (10, 11, 90, None)],
    ids=["first start", "later start", "a step before the program", "stop"],
)
def test_only_a_unit_that_never_came_up_ran_out_of_time_to_start(began, main, stopping, reason):
    stamps = {"InactiveExit": began, "ExecMainStart": main, "ActiveExit": stopping}
    times = {f"{name}TimestampMonotonic": at for name, at in stamps.items()}
    killed = service(ActiveState="failed", Result="timeout", ExecMainCode=2, ExecMainStatus=9, **times)
    assert killed.last_exit.reason == reason


@pytest.mark.parametrize("memory", ["[not set]", 2**64 - 1, 0])
def test_memory_that_is_not_counted_is_unknown(memory):
    assert service(ActiveState="active", MemoryCurrent=memory).memory_bytes is None


@pytest.mark.parametrize(
    ("printed", "ago"),
    [("Fri 2026-12-25 11:58:20 UTC", 99.5), ("Fri 2026-12-25 04:00:00 UTC", 8 * 3600), ("", 99.5)],
    ids=["awake since", "suspended since", "not recorded"],
)
def test_an_exit_is_dated_as_the_log_dates_it(printed, ago):
    stamps = {"ExecMainExitTimestampMonotonic": 4_900_500_000, "ExecMainExitTimestamp": printed}
    assert service(ActiveState="failed", ExecMainCode=1, ExecMainStatus=1, **stamps).last_exit.at == NOON - ago


@pytest.mark.parametrize(("edited", "startable"), [("yes", True), ("no", False)])
def test_a_broken_unit_can_be_started_once_its_file_is_edited(edited, startable):
    found = service(ActiveState="inactive", LoadState="bad-setting", NeedDaemonReload=edited)
    assert ("start" in found.actions) is startable


def test_lists_are_read_whole():
    [unit] = units.parse_properties(
        'Id=a.service\nRequires="b\\\\x2dc.service" d.service\n'
        "EnvironmentFiles=/a b (ignore_errors=yes)\nEnvironmentFiles=/c (ignore_errors=no)\n"
    )
    assert unit["Requires"] == ("b\\x2dc.service", "d.service")
    assert unit["EnvironmentFiles"] == (("/a b", True), ("/c", False))


def test_an_argument_with_line_breaks_is_no_property():
    text = "ExecStart={ path=/bin/sh ; argv[]=sh -c a\n\nId=b.service\n ; ignore_errors=no }\nId=a.service\n"
    command = units.ExecCommand("/bin/sh", "sh -c a\n\nId=b.service\n")
    assert units.parse_properties(text) == [{"Id": "a.service", "ExecStart": (command,)}]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("{ path=/a b/c }", ("/a b/c", "", False, 0)),
        ("{ path=/c ; argv[]=c --key hunt", ("/c", "c --key hunt", True, 0)),
        ("{ path=/c ; argv[]=c { x } ; ignore_errors=no ; stop_time=[n/a] }", ("/c", "c { x }", False, 0)),
        ("{ path=/c ; argv[]=c ; ignore_errors=no ; stop_time=[2026-12-25 12:00:00 UTC] }", ("/c", "c", False, NOON)),
    ],
    ids=["recorded", "cut", "never run", "run"],
)
def test_a_command_is_parsed_once(text, command):
    assert shown(ExecReload=text).ExecReload == (command,)


def test_every_property_that_is_asked_for_is_a_field():
    assert set(units.DETAILED.split(",")) <= set(units.Unit._fields)
