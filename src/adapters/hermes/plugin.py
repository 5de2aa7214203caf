"""Registers the plugin's parts with Hermes."""

from collections.abc import Callable
from typing import Any

from ..tools.calls import answer, run_tool
from ..tools.definitions import TOOLS
from .home import current_nurse


def register_plugin(ctx: Any) -> None:
    for tool in TOOLS.values():
        ctx.register_tool(name=tool.name, toolset="nurse", schema=tool.schema(), handler=_reader(tool.name))


def _reader(name: str) -> Callable[..., str]:
    def handle(args: object = None, **_: object) -> str:
        return answer(lambda: run_tool(current_nurse(), name, args))

    return handle
