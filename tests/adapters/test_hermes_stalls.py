"""What a real Hermes cannot be made to do on demand: other versions, and missing ids."""

import json
import sys
from types import SimpleNamespace

import pytest

from agent_nurse.adapters.hermes.settings import HermesSettings
from agent_nurse.domain.stalls.advice import DEADLINE_SECONDS
from agent_nurse.entrypoints.hermes.stalls import StallWatch

ROUTE = {"model_contains": "lead", "origin_provider": "a", "peer_provider": "b", "peer_model": "b-1"}
GRANTED = {"allow_provider_override": True, "allow_model_override": True}
FAILURE = {"output": "boom", "exit_code": 2, "error": None}


class Host:
    def __init__(self, llm=GRANTED, **features):
        self.asked = 0
        config = {"plugins": {"entries": {"nurse": {"llm": llm, "settings": {"routes": [ROUTE]}}}}}
        self.watch = StallWatch(SimpleNamespace(llm=self, **features), lambda: HermesSettings(config))

    def complete(self, *_, provider, model, **__):
        self.asked += 1
        return SimpleNamespace(text="Advice.", provider=provider, model=model)

    def turn(self, turn_id="1", result=FAILURE, session="s", command="make", times=4):
        self.watch.pre_llm_call(session_id=session, turn_id=turn_id, user_message="go", model="lead-1")
        call = {"tool_name": "terminal", "args": {"command": command}, "session_id": session, "status": "ok"}
        for _ in range(times):
            self.watch.transform_tool_result(result=json.dumps(result), **call)
        return self.asked


@pytest.mark.parametrize(("turn_ids", "asked"), [(["1", "2"], 2), (["1", "1"], 1), (["", ""], 1), ([None, None], 1)])
def test_once_a_turn_or_once_a_session_without_turn_ids(turn_ids, asked):
    host = Host()
    assert [host.turn(turn_id) for turn_id in turn_ids] == [1, asked]


def test_children_spend_their_parents_question_and_other_sessions_their_own():
    host = Host()
    host.turn()
    host.watch.subagent_start(parent_session_id="s", child_session_id="child", child_goal="x")
    assert (host.turn(session="child"), host.turn(session="other")) == (1, 2)


@pytest.mark.parametrize(
    ("llm", "features"),
    [
        (GRANTED | {"allow_provider_override": "false"}, {}),
        (GRANTED | {"allowed_providers": ["c"]}, {}),
        (GRANTED | {"allowed_models": []}, {}),
        (GRANTED, {"has_capability": lambda name: name != "llm.model_override"}),
    ],
)
def test_no_request_without_permission_and_one_complaint(llm, features, capsys):
    assert Host(llm, **features).turn() == 0
    assert capsys.readouterr().err.count("no second opinion") == 1


@pytest.mark.parametrize(
    ("result", "asked"),
    [
        ({"output": "nothing to commit", "exit_code": 1, "exit_code_meaning": "often normal"}, 1),
        ({"output": "", "exit_code": -1, "error": "BLOCKED", "status": "blocked"}, 0),
        ({"output": "built", "exit_code": 0}, 0),
        ({"output": "curl: (7)", "exit_code": 7, "exit_code_meaning": "Failed to connect to host"}, 1),
        ({"output": "error: failed to push", "exit_code": 1, "exit_code_meaning": "often normal"}, 1),
    ],
)
def test_which_exits_are_failures(result, asked):
    assert Host().turn(result=result) == asked


@pytest.mark.parametrize(("times", "asked"), [(4, 0), (5, 1)])
def test_an_empty_grep_is_an_answer_until_it_has_been_had_five_times(times, asked):
    result = {"output": "", "exit_code": 1, "exit_code_meaning": "No matches found (not an error)"}
    assert Host().turn(result=result, command="grep a b", times=times) == asked


@pytest.mark.parametrize(("command", "asked"), [("cd x && cat a | head", 1), ("cat a > b", 0), ("ls; touch a", 0)])
def test_a_command_that_only_looks_is_a_read(command, asked):
    assert Host().turn(result={"output": "same", "exit_code": 0}, command=command) == asked


def test_nothing_raises_into_the_host():
    watch = StallWatch(None, lambda: 1 / 0)
    assert watch.pre_llm_call(session_id="s") is None
    host = Host()
    host.turn()
    result = '{"results": [7]}'
    assert host.watch.tool_execution(lambda _: result, tool_name="delegate_task", session_id="s") == result


def test_routes_come_from_get_config_where_hermes_has_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "hermes_cli", SimpleNamespace(config=SimpleNamespace(load_config=dict)))
    assert not HermesSettings.load(SimpleNamespace()).routes
    assert HermesSettings.load(SimpleNamespace(get_config={"routes": [ROUTE]}.get)).routes[0].peer_model == "b-1"


def test_a_slow_peer_is_left_behind_well_before_hermes_ends_the_hook():
    assert DEADLINE_SECONDS <= 20


@pytest.mark.parametrize(("tool", "key"), [("service_logs", "lines"), ("service_timeline", "events")])
@pytest.mark.parametrize(("growth", "asked"), [(0, 1), (1, 0)])
def test_reading_the_past_again_is_a_stall_unless_there_is_more_of_it(tool, key, growth, asked):
    host = Host()
    host.watch.pre_llm_call(session_id="s", turn_id="1", user_message="go", model="lead-1")
    for number in range(3):
        result = {"success": True, key: [{"count": 1 + growth * number}], "warnings": [f"Read {number} MB."]}
        host.watch.transform_tool_result(tool_name=tool, args={}, result=json.dumps(result), session_id="s")
    assert host.asked == asked
