"""Serves the tools over standard input and output, with version 2 of the SDK.

A repair is put to a person by elicitation, in the way that the negotiated protocol allows. Before 2026-07-28 the
server asks in mid-call. From then on it ends the call with its question, and the client calls again with the answer;
a one-use ticket ties that answer to the plan that was shown.
"""

import secrets
import time
from functools import partial
from typing import Any

import anyio
from anyio import from_thread
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ... import __version__
from ...domain import Plan, Refusal
from ...nurse import Nurse
from .messages import CANNOT_ASK, NO_FIELDS, can_ask, question, tool_list, tool_result, unknown_tool

_ASKS_BY_RETRY = "2026-07-28"
_QUESTION = "approve"
_TICKET_SECONDS = 900
_MAX_TICKETS = 64


class Question(BaseException):
    """Ends the call before anything is done or recorded. Not an Exception, which would count as a denial."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class Elicitor:
    """Asks for approvals, and keeps the tickets of the questions that are open."""

    def __init__(self) -> None:
        self._tickets: dict[str, tuple[Plan, float]] = {}

    def redeem(self, params: types.CallToolRequestParams) -> tuple[Plan, bool] | None:
        """The plan that this call answers for, and whether the answer was yes."""
        plan, expires = self._tickets.pop(params.request_state or "", (None, 0))
        answer = (params.input_responses or {}).get(_QUESTION)
        if plan is None or time.monotonic() > expires or not isinstance(answer, types.ElicitResult):
            return None
        return plan, answer.action == "accept"

    def ask(self, ctx: ServerRequestContext[Any], answered: tuple[Plan, bool] | None, plan: Plan) -> bool | Refusal:
        """The Approver. It runs on a worker thread."""
        if not can_ask(ctx.session.client_capabilities):
            return CANNOT_ASK
        message = question(plan)
        if ctx.protocol_version < _ASKS_BY_RETRY:
            reply = from_thread.run(ctx.session.elicit_form, message, NO_FIELDS, ctx.request_id)
            return reply.action == "accept"
        if answered is not None and (not answered[1] or answered[0].deed.covers(plan.deed)):
            return answered[1]
        ticket = secrets.token_urlsafe()
        self._tickets[ticket] = (plan, time.monotonic() + _TICKET_SECONDS)
        for old in list(self._tickets)[:-_MAX_TICKETS]:
            self._tickets.pop(old, None)
        request = types.ElicitRequest(params=types.ElicitRequestFormParams(message=message, requested_schema=NO_FIELDS))
        raise Question(types.InputRequiredResult(input_requests={_QUESTION: request}, request_state=ticket))


def build_server(nurse: Nurse, command: str) -> Server[Any]:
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
                partial(
                    nurse.call_tool,
                    params.name,
                    params.arguments,
                    approver=approver,
                    asked_by=asked_by,
                    command=command,
                )
            )
        except Question as question:
            return question.result
        return tool_result(text)

    return Server("nurse", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)


def serve(command: str) -> None:
    server = build_server(Nurse.local(), command)

    async def run() -> None:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    anyio.run(run)
