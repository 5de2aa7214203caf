"""`nurse serve`, `nurse mcp` and `nurse metrics`, whose output is for programs."""

import io
import os
import signal
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import cast

from ...domain import NurseError
from ...nurse import Nurse
from . import streams
from .console import Console


def serve(options: Namespace, console: Console) -> int:
    if streams.is_terminal("stdin"):
        raise NurseError(
            "`nurse serve` answers another nurse over ssh, in JSON, and has no use for a terminal.",
            "On the other machine, add this one under [hosts] in config.toml, and run `nurse hosts`.",
        )
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8", errors="replace")
    with suppress(ValueError):  # Only the main thread can.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A repair that has begun is seen through and recorded.
    try:
        return 0 if Nurse.local().serve(sys.stdin, sys.stdout, read_only=options.read_only) else 1
    except OSError as error:
        raise streams.failure("stdout", error) from error


def mcp(options: Namespace, console: Console) -> int:
    from ..mcp import load_server

    serve = load_server()
    try:
        serve(console.command)
    except* OSError as faults:
        fault: BaseException = faults
        while isinstance(fault, BaseExceptionGroup):
            fault = fault.exceptions[0]
        raise streams.failure("stdout", cast(OSError, fault)) from None
    return 0


def metrics(options: Namespace, console: Console) -> int:
    text = Nurse.local().metrics(include_system_units=options.system)
    if options.output not in (None, "-"):
        _replace(Path(options.output), text)
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The format is UTF-8, whatever cron's locale is.
    streams.write("stdout", text, end="")
    return 0


def _replace(path: Path, text: str) -> None:
    """Write the file in one step, and readable by all.

    The collector runs as another user, and must never see half of it.
    """
    if path.exists() and not path.is_file():
        raise NurseError(f"{path} is not a regular file.", "Name a file in the collector's folder, such as nurse.prom.")
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text)
        draft.chmod(0o644)
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise NurseError(
            f"Cannot write {path}: {error.strerror}.", "Name a file in a folder that you can write."
        ) from error
