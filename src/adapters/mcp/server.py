"""Serves the tools over standard input and output."""

import json
from functools import partial
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ... import __version__
from ...nurse import Nurse
from ..tools.definitions import TOOLS
from .approval import Elicitor, Question


def build_server(nurse: Nurse) -> Server[Any]:
    elicitor = Elicitor()

    async def list_tools(ctx: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.schema()["parameters"],
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.read_only,
                    destructive_hint=not tool.read_only,
                    idempotent_hint=tool.read_only,
                    open_world_hint=False,
                ),
            )
            for tool in TOOLS.values()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        ctx: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        approver = partial(elicitor.ask, ctx, elicitor.redeem(params))
        client = ctx.session.client_params
        asked_by = f"MCP client {client.client_info.name if client else 'unknown'}"
        try:
            text = await anyio.to_thread.run_sync(
                partial(nurse.call_tool, params.name, params.arguments, approver=approver, asked_by=asked_by)
            )
        except Question as question:
            return question.result
        result = json.loads(text)
        # A refusal or a relapse is an answer; only a call that could not be served is an error.
        is_error = not result["success"] and result.get("outcome", "failed") == "failed"
        return types.CallToolResult(
            content=[types.TextContent(text=text)], structured_content=result, is_error=is_error
        )

    return Server("nurse", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)


def serve() -> None:
    server = build_server(Nurse.local())

    async def run() -> None:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    anyio.run(run)
