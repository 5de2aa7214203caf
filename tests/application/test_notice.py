from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_nurse import Nurse, NurseError
from agent_nurse.domain.errors import AbsentError
from agent_nurse.ports import Exit, RestartRate
from agent_nurse.presentation.news import headline, render_news
from support.fakes import FakeClock, FakeSupervisor, crashed, looping, service

UP, DOWN, LOOP = service(), crashed(), looping()
STOPPED = service(state="stopped", last_exit=Exit(reason="stopped"))
JOB, DONE = service(finishes=True), service(state="stopped", finishes=True)


def back(times):
    return service(restarts=times, rate=RestartRate(count=1, seconds=3600), last_exit=Exit(code=1))


class Box:
    def __init__(self, state):
        self.clock, self.pm2 = FakeClock(), FakeSupervisor(logs={"api": "Error: Cannot find module 'left-pad'"})
        self.nurse = Nurse([self.pm2], clock=self.clock, state_dir=state)

    def news(self, place="check"):
        return list(self.nurse.check() if place == "check" else self.nurse.briefing().tell())

    def see(self, row, after=300):
        self.clock.sleep(after)
        self.pm2.fault = row if isinstance(row, Exception) else None
        self.pm2.rows = {"api": row} if row and not self.pm2.fault else {}
        return " ".join(news.change.kind for news in self.news())


@pytest.fixture
def box(state):
    return Box(state)


HUNG, ABSENT = NurseError("pm2 is hung.", "Look."), AbsentError("No pm2.", "Fine.")
STORIES = {
    "a first run tells only of problems": [(back(9), "")],
    "down, once, and back": [(DOWN, "down"), (DOWN, ""), (service(state="starting"), ""), (UP, "recovered"), (UP, "")],
    "a loop that is given up on": [(UP, ""), (LOOP, "loop"), (DOWN, ""), (STOPPED, "")],
    "stopped": [(STOPPED, ""), (UP, ""), (STOPPED, "down")],
    "vanished": [(UP, ""), (None, "gone"), (None, ""), (UP, "recovered")],
    "an idle service removed": [(STOPPED, ""), (None, "")],
    "a crash between checks": [(UP, ""), (back(1), "crashed"), (back(1), "")],
    "a deploy": [(UP, ""), (service(restarts=1, lifetime="new"), "")],
    "a job": [(JOB, ""), (DONE, ""), (JOB, ""), (DOWN, "down"), (DONE, "recovered"), (JOB, ""), (None, "")],
    "a hung supervisor": [(UP, ""), (HUNG, "unreadable"), (HUNG, ""), (UP, "readable")],
    "a supervisor that was never there": [(ABSENT, ""), (UP, ""), (ABSENT, "unreadable")],
}


@pytest.mark.parametrize("story", STORIES)
def test_what_is_news(box, story):
    assert [(row, box.see(row)) for row, _ in STORIES[story]] == STORIES[story]


@pytest.mark.parametrize(("rest", "last_words"), [(UP, ["recovered"]), (DOWN, [])])
def test_from_the_third_fall_only_good_news_waits(box, rest, last_words):
    told = [box.see(row, 60) for row in [DOWN, UP] * 50 + [rest] * 11]
    assert list(filter(None, told)) == ["down", "recovered", "down", "recovered", "down", *last_words]


def test_after_flapping_a_last_fall_is_told_at_once(box):
    told = [box.see(row, 60) for row in [DOWN, UP] * 3 + [UP] * 50 + [DOWN]]
    assert (told[14], told[-1]) == ("recovered", "down")


def test_deploys_use_up_no_allowance(box):
    for row in [UP, STOPPED] * 5 + [UP]:
        box.see(row, 60)
    assert [box.see(row, 60) for row in (DOWN, UP)] == ["down", "recovered"]


def test_a_supervisor_that_answers_every_other_check_is_damped(box):
    assert sum(bool(box.see(row)) for row in [UP, HUNG] * 36) == 5


