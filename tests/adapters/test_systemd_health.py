"""The decisions about a unit's health that need nothing but its properties."""

import pytest

from agent_nurse.adapters.machine.clock import StoppedClock
from agent_nurse.adapters.systemd.client import Manager
from agent_nurse.adapters.systemd.client.units import BothClocks
from agent_nurse.adapters.systemd.listing import rows, timers
from agent_nurse.adapters.systemd.listing.census import UnitCensus
from agent_nurse.adapters.systemd.listing.glimpses import glimpse_of, parse_ends
from agent_nurse.ports import Caller, Output
from support.systemd_values import shown

NOON = 1_798_200_000  # 2026-12-25 12:00:00 UTC
UPTIME = 100_000
MOMENT = BothClocks(NOON, UPTIME)
HOURLY = {"TimersMonotonic": "{ OnUnitActiveUSec=1h ; next_elapse=0 }"}
DAILY = {"TimersCalendar": "{ OnCalendar=*-*-* 00:00:00 ; next_elapse=n/a }"}
ONCE = {"TimersCalendar": "{ OnCalendar=2020-01-01 00:00:00 ; next_elapse=n/a }"}
RESTING = {"ActiveState": "inactive", "SubState": "dead"}
EXITED = {"ActiveState": "active", "SubState": "exited"}
ENABLED = {"UnitFileState": "enabled"}


def ago(**stamps):
    return {f"{name}TimestampMonotonic": str(int((UPTIME - seconds) * 1e6)) for name, seconds in stamps.items()}


def working(seconds):
    return {"ActiveState": "activating", "SubState": "start", "Type": "oneshot", **ago(InactiveExit=seconds)}


class EmptyJournal:
    def caller(self):
        return Caller(uid=1000, user="me", pid=9, home="/home/me", variables={})

    def run(self, argv, **_):
        return Output(code=0, stdout="")


def service(**properties):
    unit = shown(**{"Names": "a.service", "LoadState": "loaded", "Result": "success", "NRestarts": 0, **properties})
    manager = Manager(EmptyJournal(), StoppedClock(epoch=NOON, since_boot=UPTIME, offset=0), "user")
    return rows(manager, UnitCensus({unit.Id: unit}, ()))[0]


@pytest.mark.parametrize(
    ("timer", "job", "fact"),
    [
        (RESTING | ENABLED, RESTING, "timer_not_started"),
        (RESTING, RESTING, None),
        (RESTING | ENABLED | {"WantedBy": "mdmonitor.service"}, RESTING, None),
        (RESTING | ENABLED | ONCE | {"RemainAfterElapse": "no"}, RESTING, None),
        (RESTING | ENABLED, RESTING | {"LoadState": "masked"}, None),
        (RESTING | ENABLED, RESTING | {"LoadState": "not-found"}, "timer_without_job"),
        ({"ActiveState": "failed"}, RESTING, "timer_failed"),
        (HOURLY | {"SubState": "elapsed"}, RESTING, "timer_never_fires"),
        (ONCE | {"SubState": "elapsed"}, RESTING, None),
        (DAILY, EXITED, "timer_job_remains"),
        (ONCE, EXITED, None),
        (HOURLY, working(7000), None),
        (HOURLY, working(7300), "timer_job_overran"),
        (HOURLY, working(7300) | {"Restart": "always"}, None),
        (DAILY, working(87_000), None),
        (DAILY, working(91_000), "timer_job_overran"),
        ({"SubState": "waiting", "NextElapseUSecRealtime": "Fri 2026-12-25 11:59:30 UTC"}, RESTING, None),
        ({"SubState": "waiting", "NextElapseUSecMonotonic": "1d 2h 3.5s"}, RESTING, "timer_overdue"),
    ],
)
def test_a_timer_has_stalled_only_if_its_job_should_run_and_will_not(timer, job, fact):
    timer = {"Id": "a.timer", "ActiveState": "active", "SubState": "running", **timer}
    found = timers.stall(shown(**timer), shown(**job), (), MOMENT, lambda _, after: [after + 86400, after + 2 * 86400])
    assert (found and found.name.removeprefix("systemd.")) == fact


