"""`/nurse` in chat and `hermes nurse` in the shell. Neither calls a model."""

import argparse
import asyncio
import sys
from collections.abc import Iterator

from attrs import evolve

from ...domain.errors import NurseError
from ...domain.redaction import one_line
from ...domain.stalls.routes import choose
from ..cli.doctor import Item
from ..cli.main import main
from ..text.reports import Style, render_diagnosis, render_table
from .home import current_nurse
from .settings import Settings

_STYLE = Style(width=80)
_ROWS = 15
_HELP = "/nurse shows the services and diagnoses the worst problem. /nurse SERVICE diagnoses that one."


async def slash_command(text: str = "") -> str:
    """The gateway runs this on its event loop, so the work goes to a thread."""
    return await asyncio.to_thread(_reply, text.strip())


def _reply(text: str) -> str:
    # There is no `/nurse repair`: Hermes does not say who sent a slash command.
    if text in ("help", "--help") or text.startswith("repair "):
        return f"{_HELP} To repair one, ask the agent or run `hermes nurse repair`."
    try:
        report = _overview() if text in ("", "list", "triage") else _diagnosis(text.removeprefix("triage ").strip())
    except NurseError as error:
        return str(error)
    except Exception as error:
        return one_line(f"agent-nurse hit a fault of its own: {error!r}")
    return "```\n" + report.replace("```", "'''") + "\n```"


def _overview() -> str:
    nurse = current_nurse()
    table = nurse.list()
    parts = [render_table(table, _STYLE, limit=_ROWS), *table.warnings]
    if table.services and table.services[0].problem:
        parts.append(render_diagnosis(nurse.triage_all(evolve(table, services=table.services[:1]))[0], _STYLE))
    return "\n\n".join(parts)


def _diagnosis(name: str) -> str:
    diagnosis = current_nurse().triage(name)
    return "\n\n".join([render_diagnosis(diagnosis, _STYLE), *diagnosis.warnings])


def take_all_words(parser: argparse.ArgumentParser) -> None:
    """Everything after `hermes nurse`, options too, is for nurse's own parser."""
    parser.prefix_chars = "\0"
    parser._option_string_actions.clear()
    parser.add_argument("nurse_words", nargs=argparse.REMAINDER)


def shell_command(options: argparse.Namespace) -> None:
    sys.exit(main(options.nurse_words, host_items=_second_opinion_items))  # Hermes ignores a returned status.


def _second_opinion_items() -> Iterator[Item]:
    settings = Settings.load()
    leader = settings.leader()
    yield from (Item("routes", "fail", f"{fault}.") for fault in settings.faults)
    if not settings.routes:
        yield Item("routes", "off", "None is set, so a stuck agent gets no second opinion and nothing is sent.")
        return
    denied = settings.denied_capability()
    yield (
        Item("capabilities", "fail", f"{denied}.")
        if denied
        else Item("capabilities", "ok", "Both overrides are granted.")
    )
    chosen = choose(settings.routes, leader.model)
    if chosen is None:
        yield Item("routes", "off", f"None matches the default model, {leader.model}.")
    for route in settings.routes:
        obstacle = settings.unusable_peer(route, leader if route is chosen else None)
        peer = f"{route.peer_model} at {route.peer_provider}"
        good = f"route {route.position}: models with '{route.model_contains}' ask {peer}"
        yield Item("routes", "fail" if obstacle else "ok", one_line(f"{obstacle or good}."))
