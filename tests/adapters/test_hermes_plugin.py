import asyncio
import re
import threading
import tomllib
from unittest.mock import Mock

import pytest
from packaging.requirements import Requirement

from agent_nurse import __version__, bootstrap
from agent_nurse.adapters.store.snapshots import FileSnapshots
from agent_nurse.entrypoints.hermes import briefing, commands, needs_attrs, register
from agent_nurse.entrypoints.mcp import REQUIREMENT
from agent_nurse.presentation.tools import TOOLS
from support.box import ROOT
from support.fakes import FakeSupervisor, crashed


def test_the_manifest_declares_exactly_what_is_registered():
    ctx, manifest = Mock(), (ROOT / "plugin.yaml").read_text()
    register(ctx)

    def declared(key):
        return set(re.search(rf"{key}:\n((?:  - .*\n)+)", manifest)[1].split()) - {"-"}

    assert declared("provides_tools") == {call.kwargs["name"] for call in ctx.register_tool.mock_calls}
    assert declared("provides_hooks") == {call.args[0] for call in ctx.register_hook.mock_calls}
    assert declared("provides_middleware") == {call.args[0] for call in ctx.register_middleware.mock_calls}
    assert f"version: {__version__}\n" in manifest
    assert {name: tool.description.partition(". ")[0] + "." for name, tool in TOOLS.items()} == needs_attrs._TOOLS


def test_the_prompt_section_and_the_skill_name_every_tool():
    ctx = Mock()
    register(ctx)
    (_, section), skill = ctx.register_system_prompt_section.call_args.args, ctx.register_skill.call_args
    name, text = skill.args[0], skill.args[1].read_text()
    assert text.startswith(f"---\nname: {name}\ndescription: {skill.kwargs['description']}\n---\n")
    assert f"nurse:{name}" in section
    assert len(section) < 600
    assert set(re.findall(r"service_\w+", section)) == set(re.findall(r"service_\w+", text)) == set(TOOLS)


def test_a_hermes_that_lacks_or_refuses_guidance_still_gets_the_rest():
    lacking = Mock(spec=["register_tool", "register_hook", "register_command", "register_cli_command"])
    for ctx in (lacking, Mock(register_system_prompt_section=Mock(side_effect=ValueError))):
        register(ctx)
        assert (ctx.register_tool.call_count, ctx.register_command.call_count) == (len(TOOLS), 1)


def test_what_hermes_resolves_admits_its_own_pins():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert "dependency-groups" not in project
    assert project["project"]["optional-dependencies"]["mcp"] == [REQUIREMENT]
    assert all(pin in Requirement(REQUIREMENT).specifier for pin in ("1.26.0", "2.0.0"))
    (attrs,) = project["project"]["dependencies"]
    assert f"python_dependencies:\n  - {attrs}\n" in (ROOT / "plugin.yaml").read_text()


@pytest.fixture
def slow_pm2(monkeypatch, state):
    """A supervisor that answers only once `release` is set."""
    pm2 = FakeSupervisor(*(crashed(f"app{number}") for number in range(11)))
    pm2.release, answer = threading.Event(), pm2.services
    pm2.services = lambda named=None: pm2.release.wait(30) and answer()
    monkeypatch.setattr(bootstrap, "local", lambda *_: bootstrap.Wiring([pm2], folder=state))
    yield pm2
    pm2.release.set()


def test_a_briefing_that_is_late_holds_nothing_up_and_is_not_lost(slow_pm2, monkeypatch):
    monkeypatch.setattr(briefing, "_WAIT_SECONDS", 0.01)
    hook = briefing.Briefing()
    assert hook.pre_llm_call(session_id="s", is_first_turn=True) is None
    slow_pm2.release.set()
    hook._pending.get("s").result()
    lines = hook.pre_llm_call(session_id="s")["context"].splitlines()
    assert (len(lines), lines[-1][:12]) == (10, "- and 3 more")
    assert hook.pre_llm_call(session_id="s") is None


def test_a_briefing_does_not_wait_for_a_held_snapshot(slow_pm2, monkeypatch, state):
    monkeypatch.setattr(briefing, "_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(briefing, "_CLAIM_SECONDS", 0.05)
    hook = briefing.Briefing()
    hook.pre_llm_call(session_id="s", is_first_turn=True)
    slow_pm2.release.set()
    hook._pending.get("s").result()
    with FileSnapshots(state).edit("sessions"):
        assert hook.pre_llm_call(session_id="s") is None
    hook._claims.get("s").result()
    assert "and 3 more" in hook.pre_llm_call(session_id="s")["context"]


@pytest.mark.parametrize(("platform", "config"), [("subagent", ""), ("cron", ""), ("cli", "session_briefing = false")])
def test_no_briefing_is_begun(slow_pm2, state, platform, config):
    state.mkdir()
    (state / "config.toml").write_text(f"[notice]\n{config}")
    slow_pm2.release.set()
    hook = briefing.Briefing()
    assert (hook.pre_llm_call(session_id="s", is_first_turn=True, platform=platform), hook._pending.get("s")) == (
        None,
        None,
    )


def test_the_slash_command_leaves_the_event_loop_free(slow_pm2):
    async def gateway():
        reply = asyncio.create_task(commands.slash_command(""))
        await asyncio.sleep(0.05)
        assert not reply.done()
        slow_pm2.release.set()
        return await reply

    assert "11 services. 11 problems" in asyncio.run(gateway())
