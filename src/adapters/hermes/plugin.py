"""Registers the plugin's parts with Hermes."""

from collections.abc import Callable
from typing import Any

from ..tools.calls import answer, run_tool
from ..tools.definitions import TOOLS
from . import commands
from .approval import RepairGate
from .briefing import Briefing
from .home import current_nurse
from .stalls import StallWatch


def register_plugin(ctx: Any) -> None:
    gate = RepairGate()
    for tool in TOOLS.values():
        handler = _reader(tool.name) if tool.read_only else gate.handle
        ctx.register_tool(name=tool.name, toolset="nurse", schema=tool.schema(), handler=handler)
    ctx.register_hook("pre_llm_call", gate.pre_llm_call)
    ctx.register_hook("pre_tool_call", gate.pre_tool_call)
    ctx.register_hook("post_tool_call", gate.post_tool_call)

    watch = StallWatch(ctx)
    for hook in ("pre_llm_call", "pre_api_request", "transform_tool_result", "subagent_start", "subagent_stop"):
        ctx.register_hook(hook, getattr(watch, hook))
    if hasattr(ctx, "register_middleware"):
        ctx.register_middleware("tool_execution", watch.tool_execution)

    ctx.register_hook("pre_llm_call", Briefing().pre_llm_call)
    summary = "Show pm2 and systemd services, and why one is down"
    ctx.register_command("nurse", commands.slash_command, description=summary)
    ctx.register_cli_command("nurse", summary, commands.take_all_words, commands.shell_command)


def _reader(name: str) -> Callable[..., str]:
    def handle(args: object = None, **_: object) -> str:
        return answer(lambda: run_tool(current_nurse(), name, args))

    return handle