@pytest.mark.parametrize(
    ("properties", "health"),
    [
        ({"ActiveState": "deactivating", **ago(ActiveExit=2)}, "unverified"),
        ({"ActiveState": "deactivating", **ago(ActiveExit=11, StateChange=1)}, "failing"),
        ({"ActiveState": "activating", "TimeoutStartUSec": "infinity", **ago(StateChange=30)}, "unverified"),
        ({"ActiveState": "activating", "TimeoutStartUSec": "infinity", **ago(StateChange=100)}, "failing"),
        ({"ActiveState": "activating", "TimeoutStartUSec": "15min", **ago(StateChange=100)}, "unverified"),
        ({"ActiveState": "active", "FreezerState": "frozen"}, "failing"),
    ],
)
def test_a_unit_between_states_is_a_doubt_and_then_a_problem(properties, health):
    assert service(**properties).health == health


@pytest.mark.parametrize(
    ("change", "health"),
    [
        ({}, "idle"),
        ({"Restart": "on-failure"}, "down"),
        ({"ExecMainCode": "2", "ExecMainStatus": "15"}, "down"),
        (ago(ActiveExit=98.5), "down"),
        (ago(ExecMainStart=900), "down"),
    ],
    ids=["a task", "meant to stay up", "terminated", "stopped", "ran long"],
)
def test_an_enabled_unit_may_finish_by_itself_soon(change, health):
    task = {"Type": "simple", "Restart": "no", "ExecMainCode": "1", "ExecMainStatus": "0"}
    task |= RESTING | ENABLED | ago(ExecMainStart=100, ExecMainExit=98, ActiveExit=97.9)
    assert service(**task | change).health == health


@pytest.mark.parametrize(
    ("stamps", "requested"),
    [(ago(ActiveExit=10), True), (ago(ActiveExit=8), False), (ago(ActiveExit=10, InactiveExit=9.5), False)],
    ids=["stopped", "crashed", "failed as it was restarted"],
)
def test_an_exit_code_answers_a_stop_only_if_the_stop_came_first(stamps, requested):
    unit = {"ActiveState": "failed", "Result": "exit-code", "ExecMainCode": "1", "ExecMainStatus": "1"}
    unit |= ago(InactiveExit=60, ActiveEnter=60, ExecMainExit=9) | stamps
    assert service(**unit).stopped_on_request is requested


@pytest.mark.parametrize(
    ("kind", "how", "lived", "lost"),
    [("forking", 1, 50, True), ("forking", 1, 0.1, False), ("simple", 2, 50, True), ("simple", 1, 50, False)],
)
def test_a_main_process_that_ended_was_a_daemon_unless_it_finished_its_work(kind, how, lived, lost):
    unit = {"Type": kind, "ExecMainCode": str(how), **ago(ActiveEnter=60, ExecMainExit=60 - lived)}
    assert [fact.name for fact in service(**unit | EXITED).symptoms] == ["systemd.daemon_lost"] * lost


def entry(unit, message, time="11:59:50"):
    return f"Fri 2026-12-25 {time} UTC user@0.service/{unit}[7]: {message}\n"


def glimpses(listing, scope="user", *, whole=False):
    ends = parse_ends(Output(code=0, stdout=listing, complete=whole), scope)
    found = {name: glimpse_of(name, NOON - 60, ends) for name in ("a.service", "b.service", "user@0.service")}
    return {name: [line.text for line in glimpse.lines] for name, glimpse in found.items() if glimpse}


def test_a_cut_listing_gives_no_glimpse_of_a_unit_that_it_leaves_short():
    found = glimpses(entry("a.service", "noise") * 500 + entry("b.service", "quiet"))
    assert {name: len(lines) for name, lines in found.items()} == {"a.service": 20}


def test_a_glimpse_is_of_the_present_run_with_the_managers_word_of_a_kill():
    killed = "a.service: A process of this unit has been killed by the OOM killer."
    several = entry("a.service", "Traceback\n" + " " * (len(entry("a.service", "")) - 1) + "  File x")
    listing = entry("init.scope", killed) + several + entry("a.service", "old", "11:58:00")
    assert glimpses(listing) == {"a.service": ["Traceback", "  File x", killed]}


def test_a_user_units_lines_are_not_those_of_any_system_unit():
    assert not any(glimpses(entry("a.service", "mine"), "system", whole=True).values())
