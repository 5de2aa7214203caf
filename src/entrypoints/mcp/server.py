"""Serves the tools over standard input and output, with version 2 of the SDK."""

from collections.abc import Callable
from functools import partial
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ... import __version__
from ...nurse import Nurse
from ...presentation.results import Json
from .approval import Elicitor, Question
from .messages import tool_list, tool_result, unknown_tool


def build_server(nurse: Nurse, reword: Callable[[Json], Json] = dict) -> Server[Any]:
    elicitor = Elicitor()

    async def list_tools(ctx: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tool_list(nurse))

    async def call_tool(
        ctx: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if error := unknown_tool(params.name):
            raise MCPError(error.code, error.message)
        approver = partial(elicitor.ask, ctx, elicitor.redeem(params))
        client = ctx.session.client_params
        asked_by = f"MCP client {client.client_info.name if client else 'unknown'}"
        try:
            text = await anyio.to_thread.run_sync(
                partial(nurse.call_tool, params.name, params.arguments, approver=approver, asked_by=asked_by)
            )
        except Question as question:
            return question.result
        return tool_result(text, reword)

    return Server("nurse", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)


def serve(reword: Callable[[Json], Json] = dict) -> None:
    server = build_server(Nurse.local(), reword)

    async def run() -> None:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    anyio.run(run)
