"""The journal's parser, on entries in the shapes that each version of systemd writes."""

import json

import pytest

from agent_nurse.adapters.systemd.client import journal
from agent_nurse.adapters.systemd.runs import invocation_of, runs_in
from agent_nurse.domain.services.runs import lifetime
from agent_nurse.ports import Output


def manager(invocation, message, kind=None, **fields):
    named = {"MESSAGE_ID": kind} if kind else {}
    return {"_COMM": "systemd", "UNIT": "a.service", "INVOCATION_ID": invocation, "MESSAGE": message} | named | fields


def program(invocation, stream, message):
    return {"_SYSTEMD_INVOCATION_ID": invocation, "_STREAM_ID": stream, "MESSAGE": message}


def started(invocation):
    return manager(invocation, "Started a.service.", journal.STARTED)


def scheduled(invocation):
    return manager(invocation, "a.service: Scheduled restart job.", journal.RESTART_SCHEDULED)


def entries(*records, limit=100):
    dated = [{"__REALTIME_TIMESTAMP": str(number * 10**6), **record} for number, record in enumerate(records, 1)]
    return journal.parse_page(Output(code=0, stdout="\n".join(map(json.dumps, reversed(dated)))), most=limit).entries


def said(*records):
    return [[e.message for e in invocation_of(run).entries if not e.from_manager] for run in runs_in(entries(*records))]


def test_the_newest_entries_are_kept_oldest_first():
    assert [e.message for e in entries(*(program("1", "s", text) for text in "abc"), limit=2)] == ["b", "c"]


def test_a_message_with_colour_comes_as_bytes():
    assert entries(program("1", "s", list(b"\x1b[31mred")))[0].message == "\x1b[31mred"


@pytest.mark.parametrize(
    ("exited", "result", "ending"),
    [
        ("code=exited, status=3/NOTIMPLEMENTED", "exit-code", (3, None, None)),
        ("code=killed, status=9/KILL", "signal", (None, "SIGKILL", None)),
        ("code=killed, status=6/ABRT", "watchdog", (None, "SIGABRT", "watchdog")),
    ],
)
def test_systemd_239_gives_an_exit_no_message_id(exited, result, ending):
    run = entries(
        manager("1", f"a.service: Main process exited, {exited}"),
        manager("1", f"a.service: Failed with result '{result}'."),
    )
    found = runs_in(run)[0].exit
    assert (found.code, found.signal, found.reason) == ending


def test_a_program_cannot_speak_as_the_manager():
    assert runs_in(entries(program("1", "s", "a.service: Failed with result 'oom-kill'.")))[0].exit is None


def test_a_deliberate_start_begins_a_lifetime():
    story = (started("1"), scheduled("1"), started("2"), started("3"), scheduled("3"), started("4"))
    assert [(run.began, run.automatic) for run in lifetime(runs_in(entries(*story)))] == [(4, False), (6, True)]


def test_with_direct_restarts_lines_keep_the_first_runs_invocation():
    first = (started("1"), program("1", "s1", "one"), scheduled("1"))
    second = (started("2"), program("1", "s2", "two"), scheduled("2"))
    third = (program("1", "s3", "early"), started("3"), program("1", "s3", "three"))
    assert said(*first, *second, *third) == [["one"], ["two"], ["early", "three"]]
    assert said(*second, *third) == [["two"], ["early", "three"]]


def test_late_lines_stay_with_their_run():
    assert said(started("1"), scheduled("1"), started("2"), program("1", "s1", "last words")) == [["last words"], []]
