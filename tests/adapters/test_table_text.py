"""The table and the diagnosis, as an operator reads them."""

import pytest

from agent_nurse import Table
from agent_nurse.domain import Gap, RestartHistory, RestartRate, Schedule, Verdict
from agent_nurse.entrypoints.cli.main import main
from agent_nurse.presentation.status import details
from agent_nurse.presentation.style import Style
from agent_nurse.presentation.table import render_table
from support.fakes import RECORDINGS, crashed, looping, service

REPLAY = ["--replay", str(RECORDINGS / "pm2-7.json.gz")]
HOUR = RestartRate(count=8, seconds=3600)
BURST = RestartHistory(restarts=(1000, 1003, 1006, 1009, 1012, 1015, 1018, 1022))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (crashed(rate=HOUR, history=BURST), "crash loop, 8 restarts in 22 s"),
        (service(rate=HOUR, history=BURST, uptime_seconds=2), "crash loop, 8 restarts in 22 s"),
        (service(rate=HOUR, history=BURST, uptime_seconds=23), "was looping, up 23 s, 8 restarts in 22 s"),
        (service(rate=HOUR, uptime_seconds=300), "crash loop, 8 restarts in 60 min"),
        (crashed(), "errored, exit 1"),
        (
            service(state="stopped", schedule=Schedule(as_of=20_000, last_run=9200, next_run=20_300)),
            "stopped, ran 3 h ago, next in 5 min",
        ),
    ],
)
def test_a_rows_words(row, words):
    assert ", ".join(details(row, brief=True)) == words


@pytest.mark.parametrize("name", ["a", "n" * 33, "n" * 34, "n" * 80, "服务" * 12])
def test_the_table_fits_80_columns_and_keeps_names_whole(name):
    rows = (
        looping(name, supervisor="systemd", verdict=Verdict(cause="dependency_unreachable")),
        service("site", doubts=("A long reason. " * 9,), memory_bytes=1 << 40),
    )
    lines = render_table(Table(services=rows, covered=("pm2",)), Style(width=200)).splitlines()
    assert max(len(line) + line.count("服") * 2 for line in lines) <= 80
    assert lines[1].startswith(name)
    assert any("down" in line and "dependency_unreachable" in line for line in lines)


@pytest.mark.parametrize(
    "gap",
    [
        {"covered": ()},
        {"unverified": ("pm2:api",)},
        {"elsewhere": (crashed(),)},
        {"unseen": (Gap(what="pm2", why="It hangs.", next_step="Wait."),)},
    ],
)
def test_no_problems_is_said_only_when_it_is_known(gap):
    clean, table = Table(services=(), covered=("pm2",)), Table(services=(), **{"covered": ("pm2",)} | gap)
    assert (clean.all_well, render_table(clean, Style(), only_problems=True)) == (True, "No problems.\nLooked at pm2.")
    assert (table.all_well, "no problems" in render_table(table, Style()).lower()) == (False, False)


@pytest.mark.parametrize(
    ("typed", "meant"), [(["status"], ["list"]), (["status", "api"], ["triage", "api"]), (["api"], ["triage", "api"])]
)
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_what_people_type(capsys, typed, meant, form):
    first, second = ((main([*REPLAY, *words, *form]), capsys.readouterr()) for words in (typed, meant))
    assert (first, first[0]) == (second, 0)


def test_a_word_that_is_neither_command_nor_service_is_wrong_usage(capsys):
    assert main([*REPLAY, "lsit"]) == 2
    assert "did you mean `nurse list`?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "status"),
    [([], 3), (["--json"], 3), (["triage"], 3), (["status", "api"], 3), (["unloaded"], 3), (["status", "site"], 0)],
)
def test_strict(words, status):
    assert (main([*REPLAY, *words, "--strict"]), main([*REPLAY, "--strict", *words])) == (status, status)


def test_a_known_cause_needs_no_paragraph_on_the_loop(capsys):
    main([*REPLAY, "api"])
    text = capsys.readouterr().out
    assert ("unstable_restarts" in text, "Program:   node /run/apps/api.js" in text) == (False, True)
