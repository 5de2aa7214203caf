"""What `/nurse` answers."""

import re
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_nurse import Nurse, NurseError, bootstrap
from agent_nurse.domain import DoctorItem, Event, Excerpt, ExcerptLine, Gap, Mute, Table, Timeline
from agent_nurse.entrypoints.hermes import commands
from agent_nurse.presentation.chat import replies
from agent_nurse.presentation.chat.request import ChatRequest
from support.fakes import FakeClock, FakeSupervisor, crashed, service
from support.hosts import connect

NO_TOKEN = "KeyError: 'BOT_TOKEN'"
PORT_TAKEN = "Error: listen EADDRINUSE: address already in use :::3000"
HOSTILE = "@everyone <!channel> `*a*` [b](https://example.com) MEDIA:/srv/a.pdf \N{FIRE}"
NOON = 1_800_014_400.0  # 15 January 2027, in UTC.


@pytest.fixture(autouse=True)
def _in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def pm2(monkeypatch, state):
    supervisor = FakeSupervisor(crashed("bot"), service("MySite"), logs={"bot": NO_TOKEN})
    wiring = bootstrap.Wiring([supervisor], clock=FakeClock(), folder=state)
    monkeypatch.setattr(bootstrap, "local", lambda *_, **__: wiring)
    return supervisor


def safe(reply):
    """The reply, once it is known to fit one message and to hold nothing that a chat would act on."""
    assert 0 < len(reply.encode("utf-16-le")) <= 2 * 2000
    assert not re.search(r"``|@everyone|<!|MEDIA:|\]\(http", reply)
    assert not re.search(r"[`*~|<>@#/\\\[\]]|\b_|_\b", re.sub(r"`[^`\n]+`", "", reply))
    return reply


def ask(text):
    return safe(commands.reply(text, lambda: [DoctorItem("routes", "fail", "Run `nurse check`.")]))


def test_a_problem_has_its_cause_one_line_of_evidence_and_the_next_step(pm2):
    total, problem, rest, _ = ask("").split("\n\n")
    headline, _, evidence, step = problem.splitlines()
    assert (total, headline, evidence) == ("2 services. 1 problem.", "missing_env: `pm2:bot` is down", f"`{NO_TOKEN}`")
    assert step.startswith("Next: Set BOT_TOKEN")
    assert rest.startswith("The rest: 1 ok.")


def test_among_200_problems_each_cause_is_explained_and_the_rest_are_counted(pm2):
    for number in range(198):
        pm2.put(crashed(f"app-{number}"))
        pm2.logs[f"app-{number}"] = NO_TOKEN
    pm2.put(crashed("zz"))
    pm2.logs["zz"] = PORT_TAKEN
    reply = ask("")
    assert f"`{PORT_TAKEN}`" in reply
    assert reply.count(" is down") == 10
    assert "190 more problems: 190 missing_env." in reply
    assert "161 more: " in ask("list")


def test_what_is_unverified_unseen_or_muted_is_said():
    unseen = Gap(what="system units", why="The bus refused.", next_step="Run `nurse doctor`.")
    table = Table(services=(service(state="unknown"),), unverified=("pm2:api",), unseen=(unseen,), covered=("pm2",))
    mutes = [Mute(service="pm2:api", until=NOON)]
    for reply in (replies.overview_reply(table, (), mutes), replies.list_reply(table, mutes)):
        assert "No problems" not in safe(reply)
        assert "Unverified: `pm2:api`. Its supervisor does not say" in reply
        assert "Not seen: system units. The bus refused. Run `/nurse doctor`." in reply
        assert "Muted: `pm2:api` until Jan 15 21:00 JST." in reply


def test_when_nothing_else_fits_what_is_not_known_is_still_counted():
    long = HOSTILE * 20
    rows = [one(f"{n}{long}", doubts=(f"{n} {long}",)) for one in (crashed, service) for n in range(200)]
    unseen = tuple(Gap(what=long, why=long, next_step=long) for _ in range(50))
    table = Table(services=tuple(rows), unseen=unseen, warnings=(long,))
    reply = safe(replies.overview_reply(table, (), [Mute(service=long, until=NOON)] * 50))
    assert [label for label in ("more problems", "Unverified: ", "Not seen: ", "Muted: ") if label not in reply] == []


@pytest.mark.parametrize(("typed", "key"), [("Bot", "pm2:bot"), ("mysite.", "pm2:MySite"), ("Pm2:bot", "pm2:bot")])
def test_a_name_is_found_whatever_its_capitals(pm2, typed, key):
    assert f"`{key}` is " in ask(typed)


