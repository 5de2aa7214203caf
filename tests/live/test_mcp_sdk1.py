"""`nurse mcp` on version 1 of the SDK, which Hermes 0.19.0 pins, and with no usable SDK."""

import os

import anyio
import pytest
from mcp import Client, MCPError, StdioServerParameters, types

from agent_nurse.presentation.tools import TOOLS
from support.box import NURSE, ROOT, sh

SDK_1 = ROOT / ".tools/mcp-1"


@pytest.mark.parametrize(("answer", "outcome"), [("accept", "recovered"), ("decline", "denied"), (None, "denied")])
def test_the_tools_answer_and_a_repair_needs_an_accepted_elicitation(systemd, state, answer, outcome):
    assert (SDK_1 / "installed").exists()
    state.mkdir()
    (state / "config.toml").write_text("[repair]\nsettle_seconds = 0.3")
    systemd.start("bot", "ExecStart=/bin/sleep 999")
    before = systemd.show("bot", "MainPID")

    async def elicit(_, params):
        assert "restart systemd:bot.service" in params.message
        return types.ElicitResult(action=answer)

    async def session():
        server = StdioServerParameters(command=NURSE, args=["mcp"], env=dict(os.environ, PYTHONPATH=str(SDK_1)))
        async with Client(server, mode="legacy", elicitation_callback=elicit if answer else None) as client:
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == list(TOOLS)
            assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == ["service_repair"]
            assert "lines" in (await client.call_tool("service_logs", {"service": "bot"})).structured_content
            assert "events" in (await client.call_tool("service_timeline", {})).structured_content
            assert (await client.call_tool("service_triage", {"service": "absent"})).is_error
            return await client.call_tool("service_repair", {"service": "bot", "confirm": True})

    assert anyio.run(session).structured_content["outcome"] == outcome
    assert (systemd.show("bot", "MainPID") != before) == (answer == "accept")


def test_an_unknown_tool_is_a_protocol_error():
    async def session():
        server = StdioServerParameters(command=NURSE, args=["mcp"], env=dict(os.environ, PYTHONPATH=str(SDK_1)))
        async with Client(server, mode="legacy") as client:
            with pytest.raises(MCPError, match="Use one of: service_list") as raised:
                await client.call_tool("service_lsit", {})
            return raised.value.code, (await client.call_tool("service_list")).is_error

    assert anyio.run(session) == (-32602, False)


def test_a_hermes_without_the_sdk_is_told_what_to_install(hermes):
    done = hermes("nurse", "mcp", check=False)
    assert done.returncode == 1
    assert "`hermes nurse mcp` needs the MCP SDK" in done.stderr


def test_an_sdk_that_is_too_old_is_named(tmp_path):
    (tmp_path / "mcp-1.9.0.dist-info").mkdir()
    (tmp_path / "mcp-1.9.0.dist-info/METADATA").write_text("Name: mcp\nVersion: 1.9.0\n")
    done = sh(NURSE, "mcp", env=dict(os.environ, PYTHONPATH=str(tmp_path)), check=False)
    assert (done.returncode, "version 1.9.0 is installed" in done.stderr) == (1, True)
