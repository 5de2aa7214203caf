"""What the way a run ended says about its cause, apart from its log."""

import re
from collections.abc import Iterator

from attrs import frozen

from ..services.exits import Exit, ExitReason, signal_name
from .rules import Profile
from .weights import Weight

_BY_REASON: dict[ExitReason | None, str] = {
    "memory": "out_of_memory",
    "start_timeout": "start_timeout",
    "watchdog": "watchdog_timeout",
    "exec": "exec_failed",
    "bad_definition": "config_invalid",
}
# From sysexits.h. Its other codes say nothing that a cause does.
_BY_CONVENTION: dict[int | None, str] = {
    64: "bad_arguments",
    66: "file_missing",
    68: "dependency_unreachable",
    69: "dependency_unreachable",
    77: "permission_denied",
    78: "config_invalid",
}
_SIGNAL_BY_NUMBER = r"(?i)\bsignal:? [\[(]?(\d\d?)\b|\b(?:code|status):? [\[(]?(1[34]\d)\b"
_ABORTS = ("SIGABRT", "SIGTRAP")


@frozen
class ExitClue:
    """A cause that an exit points to. `weight` is its base confidence, and `subject` the signal, if one is the clue."""

    cause: str
    weight: Weight
    subject: str | None = None


def exit_clues(ending: Exit) -> Iterator[ExitClue]:
    """The causes that an exit points to, whichever supervisor reported it."""
    if ending.reason == "exec" and ending.code:
        yield ExitClue("exec_failed", Weight.TELLING_EXIT)
    elif ending.reason in _BY_REASON:
        yield ExitClue(_BY_REASON[ending.reason], Weight.SUPERVISOR_REASON)
    elif ending.code in (126, 127) and ending.failed:
        yield ExitClue("exec_failed", Weight.SHELL_EXIT_CODE)
    elif ending.code in _BY_CONVENTION and ending.failed:
        yield ExitClue(_BY_CONVENTION[ending.code], Weight.CONVENTIONAL_EXIT_CODE)
    if signal := _fatal_signal(ending):
        yield ExitClue("killed_by_signal", Weight.ABORT_SIGNAL if signal in _ABORTS else Weight.FATAL_SIGNAL, signal)


def fits(profile: Profile, ending: Exit | None) -> bool:
    """Whether a cause can end a run in this way. A refused connection, for one, sends nobody a SIGKILL."""
    signal = _fatal_signal(ending) if ending else None
    return signal is None or signal in _ABORTS or signal in profile.signals or "kills" in profile.traits


def describe(ending: Exit) -> tuple[str, ...]:
    """The supervisor's words on the ending, or else the bare fact."""
    if ending.evidence:
        return ending.evidence
    if ending.signal:
        return (f"ended by {ending.signal}",)
    return () if ending.code is None else (f"exited with code {ending.code}",)


def signal_in(text: str) -> str | None:
    """The signal that a line gives by its number, by a shell's exit code for it, or by a shell's word for it."""
    if found := re.search(_SIGNAL_BY_NUMBER, text):
        return signal_name(int(found[1]) if found[1] else int(found[2]) - 128)
    words = {"Killed": "SIGKILL", "signal: killed": "SIGKILL", "Terminated": "SIGTERM", "Aborted": "SIGABRT"}
    return next((signal for word, signal in words.items() if word in text), None)


def _fatal_signal(ending: Exit) -> str | None:
    """The signal that ended the run, also where a shell reported it as 128 plus its number."""
    if ending.reason == "stopped":
        return None
    if ending.code in (132, 134, 135, 136, 137, 139, 143):
        return signal_name(ending.code - 128)
    return ending.signal
