"""Serves the tools with version 1 of the SDK, whose protocols all ask a person in mid-call."""

from functools import partial
from typing import Any

import anyio
from anyio import from_thread
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ... import __version__
from ...domain import Plan, Refusal
from ...nurse import Nurse
from .messages import CANNOT_ASK, NO_FIELDS, can_ask, question, tool_list, tool_result, unknown_tool


def serve(command: str) -> None:
    nurse = Nurse.local()
    server: Any = Server("nurse", version=__version__)  # Types are checked against version 2.

    async def list_tools() -> list[types.Tool]:
        return tool_list(nurse)

    async def call_tool(request: types.CallToolRequest) -> types.CallToolResult | types.ErrorData:
        name, arguments = request.params.name, request.params.arguments
        if error := unknown_tool(name):
            return error
        ctx = server.request_context
        client = ctx.session.client_params
        asked_by = f"MCP client {client.clientInfo.name if client else 'unknown'}"
        work = partial(
            nurse.call_tool, name, arguments, approver=partial(_ask, ctx), asked_by=asked_by, command=command
        )
        return tool_result(await anyio.to_thread.run_sync(work))

    async def run() -> None:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    server.list_tools()(list_tools)
    server.request_handlers[types.CallToolRequest] = call_tool  # The SDK's decorator makes a result of every error.
    anyio.run(run)


def _ask(ctx: Any, plan: Plan) -> bool | Refusal:
    """The Approver. It runs on a worker thread."""
    client = ctx.session.client_params
    if not can_ask(client.capabilities if client else None):
        return CANNOT_ASK
    reply = from_thread.run(ctx.session.elicit_form, question(plan), NO_FIELDS, ctx.request_id)
    return bool(reply.action == "accept")
