"""What people type after `/nurse`."""

import pytest

from agent_nurse import NurseError
from agent_nurse.presentation.chat.request import ChatRequest, parse


@pytest.mark.parametrize(
    ("typed", "command", "fields"),
    [
        ("", "status", {}),
        ("Api.", "status", {"service": "Api"}),
        ("my app", "status", {"service": "my app"}),
        ("Triage logs", "status", {"service": "logs"}),
        ("“help”", "status", {"service": "help"}),
        ("list —system", "list", {"system": True}),
        ("—help", "help", {}),
        ("logs -h", "help", {}),
        ("Timeline", "timeline", {}),
        ("timeline 2H", "timeline", {"since": "2h"}),
        ("timeline last night", "timeline", {"since": "24h"}),
        ("timeline api 23:00 6:00", "timeline", {"service": "api", "since": "23:00", "until": "6:00"}),
        ("history api 3", "history", {"service": "api", "lines": 3}),
        ("web Restart", "restart", {"words": ("web",)}),
        ("logs 0 50", "logs", {"service": "0", "lines": 50}),
    ],
)
def test_commands(typed, command, fields):
    assert parse(typed) == ChatRequest(command=command, **fields)


@pytest.mark.parametrize(
    ("spellings", "fields"),
    [
        (
            ["2h", "--since 2h", "--since=2h", "—Since 2h", "–since 2h", "-since 2h", "since 2h", "last 2h", "2h ago"],
            {"since": "2h"},
        ),
        (["2 hours", "--since “2 hours”", "--since 2 Hours ago"], {"since": "2 hours"}),
        (["2026-01-31 03:15", "--since 2026-01-31 03:15"], {"since": "2026-01-31 03:15"}),
        (["3h 1h", "3h until 1h", "--until 1h 3h"], {"since": "3h", "until": "1h"}),
        (["50", "-50", "-n 50", "--lines=50", "--tail 50", "last 50 lines", "lines 50"], {"lines": 50}),
        (
            ["--grep “Timed out”", "--grep=‘Timed out’", "grep Timed out", "Timed out", "'Timed out'"],
            {"grep": "Timed out"},
        ),
        (["--grep 500", '"500"'], {"grep": "500"}),
        (["--grep can't", "'can't'"], {"grep": "can't"}),
        (["--grep a=b\\c 2h 5", "5 a=b\\c 2h"], {"grep": "a=b\\c", "since": "2h", "lines": 5}),
    ],
)
def test_each_way_to_narrow_a_log(spellings, fields):
    for spelling in spellings:
        assert parse(f"logs api {spelling}") == ChatRequest(command="logs", service="api", **fields), spelling


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        ("logs 2h", "Name a service"),
        ("logs api --pattern x", "`--pattern` does not go with logs"),
        ("logs api --grep", "needs a value"),
        ("logs api --lines 0", "no count"),
        ("logs api 1h 2h 3h", "More than one value"),
        ("timeline --grep x", "does not go with timeline"),
        ("doctor api", "takes no name"),
        ("x" * 1001, "longer than"),
    ],
)
def test_nothing_that_was_typed_is_ignored(typed, complaint):
    with pytest.raises(NurseError, match=complaint):
        parse(typed)
