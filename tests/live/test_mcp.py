"""`nurse mcp` over stdio, with the SDK's own client, on the oldest protocol with elicitation and the newest."""

import json
import os
from contextlib import asynccontextmanager

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters, types

from agent_nurse import Nurse
from support.box import NURSE, nurse_json

OLD, NEWEST = "2025-06-18", "2026-07-28"
RESTART = {"service": "bot", "confirm": True}


@pytest.fixture(autouse=True)
def bot(systemd, state):
    state.mkdir()
    (state / "config.toml").write_text("[repair]\nsettle_seconds = 0.3")
    systemd.start("bot", "ExecStart=/bin/sleep 999")
    first = systemd.show("bot", "MainPID")
    return lambda: "untouched" if systemd.show("bot", "MainPID") == first else "restarted"


@pytest.fixture(params=[OLD, NEWEST])
def protocol(request, monkeypatch):
    monkeypatch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", OLD)
    return request.param


@asynccontextmanager
async def connect(protocol, answer=None, questions=None):
    async def elicit(_, params):
        questions.append(params)
        return types.ElicitResult(action=answer, content={} if answer == "accept" else None)

    server = StdioServerParameters(command=NURSE, args=["mcp"], env=dict(os.environ))
    mode = "legacy" if protocol == OLD else "auto"
    async with Client(server, mode=mode, elicitation_callback=elicit if answer else None) as client:
        assert client.protocol_version == protocol
        yield client


def test_an_unknown_tool_is_a_protocol_error(protocol):
    async def session():
        async with connect(protocol) as client:
            with pytest.raises(MCPError, match="Use one of: service_list") as raised:
                await client.call_tool("service_lsit", {})
            return raised.value.code, (await client.call_tool("service_list", {"bad": 1})).is_error

    assert anyio.run(session) == (-32602, True)


def test_the_tools_are_the_same_ones(protocol):
    async def session():
        async with connect(protocol) as client:
            calls = [await client.call_tool("service_triage", {"service": name}) for name in ("bot", "absent")]
            calls += [await client.call_tool(name, {"service": "bot"}) for name in ("service_logs", "service_timeline")]
            return (await client.list_tools()).tools, *calls

    tools, good, bad, logs, timeline = anyio.run(session)
    served = [{"name": t.name, "description": t.description, "parameters": t.input_schema} for t in tools]
    assert served == list(Nurse.tool_schemas())
    hints = [(tool.annotations.read_only_hint, tool.annotations.destructive_hint) for tool in tools]
    assert hints == [(True, False), (True, False), (False, True), (True, False), (True, False)]
    assert (json.loads(good.content[0].text)["headline"], good.is_error, bad.is_error) == ("healthy", False, True)
    assert ("lines" in logs.structured_content, "events" in timeline.structured_content) == (True, True)


@pytest.mark.parametrize(
    ("answer", "outcome", "effect"),
    [
        ("accept", "recovered", "restarted"),
        ("decline", "denied", "untouched"),
        ("cancel", "denied", "untouched"),
        (None, "denied", "untouched"),
    ],
)
def test_a_repair_needs_an_accepted_elicitation(protocol, bot, answer, outcome, effect):
    questions = []

    async def session():
        async with connect(protocol, answer, questions) as client:
            return (await client.call_tool("service_repair", RESTART)).structured_content

    result = anyio.run(session)
    assert (result["outcome"], bot()) == (outcome, effect)
    assert "restart systemd:bot.service" in result["plan"]
    assert [record["outcome"] for record in nurse_json("history")["history"]] == [outcome]
    assert len(questions) == bool(answer)
    for question in questions:
        assert "restart systemd:bot.service" in question.message
        assert not question.requested_schema.get("required")
    if answer == "accept":
        assert "cooldown" in nurse_json("repair", "bot", "restart", "--yes")["reason"]


def test_an_answer_counts_only_for_the_question_that_was_asked_and_only_once(bot):
    yes = {"approve": types.ElicitResult(action="accept", content={})}

    async def session():
        async with connect(NEWEST, "accept", []) as client:

            def call(arguments, **options):
                return client.session.call_tool("service_repair", arguments, allow_input_required=True, **options)

            ticket = (await call(RESTART)).request_state
            return [
                await call(RESTART, input_responses=yes, request_state="made up"),
                await call(RESTART | {"action": "stop"}, input_responses=yes, request_state=ticket),
                await call(RESTART, input_responses=yes, request_state=ticket),
            ]

    assert [type(result) for result in anyio.run(session)] == [types.InputRequiredResult] * 3
    assert bot() == "untouched"
