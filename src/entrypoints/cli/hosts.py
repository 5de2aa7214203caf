"""`nurse hosts` and `nurse hosts install`."""

from argparse import Namespace

from ...domain import Installation
from ...nurse import Nurse
from ...presentation import hosts as words
from .console import Console, can_approve


def show(options: Namespace, console: Console) -> int:
    statuses = Nurse.local().hosts()
    return console.report(words.hosts_json(statuses, console.reader), words.render_hosts(statuses, console.style))


def install(options: Namespace, console: Console) -> int:
    def ask(plan: Installation) -> bool:
        return console.approves(words.render_installation_plan(plan, console.style), "Copy it?", yes=options.yes)

    done = Nurse.local().install_on(options.name, approver=ask if can_approve(options) else None)
    if done.outcome == "planned":
        console.show_plan(words.render_installation_plan(done, console.style))
    return console.report(
        words.installation_json(done, console.reader), words.render_installation(done, console.style), ()
    )
