"""`nurse check`, `nurse alerts`, `nurse mute` and `nurse unmute`."""

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...domain import News
from ...nurse import Nurse
from ...presentation.news import delivery_json, mute_json, news_json, render_mutes, render_news, render_receipts
from ...presentation.scheduling import render_setup, render_setup_plan, setup_json
from . import streams
from .console import Console, can_approve

if TYPE_CHECKING:
    from ...domain import AlertSetup, Delivery


def check(options: Namespace, console: Console) -> int:
    def print_news(news: Sequence[News]) -> None:
        result = {"success": True, "changes": [news_json(one, console.reader) for one in news], "warnings": []}
        console.report(result, _news_text(news, console))

    if options.notify:
        return _report(Nurse.local().notify(include_system_units=options.system, command=console.command), console)
    Nurse.local().check(include_system_units=options.system, deliver=print_news)
    return 0


def send_test(options: Namespace, console: Console) -> int:
    delivery = Nurse.local().test_alerts()
    return _report(delivery, console, "\n".join(render_receipts(delivery)))


def _report(delivery: "Delivery", console: Console, receipts: str = "") -> int:
    """Print a delivery.

    A check prints its news and not its receipts, so that a journal has the news and cron mails nothing else.
    """
    result = delivery_json(delivery, console.reader)
    status = console.report(result, receipts or _news_text(delivery.news, console))
    if not delivery.complete and not console.as_json:
        streams.write("stderr", f"{console.command}: {result['error']} {result['next_step']}")
    return status


def _news_text(news: Sequence[News], console: Console) -> str:
    return "\n".join(render_news(one, console.reader) for one in news)


def set_up(options: Namespace, console: Console) -> int:
    def ask(plan: "AlertSetup") -> bool:
        return console.approves(f"{render_setup_plan(plan, console.style)}\n", "Install it?", yes=options.yes)

    setup = Nurse.local().set_up_alerts(via=options.via, approver=ask if can_approve(options) else None)
    if setup.outcome == "planned":
        console.show_plan(f"{render_setup_plan(setup, console.style)}\n")
    was_shown = setup.outcome in ("planned", "declined", "installed")
    return console.report(
        setup_json(setup, console.reader), render_setup(setup, console.style), () if was_shown else None
    )


def remove(options: Namespace, console: Console) -> int:
    removal = Nurse.local().remove_alerts()
    return console.report(setup_json(removal, console.reader), render_setup(removal, console.style))


def mute(options: Namespace, console: Console) -> int:
    nurse = Nurse.local()
    if options.service is None:
        mutes = nurse.mutes()
        result = {"success": True, "mutes": list(map(mute_json, mutes)), "warnings": []}
        return console.report(result, render_mutes(mutes))
    made = nurse.mute(options.service, options.duration)
    return console.report({"success": True, **mute_json(made), "warnings": []}, render_mutes([made]))


def unmute(options: Namespace, console: Console) -> int:
    ended = Nurse.local().unmute(options.service)
    return console.report({"success": True, **mute_json(ended), "warnings": []}, f"{ended.service} is no longer muted.")