def test_a_loop_has_recovered_only_once_a_run_has_outlasted_it(box):
    slow_loop = crashed(restarts=4, rate=RestartRate(count=4, seconds=90))
    told = [box.see(row, 60) for row in (slow_loop, service(uptime_seconds=20), service(uptime_seconds=95))]
    assert told == ["loop", "", "recovered"]


def test_the_end_of_a_slow_loop_is_told_within_15_minutes(box):
    told = [box.see(back(times), 60) for times in range(4)]
    for minute in range(15):
        row = service(restarts=3, rate=RestartRate(count=6, seconds=3600), uptime_seconds=60 * minute)
        told.append(box.see(row, 60))
    assert list(filter(None, told)) == ["crashed", "crashed", "flapping", "loop", "recovered"]


def test_what_has_only_lain_dead_has_not_recovered(box):
    ending = Exit(code=1, at=box.clock.now())
    rows = crashed(last_exit=ending), service(state="stopped", finishes=True, last_exit=ending)
    assert [box.see(row, 86400) for row in rows] == ["down", ""]


def test_what_is_up_again_but_cannot_be_verified_is_not_left_as_down(box):
    told = [box.see(row) for row in (DOWN, *[service(doubts=("Its log is lost.",))] * 4, UP)]
    assert told == ["down", "", "", "unverified", "", "recovered"]


def test_a_check_with_a_wrong_date_hides_no_later_failure(box):
    def failed_run():
        return box.see(crashed(finishes=True, last_exit=Exit(code=1, at=box.clock.now() + 60)), 7200)

    box.clock.wall += 40 * 86400
    told = [failed_run()]
    box.clock.wall -= 40 * 86400
    assert [*told, failed_run(), failed_run(), box.see(box.pm2.rows["api"])] == ["down", "down", "down", ""]


@pytest.mark.parametrize(
    ("ended", "told", "health"),
    [
        ({"seems_done": True, "finishes": True, "last_exit": Exit(code=0)}, "down", "down"),
        ({"exit_lost": True}, "down", "down"),
        ({"last_exit": Exit(signal="SIGTERM")}, "down", "down"),
        ({"last_exit": Exit(code=0, reason="stopped")}, "down", "idle"),
        ({"finishes": True, "last_exit": Exit(code=0)}, "", "idle"),
        ({"on_demand": True, "last_exit": Exit(code=0)}, "", "idle"),
    ],
)
def test_what_a_check_saw_up_is_a_problem_once_it_ends_unasked(box, ended, told, health):
    box.pm2.logs.clear()
    box.see(UP)
    box.pm2.put(row := service(state="stopped", **ended))
    assert (box.nurse.list().services[0].health, box.see(row), box.see(row, 86400)) == (health, told, "")
    assert box.nurse.triage("api").service.health == health


def test_repeated_comebacks_are_flapping_too(box):
    assert list(filter(None, (box.see(back(times)) for times in range(30)))) == ["crashed", "crashed", "flapping"]


def test_a_message_has_the_cause_and_one_line_and_a_headline_has_no_log_text(box):
    box.pm2.put(DOWN)
    (news,) = box.news()
    assert headline(news) == "pm2:api is down (now errored): module_missing."
    assert render_news(news).splitlines()[1:] == ["  > Error: Cannot find module 'left-pad'"]


def test_overlapping_runs_tell_once_and_places_are_apart(box):
    box.pm2.put(DOWN)
    with ThreadPoolExecutor(8) as pool:
        assert sum(map(len, pool.map(box.news, ["check"] * 8))) == 1
    assert len(box.news("sessions")) == 1


def test_a_slow_run_does_not_undo_a_later_one(box):
    box.see(UP)
    box.news("sessions")
    slow = box.nurse.briefing()
    box.see(DOWN)
    assert [news.change.kind for news in box.news("sessions")] == ["down"]
    assert (slow.tell(), box.news("sessions")) == ((), [])


def test_news_that_could_not_be_delivered_is_still_news(box):
    box.pm2.put(DOWN)
    with pytest.raises(ZeroDivisionError):
        box.nurse.check(deliver=lambda _: 1 / 0)
    assert [len(box.news()), len(box.news())] == [1, 0]
