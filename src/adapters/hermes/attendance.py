"""Whether Hermes would really put its approval prompt to a person.

In several modes Hermes lets a request for approval through unasked, and no documented call says which mode it is in.
A session counts as attended only if Hermes says that it is a terminal or a chat, and every probe that this Hermes
should have answers that nothing is bypassed. A probe that is missing or raises denies.

This is the plugin's only door to the undocumented parts of Hermes' approval code, which move between modules and
releases.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

from ...domain.redaction import one_line
from ...domain.repair.values import Refusal

_BY_HAND = "Ask a person to run `nurse repair` in a terminal, or to ask for it in an ordinary Hermes chat."
_RESTART_GATEWAY = (
    "Ask a person to restart the gateway (`hermes gateway restart`) and then ask again, "
    "or to run `nurse repair` in a terminal."
)
# Each `approvals` setting that can approve for an absent person, and the probe that says when it applies.
_PROBES = {
    "cron_mode": "_is_cron_approval_context",
    "single_query_mode": "_is_single_query_approval_context",
    "unattended_mode": "_is_unattended_platform_approval_context",
}
_APPROVING = ("approve", "allow", "off", "yes", "true")

_APPROVAL = ("tools.approval", "tools.approval_context")
_PLUGINS = "hermes_cli.plugins"


def unattended(platform: str | None) -> Refusal | None:
    """Why no person would be asked, if none would or if that cannot be told."""
    try:
        return _nobody_attends(platform)
    except Exception as error:
        return unsure(error)


def unsure(error: Exception) -> Refusal:
    """The denial for a probe that is missing or has failed."""
    fault = f"it lacks {error}" if isinstance(error, UnknownHermesError) else one_line(repr(error), 120)
    return _nobody(
        f"this Hermes gives the plugin no way to be sure that it asks ({fault})",
        "Ask a person to run `nurse repair` in a terminal.",
    )


def has_rivals(hook: object) -> bool:
    """Whether another `pre_tool_call` hook may come before `hook`. Hermes obeys only the first that answers."""
    return _hook_callbacks("pre_tool_call")[:1] != [hook]


def reports_answers() -> bool:
    """Whether this Hermes tells `post_approval_response` of every answer. Older ones do so only in chats."""
    return not _is_before_0_20_3()


def ask_directly(tool: str, message: str, rule_key: str) -> bool:
    """Raise the prompt that an `approve` directive would, and return whether the answer was yes.

    This waits for a person, so it must never be called from a hook.
    """
    return _require("request_tool_approval")(tool, message, rule_key=rule_key).get("approved") is True


def _nobody_attends(platform: str | None) -> Refusal | None:
    if _flag("HERMES_PLUGIN_HOST_PROCESS"):
        raise UnknownHermesError("a view of the session from the plugin's own process")
    _require("request_tool_approval")
    if _prompts_are_off():
        return _nobody("approval prompts are off here (yolo, -z or approvals.mode: off)")
    if platform == "cron":
        return _nobody("nobody attends a cron job")
    callback = _require("_get_approval_callback", ["tools.terminal_tool"])()
    if platform == "subagent" or "_auto_" in getattr(callback, "__name__", ""):
        return _nobody("a subagent cannot ask for one")
    if _flag("HERMES_CRON_SESSION"):
        why = "this Hermes process has run a cron job, after which it treats every chat as unattended"
        return _nobody(why, _RESTART_GATEWAY)
    if _in_unattended_mode() or not _has_a_prompt():
        return _nobody("nobody attends this session")
    return None


def _prompts_are_off() -> bool:
    # Only `_yolo_active`, which is newer than 0.20.3, sees a -z run that a gateway carries out.
    yolo = _find("_yolo_active")
    bypassed = _require("is_approval_bypass_active")
    return bool(bypassed() or (yolo is not None and yolo()) or _flag("HERMES_YOLO_MODE"))


def _in_unattended_mode() -> bool:
    settings = _approval_settings()
    for name, value in settings.items():
        if str(name).endswith("_mode") and name not in _PROBES and str(value).lower() in _APPROVING:
            raise UnknownHermesError(f"a known probe for approvals.{name}")
    # A Hermes that has a setting has its probe, except that the older ones mark cron in the environment.
    expected = {*settings} - {"cron_mode"}
    if not _is_before_0_20_3():
        expected |= {"cron_mode", "single_query_mode"}
    probes = [_require(name) if mode in expected else _find(name) for mode, name in _PROBES.items()]
    return any(probe() for probe in probes if probe is not None) or _flag("HERMES_SINGLE_QUERY_SESSION")


def _has_a_prompt() -> bool:
    in_terminal, in_chat = map(_require, ("_is_interactive_cli", "_is_gateway_approval_context"))
    return any([in_terminal(), in_chat()])


def _nobody(why: str, next_step: str = _BY_HAND) -> Refusal:
    return Refusal(f"Nothing was changed: a repair needs a person's yes, and {why}.", next_step)


def _flag(name: str) -> bool:
    return os.environ.get(name, "").lower() not in ("", "0", "false", "no", "off")


class UnknownHermesError(Exception):
    """This Hermes lacks something that the plugin must read. The argument is its name."""


def _find(name: str, modules: Sequence[str] = _APPROVAL) -> Any:
    """The attribute from the first module that has it, or None. A module that fails to load raises."""
    for module in modules:
        try:
            return getattr(import_module(module), name)
        except AttributeError:
            continue
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
    return None


def _require(name: str, modules: Sequence[str] = _APPROVAL) -> Callable[..., Any]:
    """The function of that name. Raises UnknownHermesError if there is none."""
    function: Callable[..., Any] | None = _find(name, modules)
    if not callable(function):
        raise UnknownHermesError(name)
    return function


def _is_before_0_20_3() -> bool:
    """Whether this is one of the releases that have fewer probes. An unknown version is held to have them all."""
    version = tuple(map(int, re.findall(r"\d+", str(_find("__version__", ["hermes_cli"])))[:3]))
    return (0, 1) <= version < (0, 20, 3)


def _approval_settings() -> Mapping[str, object]:
    """The `approvals` section of Hermes' configuration, with its defaults filled in."""
    load = _find("load_config_readonly", ["hermes_cli.config"]) or _require("load_config", ["hermes_cli.config"])
    return dict(load().get("approvals") or {})


def _hook_callbacks(hook_name: str) -> list[object]:
    """Every plugin's callbacks for a hook, in the order in which Hermes obeys them."""
    if public := _find("iter_hook_callbacks", [_PLUGINS]):
        return list(public(hook_name))
    hooks = getattr(_require("get_plugin_manager", [_PLUGINS])(), "_hooks", None)
    if not isinstance(hooks, Mapping):
        raise UnknownHermesError("iter_hook_callbacks")
    return list(hooks.get(hook_name, ()))
