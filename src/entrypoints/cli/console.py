"""Where a command's output goes, and how it puts a question to a person."""

import io
import json
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from ...domain import NurseError, redact
from ...presentation.results import Json, error_json
from ...presentation.style import style_for
from . import streams


class Console:
    """Prints results as text or JSON, for someone who calls nurse `command`.

    Every method that prints raises OutputError if it cannot.
    """

    def __init__(self, *, as_json: bool, command: str) -> None:
        self.as_json = as_json
        self.command = command
        self.status = 0
        """The exit status that goes with the latest result, whether or not that could be printed."""
        self._reported = False
        terminal = streams.is_terminal("stdout")
        colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        columns = 0
        with suppress(OSError):
            columns = os.get_terminal_size(sys.stdout.fileno()).columns if terminal else 0
        self.style = style_for(command, colour=colour, width=min(max(columns, 60), 100) if columns else 80)
        self.reader = self.style.reader

    def run(self, handler: Callable[[Namespace, "Console"], int], options: Namespace) -> int:
        """The exit status of a command. A NurseError is printed."""
        streams.require_open("stdout")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # A log's characters may not exist in cron's locale.
        try:
            if sys.stdin is None and (options.command in ("mcp", "serve") or getattr(options, "log", None) == "-"):
                raise NurseError("Standard input cannot be read: it is closed.", "Connect it to a pipe or a file.")
            with _logging_to_stderr(options.verbose):
                return handler(options, self)
        except NurseError as error:
            return self.fail(error)

    def report(self, result: Json, text: str, warnings: Iterable[str] | None = None, *, status: int = 0) -> int:
        """Print one of the two forms, and return the exit status. A result without success has at least 1.

        Text is followed by the result's warnings, or else by these `warnings`, which are yet to be rendered.
        """
        self.status, self._reported = status or int(not result["success"]), True
        if self.as_json:
            streams.write("stdout", json.dumps(result, indent=2))
            return self.status
        if text:
            streams.write("stdout", text)
        for warning in dict.fromkeys(result["warnings"] if warnings is None else map(self.reader, warnings)):
            streams.write("stderr", f"warning: {warning}")
        return self.status

    def fail(self, error: NurseError, status: int = 1) -> int:
        """Print an error, and return the exit status. JSON output stays one document."""
        self.status = status
        if self.as_json and not self._reported:
            return self.report(error_json(error, self.reader), "", status=status)
        streams.write("stderr", f"{self.command}: {self.reader(str(error))}")
        return self.status

    def show_plan(self, plan: str) -> None:
        """Print a plan about which nobody is asked. JSON has it in the result."""
        if not self.as_json:
            streams.write("stdout", plan)

    def approves(self, plan: str, question: str, *, yes: bool) -> bool:
        """Show a plan and, unless `yes` was given, put the question on the terminal."""
        if yes:
            self.show_plan(plan)
            return True
        streams.write("stderr", f"{plan}\n{question} [y/N] ", end="")
        try:
            return sys.stdin.readline().strip().lower() in ("y", "yes")
        except KeyboardInterrupt:
            return False


def can_approve(options: Namespace) -> bool:
    """Whether there is a yes already, or a terminal on which to ask for one."""
    return options.yes or streams.is_terminal("stdin")


class _VerboseHandler(logging.Handler):
    """A record can quote a name or an error from outside, so it is redacted like anything else that is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(streams.OutputError):
            streams.write("stderr", f"{record.relativeCreated:6.0f} ms  {redact(self.format(record))}")


@contextmanager
def _logging_to_stderr(verbose: bool) -> Iterator[None]:
    """Show what the package logs, if `verbose`. Everything is put back afterwards, since the process may be Hermes'."""
    package, handler = logging.getLogger(__name__.rpartition(".entrypoints.")[0]), _VerboseHandler()
    level = package.level
    if verbose:
        package.addHandler(handler)
        package.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        package.removeHandler(handler)
        package.setLevel(level)
