"""`nurse repair`, `nurse approve` and `nurse history`."""

from argparse import Namespace
from contextlib import suppress
from functools import partial

from ...domain import NurseError, Plan, Refusal, Repair
from ...nurse import Nurse
from ...presentation.repairs import history_json, render_history, render_plan, render_repair, repair_json
from . import streams
from .console import Console, can_approve
from .reading import nurse_for
from .streams import OutputError

_NO_TERMINAL = Refusal(
    "There is no terminal on which to ask a person, so nothing was changed.",
    "Run this in a terminal. An operator's own script may pass --yes.",
)


def repair(options: Namespace, console: Console) -> int:
    nurse = nurse_for(options)
    if options.plan or options.replay is not None:
        return _show_plan(nurse.repair(options.service, options.action, asked_by="nurse repair --plan"), console)
    approver, asked_by = partial(_ask, options, console), _asked_by(options)
    return _report(
        nurse.repair(
            options.service, options.action, confirm=True, approver=approver, asked_by=asked_by, progress=_progress
        ),
        console,
    )


def approve(options: Namespace, console: Console) -> int:
    if not can_approve(options):  # Finding this out later would spend the token.
        raise NurseError(_NO_TERMINAL.reason, _NO_TERMINAL.next_step)
    approver, asked_by = partial(_ask, options, console), _asked_by(options)
    return _report(
        Nurse.local().carry_out(options.token, approver=approver, asked_by=asked_by, progress=_progress), console
    )


def history(options: Namespace, console: Console) -> int:
    warnings: list[str] = []
    records = Nurse.local().history(options.service, limit=options.limit, warn=warnings.append)
    return console.report(history_json(records, map(console.reader, warnings)), render_history(records, console.style))


def _asked_by(options: Namespace) -> str:
    return f"nurse {options.command}{' --yes' if options.yes else ''}"


def _show_plan(result: Repair, console: Console) -> int:
    plan = result.plan
    if plan is None or not result.success:
        return _report(result, console)
    step = "Nothing has changed." + (
        f" To go ahead, run `{console.command} approve {plan.token}`." if plan.token else ""
    )
    shown = repair_json(result, console.reader) | {"next_step": step, "token": plan.token}
    return console.report(shown, f"{render_plan(plan, console.style)}\n\n{step}", ())


def _ask(options: Namespace, console: Console, plan: Plan) -> bool | Refusal:
    """The Approver: shows the plan, and asks on the terminal unless `--yes` was given."""
    text = render_plan(plan, console.style)
    try:
        if not can_approve(options):
            console.show_plan(text)
            return _NO_TERMINAL
        return console.approves(text, f"\n{plan.action} {plan.service.key}?", yes=options.yes)
    except OutputError as error:
        reason = f"The plan could not be shown, so nothing was changed. {error}"
        return Refusal(reason, "Run it again where its output can be seen.")


def _progress(message: str) -> None:
    if streams.is_terminal("stderr"):
        with suppress(OutputError):
            streams.write("stderr", f"\r\x1b[K{message}", end="")


def _report(result: Repair, console: Console) -> int:
    _progress("")
    shown = result.plan.warnings if result.plan else ()
    warnings = [warning for warning in result.warnings if warning not in shown]
    try:
        return console.report(repair_json(result, console.reader), render_repair(result, console.style), warnings)
    except OutputError as error:
        # Status 1 alone would suggest that nothing was done.
        message = f"{error} The repair's outcome was: {result.outcome}."
        raise OutputError(message, reader_left=error.reader_left) from error
