"""Under Hermes advice names `hermes nurse`, and what a service logged is left alone."""

import asyncio
import json
import sys
from argparse import Namespace
from types import SimpleNamespace

import pytest

from agent_nurse import bootstrap
from agent_nurse.domain import Diagnosis, Event, Finding, Gap, Table, Timeline
from agent_nurse.entrypoints.hermes import commands, tools
from agent_nurse.presentation.chat import HERMES
from agent_nurse.presentation.diagnosis import render_diagnosis
from agent_nurse.presentation.results import RESULT_LIMIT, diagnosis_json, dumps, table_json
from agent_nurse.presentation.style import Style
from agent_nurse.presentation.timeline import render_timeline, timeline_json
from support.fakes import FakeSupervisor, crashed

LOGGED = "licence expired, see `nurse doctor`"
RULE = """
format = 1
cause = "licence_expired"
explanation = "The licence has expired."
remediation = "Renew it, then run `nurse doctor`."

[[patterns]]
match = "licence expired"
confidence = 0.95
samples = ["licence expired"]
"""


@pytest.fixture(autouse=True)
def _a_service_that_logs_our_words(monkeypatch, state):
    (state / "rules").mkdir(parents=True)
    (state / "rules/licence.toml").write_text(RULE)
    pm2 = FakeSupervisor(crashed(), logs={"api": LOGGED})
    monkeypatch.setattr(bootstrap, "local", lambda *_, **__: bootstrap.Wiring([pm2], folder=state))
    monkeypatch.setitem(sys.modules, "hermes_cli", SimpleNamespace(config=SimpleNamespace(load_config=dict)))


@pytest.fixture
def shell(capsys):
    def run(*words):
        with pytest.raises(SystemExit):
            commands.shell_command(None, Namespace(nurse_words=words))
        return "".join(capsys.readouterr())

    return run


def test_every_surface_rewords_the_advice_and_not_the_evidence(shell):
    for shown in (
        tools.handler_of("service_triage")({"service": "api"}),
        shell("triage"),
        shell("triage", "api", "--json"),
    ):
        assert "then run `hermes nurse doctor`" in shown
        assert LOGGED in shown
        assert "see `hermes" not in shown


@pytest.mark.parametrize("typed", ["", "api"])
def test_in_a_chat_advice_names_the_slash_command(typed):
    shown = asyncio.run(commands.slash_command(typed))
    assert "then run `/nurse doctor`" in shown
    assert "`licence expired, see 'nurse doctor'`" in shown


def test_a_log_is_left_as_it_was_logged(shell):
    for shown in (
        tools.handler_of("service_logs")({"service": "api"}),
        shell("logs", "api"),
        shell("logs", "api", "--json"),
    ):
        assert LOGGED in shown


def test_the_same_command_is_reworded_as_advice_and_not_as_a_timelines_entry():
    gap = Gap(what="pm2", why="It hangs.", next_step="Run `nurse doctor`.")
    timeline = Timeline(
        since=0, until=9, events=(Event(at=1, service="pm2:api", kind="crashed", detail=LOGGED),), unseen=(gap,)
    )
    for shown in (
        json.dumps(timeline_json(timeline, HERMES, fit=True)),
        render_timeline(timeline, Style(width=200, reader=HERMES)),
    ):
        assert LOGGED in shown
        assert "Run `hermes nurse doctor`." in shown


def test_a_result_is_cut_to_fit_after_its_advice_has_grown():
    gaps = tuple(Gap(what=f"host{number}", why="No.", next_step="Run `nurse doctor`.") for number in range(115))
    shown = dumps(table_json(Table(services=(), unseen=gaps), HERMES, fit=True))
    assert (len(shown) <= RESULT_LIMIT, "`hermes nurse doctor`" in shown, "`nurse" in shown) == (True, True, False)


def test_usage_errors_and_the_demo(shell):
    assert shell("--help").startswith("usage: hermes nurse ")
    assert shell("repair").startswith("usage: hermes nurse repair ")
    assert shell("triage", "absent").startswith("hermes nurse: ")
    assert "\n$ hermes nurse triage api\n" in shell("demo")


def test_a_bad_recording(shell, tmp_path):
    (tmp_path / "bad.json").write_text("[]")
    words = ("--replay", str(tmp_path / "bad.json"))
    assert "`hermes nurse record" in shell(*words)
    assert "`hermes nurse record" in json.loads(shell(*words, "--json"))["next_step"]


def test_log_text_in_an_explanation_is_left_alone():
    said = {"explanation": "It threw `nurse is out`.", "remediation": "Run `nurse`, or `nursery`."}
    finding = Finding(cause="uncaught_exception", severity="critical", confidence=0.9, evidence=(), **said)
    diagnosis = Diagnosis(service=None, up=False, findings=(finding,))
    for shown in (json.dumps(diagnosis_json(diagnosis, HERMES)), render_diagnosis(diagnosis, Style(reader=HERMES))):
        assert "It threw `nurse is out`." in shown
        assert "Run `hermes nurse`, or `nursery`." in shown
