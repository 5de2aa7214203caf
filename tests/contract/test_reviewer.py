"""The second opinion behaves the same over a plain callable and over a host's `ctx.llm`."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from agent_nurse import SecondOpinion, ToolCall
from agent_nurse.adapters.llm.peer import Peer
from agent_nurse.domain.stalls import advice
from agent_nurse.domain.stalls.routes import Route

ROUTE = Route(position=1, model_contains="a", origin_provider="a", peer_provider="b", peer_model="b-1")
SECRET = "sk-" + "a1B2" * 8


@pytest.fixture(params=["callable", "ctx.llm"])
def watch(request):
    def make(respond=lambda: "Try again elsewhere.", task="Build it."):
        prompts = []

        def reviewer(prompt):
            prompts.append(prompt)
            return respond()

        def complete(messages, *, provider, model, max_tokens, timeout, purpose):
            assert (max_tokens, timeout) == (220, 18)
            return SimpleNamespace(text=reviewer(messages[0]["content"]), provider=provider, model=model)

        peer = Peer(SimpleNamespace(complete=complete), ROUTE, print)
        return SecondOpinion(reviewer if request.param == "callable" else peer, task=task), prompts

    return make


def third(opinion, result, **flags):
    call = ToolCall(tool="terminal", args={"command": "private-argument"}, result=result, **flags or {"failed": True})
    results = [opinion.observe(call) for _ in range(3)]
    assert results[:2] == [result] * 2
    return results[2]


@pytest.mark.parametrize("result", ['{"n": 1.10, "output": "\\u00e9"}\n', "{}"])
def test_json_keeps_every_byte_and_gains_a_key(watch, result):
    changed = third(watch()[0], result)
    review = json.loads(changed)["peer_review"]
    assert changed.startswith(result.rstrip()[:-1])
    assert (review["verified"], review["advice"]) == (False, "Try again elsewhere.")


@pytest.mark.parametrize("result", ["[1]", '"text"', "7", '{"peer_review": 1}'])
def test_json_that_has_no_room_for_a_key_is_left_alone(watch, result):
    opinion, prompts = watch()
    assert (third(opinion, result), prompts) == (result, [])


def test_only_the_task_the_tool_and_the_failure_leave_redacted_before_they_are_cut(watch):
    opinion, prompts = watch(task="t " * 325 + SECRET + " t" * 99_999)
    third(opinion, "e " * 108 + SECRET + " e" * 99_999)
    fields = dict(line.split(": ", 1) for line in prompts[0].splitlines() if ": " in line)
    assert (len(fields["Task"]), len(fields["Failure"]), fields["Tool"]) == (1000, 350, "terminal")
    assert "a1B2" not in prompts[0]
    assert "private-argument" not in prompts[0]


def test_the_body_of_a_read_never_leaves(watch):
    opinion, prompts = watch()
    assert "Unverified" in third(opinion, "the file's body", read_only=True)
    assert "body" not in prompts[0]


@pytest.mark.parametrize(("word", "limit"), [("word ", 880), ("字", 220)])
def test_the_answer_is_redacted_and_capped(watch, word, limit):
    answer = json.loads(third(watch(lambda: f"\x1b[31m{SECRET} " + word * 9999)[0], "{}"))["peer_review"]["advice"]
    assert answer.startswith("[redacted]")
    assert limit - 20 < len(answer) <= limit + 12


@pytest.mark.parametrize("respond", [lambda: 1 / 0, lambda: None, lambda: "  "])
def test_a_failing_peer_changes_nothing_and_is_not_asked_again(watch, respond):
    opinion, prompts = watch(respond)
    assert (third(opinion, "boom"), third(opinion, "bang"), len(prompts)) == ("boom", "bang", 1)


def test_a_slow_peer_is_left_behind(watch, monkeypatch):
    monkeypatch.setattr(advice, "DEADLINE_SECONDS", 0.05)
    release = threading.Event()
    assert third(watch(lambda: release.wait() and "late")[0], "boom") == "boom"
    release.set()


def test_parallel_calls_ask_once(watch):
    opinion, prompts = watch()
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(opinion.observe, [ToolCall(tool="t", result="boom", failed=True)] * 200))
    assert (len(prompts), sum(result != "boom" for result in results)) == (1, 1)


def test_a_failed_child_is_reviewed_at_once_for_its_own_goal(watch):
    opinion, prompts = watch()
    assert opinion.observe_child(goal="Fetch it.", status="completed", summary="Done.") == "Done."
    assert opinion.observe_child(goal="Fetch it.", status="failed", summary="No.").startswith("No.\n\n[peer_review")
    assert "Task: Fetch it." in prompts[0]
