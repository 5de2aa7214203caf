"""Where a command's output goes."""

import json
import os
import sys
from collections.abc import Iterable

from ...domain.errors import NurseError
from ..text.reports import Style
from ..tools.results import Json, error_json


class Console:
    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        terminal = sys.stdout.isatty()
        colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        columns = os.get_terminal_size(sys.stdout.fileno()).columns if terminal else 0
        self.style = Style(colour, min(max(columns, 60), 100) if columns else 100)

    def report(self, result: Json, text: str, warnings: Iterable[str] | None = None) -> int:
        """Print one of the two forms, and return the exit status."""
        if self.as_json:
            print(json.dumps(result, indent=2))
        else:
            if text:
                print(text, flush=True)
            for warning in dict.fromkeys(result["warnings"] if warnings is None else warnings):
                print(f"warning: {warning}", file=sys.stderr)
        return 0 if result["success"] else 1

    def fail(self, error: NurseError) -> int:
        if not self.as_json:
            print(f"nurse: {error}", file=sys.stderr)
        return self.report(error_json(error), "")
