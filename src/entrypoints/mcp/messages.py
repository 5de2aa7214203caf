"""What both servers send. It is built from the protocol's own field names, which either SDK accepts."""

import json
from typing import Any

from mcp import types

from ...domain import NurseError, Plan, Refusal
from ...nurse import Nurse
from ...presentation.tools import TOOLS, named

# Accepting is the yes. Some clients, Hermes among them, accept with no content, so no field is asked for.
NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}
CANNOT_ASK = Refusal(
    "Nothing was changed: a repair needs a person's yes, and this MCP client cannot ask for one (no elicitation).",
    "Show the person the plan, and have them run `nurse repair` in a terminal.",
)


def tool_list(nurse: Nurse) -> list[types.Tool]:
    return [
        types.Tool.model_validate(
            {
                "name": schema["name"],
                "description": schema["description"],
                "inputSchema": schema["parameters"],
                "annotations": {
                    "readOnlyHint": (read_only := TOOLS[schema["name"]].read_only),
                    "destructiveHint": not read_only,
                    "idempotentHint": read_only,
                    "openWorldHint": False,
                },
            }
        )
        for schema in nurse.tool_schemas()
    ]


def unknown_tool(name: str) -> types.ErrorData | None:
    """The protocol's error for a name that is no tool's."""
    try:
        named(name)
    except NurseError as error:
        return types.ErrorData(code=types.INVALID_PARAMS, message=str(error))
    return None


def tool_result(text: str) -> types.CallToolResult:
    """The reply that carries a tool's JSON, as both text and structure."""
    result = json.loads(text)
    # A refusal or a relapse is an answer; only a call that could not be served is an error.
    is_error = not result["success"] and result.get("outcome", "failed") == "failed"
    return types.CallToolResult.model_validate(
        {"content": [{"type": "text", "text": text}], "structuredContent": result, "isError": is_error}
    )


def can_ask(capabilities: types.ClientCapabilities | None) -> bool:
    """Whether the client can put a form to a person."""
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


def question(plan: Plan) -> str:
    return f"Approve this repair? {plan.summary}"
