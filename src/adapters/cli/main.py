"""The entry point."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module

from ...domain.errors import NurseError
from .arguments import parse
from .console import Console

# A command's module is loaded only when it runs, which keeps start-up short.
_COMMANDS = {
    "list": ("reading", "list_services"),
    "triage": ("reading", "triage"),
    "repair": ("repairing", "repair"),
    "history": ("repairing", "history"),
    "record": ("reading", "record"),
    "check": ("watching", "check"),
    "doctor": ("watching", "doctor"),
    "mcp": ("watching", "mcp"),
    "demo": ("reading", "demo"),
}


def main(argv: Sequence[str] | None = None, *, host_items: Callable[[], Iterable[object]] = tuple) -> int:
    """`host_items` gives what a host such as Hermes adds to `nurse doctor`."""
    options = parse(argv)
    options.host_items = host_items
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A log's characters may not exist in cron's locale.
    console = Console(as_json=options.json)
    module, function = _COMMANDS[options.command]
    try:
        status: int = getattr(import_module(f".{module}", __package__), function)(options, console)
        sys.stdout.flush()
    except NurseError as error:
        return console.fail(error)
    except BrokenPipeError:  # `nurse | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    return status