def test_a_crash_that_no_rule_knows_shows_its_last_line(pm2):
    pm2.logs["bot"] = f"starting\n{HOSTILE}"
    assert "\nNext: Read its log with `/nurse logs pm2:bot`." in ask("")
    assert "`starting`" in ask("bot")


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        *((f"{action} bot", f"repair bot {action}") for action in ("restart", "start", "stop", "reload")),
        ("Repair bot Stop --yes", "repair bot stop"),
        ("repair", "repair SERVICE restart"),
        ("restart a;b", "repair 'a;b' restart"),
        ("mute bot", "mute bot 2h"),
        ("unmute bot", "unmute bot"),
    ],
)
def test_a_change_is_not_made_and_the_way_to_ask_is_given(pm2, typed, command):
    reply = ask(typed)
    assert reply.startswith("Nothing was changed")
    assert f"`hermes nurse {command}`" in reply
    assert (pm2.acts, Nurse.local().history()) == ([], ())


def test_history_is_newest_first_and_says_when_there_is_more(pm2):
    assert ask("history") == "No repairs are recorded."
    for action in ("restart", "stop"):
        Nurse.local().repair("bot", action, confirm=True, approver=lambda _: False)
    assert re.findall(r"17:00 denied: (\w+) `pm2:bot`", ask("history Bot")) == ["stop", "restart"]
    assert "older ones" in ask("history bot 1")
    assert ask("history site") == "No repairs of `site` are recorded."


def test_doctor_leads_with_what_to_mend(pm2):
    assert "to mend.\n\nfail: " in ask("doctor")
    assert "fail: routes. Run `hermes nurse check`." in ask("doctor")


def test_every_example_in_the_help_is_understood(pm2):
    pm2.put(service("api"))
    for example in re.findall(r"`/nurse ?(.*?)`", ask("help")):
        assert not re.search("fault of its own|can be asked", ask(example)), example


@pytest.mark.parametrize("fault", [NurseError(HOSTILE, HOSTILE), OSError(HOSTILE * 999)])
def test_errors_are_quoted_too(monkeypatch, mocker, fault):
    monkeypatch.setattr(commands, "current_nurse", mocker.Mock(side_effect=fault))
    assert "everyone" in ask("")


WORDS = st.sampled_from(["logs", "timeline", "history", "mute", "stop", "bot", "--grep", "--since", "2h", "9", HOSTILE])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(WORDS | st.text(max_size=12), max_size=5))
def test_whatever_is_typed_gets_a_safe_answer(pm2, words):
    assert "fault of its own" not in ask(" ".join(words))


def test_a_log_has_its_days_times_and_repeats():
    lines = (ExcerptLine(text="a  *b*", at=NOON), ExcerptLine(text="c", at=NOON + 4 * 3600, count=3))
    excerpt = Excerpt(service=service(), lines=lines, warnings=("One file was not read.",))
    assert safe(replies.logs_reply(excerpt, ChatRequest(command="logs", since="1d"))).splitlines() == [
        *("Last 2 lines of `pm2:api`, since `1d`:", ""),
        *("Fri Jan 15 (JST)", "21:00:00 `a  *b*`", ""),
        *("Sat Jan 16 (JST)", "01:00:00 `c` (x3)", ""),
        "Note: One file was not read.",
    ]


def test_a_long_log_keeps_its_newest_lines_and_counts_the_others():
    lines = tuple(ExcerptLine(text=f"{number} {HOSTILE * 9}") for number in range(1000))
    reply = safe(replies.logs_reply(Excerpt(service=service(), lines=lines), ChatRequest(command="logs")))
    shown = re.findall(r"(?m)^`(\d+) ", reply)
    assert shown[-1] == "999"
    assert f"{1000 - len(shown)} older lines did not fit" in reply


def test_a_long_timeline_keeps_its_crashes():
    starts = [Event(at=NOON + number, service=f"pm2:{number}", kind="started") for number in range(500)]
    crash = Event(at=NOON + 99.5, service=f"pm2:{HOSTILE}", kind="crashed", cause="port_in_use", detail=HOSTILE)
    events = tuple(sorted([*starts, crash], key=lambda event: event.at))
    reply = safe(
        replies.timeline_reply(Timeline(since=NOON, until=NOON + 600, events=events), ChatRequest(command="timeline"))
    )
    assert reply.startswith("All services, Jan 15 21:00 JST to Jan 15 21:10 JST.")
    assert "crashed: port_in_use" in reply
    assert f"{500 - reply.count(' started')} more did not fit, 0 of them crashes" in reply


def test_an_empty_history_of_a_host_with_capitals_is_no_error(pm2, state, monkeypatch):
    connect(state, monkeypatch, "DB1")
    assert ask("history DB1/api") == "No repairs of `DB1/api` are recorded."
