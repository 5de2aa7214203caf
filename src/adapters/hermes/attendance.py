"""Whether Hermes would really put its approval prompt to a person.

In several modes Hermes lets a hook's request for approval through unasked, and no documented call says
which mode it is in. This module is the plugin's only use of approval internals, and it fails closed.
"""

import os
from importlib import import_module
from typing import Any

from ...domain.repair.values import Refusal

_BY_HAND = "Ask a person to run `nurse repair` in a terminal, or to ask for it in an ordinary Hermes chat."


def _nobody(why: str) -> Refusal:
    return Refusal(f"Nothing was changed: a repair needs a person's yes, and {why}.", _BY_HAND)


def _internal(name: str, *modules: str) -> Any:
    for module in modules:
        try:
            return getattr(import_module(module), name)
        except (ImportError, AttributeError):
            continue
    return None


def _flag(name: str) -> bool:
    return os.environ.get(name, "").lower() not in ("", "0", "false", "no", "off")


def unattended(platform: str | None) -> Refusal | None:
    """Why no person would be asked, if none would."""
    bypassed = _internal("is_approval_bypass_active", "tools.approval", "tools.approval_context")
    if bypassed is None or _gate() is None or _flag("HERMES_PLUGIN_HOST_PROCESS"):
        return _nobody("this Hermes gives the plugin no way to be sure that it asks")
    if bypassed() or _flag("HERMES_YOLO_MODE"):
        return _nobody("approval prompts are off here (yolo, -z or approvals.mode: off)")
    if platform == "cron":
        return _nobody("nobody attends a cron job")
    if _flag("HERMES_CRON_SESSION"):
        return _nobody("this Hermes process has run a cron job, after which it treats every chat as unattended")
    callback = _internal("_get_approval_callback", "tools.terminal_tool")
    if platform == "subagent" or "_auto_" in getattr(callback and callback(), "__name__", ""):
        return _nobody("a subagent cannot ask for one")
    for name in (
        "_is_cron_approval_context",
        "_is_unattended_platform_approval_context",
        "_is_single_query_approval_context",
    ):
        if (probe := _internal(name, "tools.approval", "tools.approval_context")) and probe():
            return _nobody("nobody attends this session")
    return None


def _gate() -> Any:
    return _internal("request_tool_approval", "tools.approval")


def has_rivals(hook: object) -> bool:
    """Whether another `pre_tool_call` hook comes before `hook`. Hermes obeys only the first that answers."""
    manager = _internal("get_plugin_manager", "hermes_cli.plugins")
    hooks = getattr(manager and manager(), "_hooks", {}).get("pre_tool_call", [])
    return hook in hooks[1:]


def ask_directly(tool: str, message: str, rule_key: str) -> bool:
    """Raise the prompt that an `approve` directive would, and return whether the answer was yes."""
    return _gate()(tool, message, rule_key=rule_key).get("approved") is True
