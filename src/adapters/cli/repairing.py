"""`nurse repair` and `nurse history`."""

import sys
from argparse import Namespace

from ...domain.repair.values import Plan, Refusal
from ...nurse import Nurse
from ..text.repairs import render_history, render_plan, render_repair
from ..tools.repair_results import history_json, repair_json
from .console import Console

_NO_TERMINAL = Refusal(
    "There is no terminal on which to ask a person, so nothing was changed.",
    "Run this in a terminal. An operator's own script may pass --yes.",
)


def repair(options: Namespace, console: Console) -> int:
    def ask(plan: Plan) -> bool | Refusal:
        interactive = sys.stdin is not None and sys.stdin.isatty()
        asking = interactive and not options.yes
        if asking or not console.as_json:
            print(render_plan(plan, console.style), file=sys.stderr if asking else sys.stdout, flush=True)
        if not asking:
            return options.yes or _NO_TERMINAL
        print(f"\n{plan.action} {plan.service.key}? [y/N] ", end="", file=sys.stderr, flush=True)
        try:
            return sys.stdin.readline().strip().lower() in ("y", "yes")
        except KeyboardInterrupt:
            return False

    def progress(message: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\x1b[K{message}", end="", file=sys.stderr, flush=True)

    how = "nurse repair --yes" if options.yes else "nurse repair"
    result = Nurse.local().repair(
        options.service, options.action, confirm=True, approver=ask, asked_by=how, progress=progress
    )
    progress("")
    shown = result.plan.warnings if result.plan else ()
    warnings = [warning for warning in result.warnings if warning not in shown]
    return console.report(repair_json(result), render_repair(result, console.style), warnings)


def history(options: Namespace, console: Console) -> int:
    records = Nurse.local().history(options.service, limit=options.limit)
    return console.report(history_json(records), render_history(records, console.style))
