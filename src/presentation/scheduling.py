"""Setting up the checks and removing them, as text and as JSON."""

from ..domain.advice import Reader
from ..domain.alerts.schedule import AlertSetup, SetupOutcome
from .results import Json
from .style import Style

_NOT_DONE: dict[SetupOutcome, tuple[str, str]] = {
    "planned": (
        "There is no terminal on which to ask a person, so nothing was installed.",
        "Run this in a terminal, or pass --yes.",
    ),
    "declined": ("Nothing was installed.", "Run `nurse alerts setup` again when you want it."),
    "manual": (
        "There is no scheduler here that nurse can set up, so nothing was installed.",
        "Add this line with `crontab -e`:",
    ),
}
_DONE: dict[SetupOutcome, str] = {
    "installed": "Installed {what}. It checks every minute. Try the channels with `nurse alerts test`.",
    "unchanged": "Nothing was changed: {what} is installed already.",
    "removed": "Removed {what}. Its checks have stopped.",
    "absent": "Nothing that `nurse alerts setup` installs is here, so nothing was removed.",
}


def setup_json(setup: AlertSetup, reader: Reader) -> Json:
    result: Json = {
        "success": setup.outcome in _DONE,
        "outcome": setup.outcome,
        "what": setup.what or None,
        "files": [{"path": path, "text": text} for path, text in setup.files.items()],
        "commands": list(setup.commands),
        "crontab_line": setup.crontab_line,
        "warnings": list(map(reader, setup.warnings)),
    }
    if setup.outcome in _DONE:
        return result | {"detail": reader(_DONE[setup.outcome]).format(what=setup.what)}
    error, step = map(reader, _NOT_DONE[setup.outcome])
    return result | {"error": error, "next_step": f"{step} {setup.crontab_line}" if setup.crontab_line else step}


def render_setup_plan(plan: AlertSetup, style: Style) -> str:
    """What would be installed. Files and commands are never wrapped, so that they are shown exactly."""
    parts = [f"This installs {plan.what}."]
    parts += [f"{style.paint(f'Write {path}:', 'bold')}\n{_indented(text)}" for path, text in plan.files.items()]
    if commands := "\n".join(plan.commands):
        parts.append(f"{style.paint('Run:', 'bold')}\n{_indented(commands)}")
    return "\n\n".join([*parts, *(style.caution(one, "Warning: ") for one in plan.warnings)])


def render_setup(setup: AlertSetup, style: Style) -> str:
    if setup.outcome in _DONE:
        return style.advise(_DONE[setup.outcome].format(what=setup.what), "")
    return "\n\n".join(filter(None, [style.advise(" ".join(_NOT_DONE[setup.outcome]), ""), setup.crontab_line]))


def _indented(text: str) -> str:
    return "\n".join(f"    {line}".rstrip() for line in text.splitlines())
