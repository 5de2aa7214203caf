"""Runs the tools on the Nurse of the Hermes profile that is active now."""

from collections.abc import Callable

from ...adapters.hermes.settings import state_dir
from ...nurse import Nurse
from ...ports import Approver
from ...presentation.chat import HERMES
from ...presentation.results import as_nurse_error, dumps, error_json


def current_nurse() -> Nurse:
    return Nurse.local(state_dir=state_dir())


def call_tool(name: str, arguments: object, *, approver: Approver | None = None, asked_by: str = "tool call") -> str:
    """A tool's JSON text, worded for Hermes. Never raises."""
    try:
        return current_nurse().call_tool(name, arguments, approver=approver, asked_by=asked_by, command=HERMES.program)
    except Exception as error:
        return dumps(error_json(as_nurse_error(error), HERMES))


def handler_of(name: str) -> Callable[..., str]:
    """The handler of a tool that only reads."""

    def handle(args: object = None, **_: object) -> str:
        return call_tool(name, args)

    return handle
