"""What the way a run ended says about its cause, apart from its log."""

from attrs import frozen

from ..service import Exit, ExitReason, signal_name

_BY_REASON: dict[ExitReason | None, str] = {
    "memory": "out_of_memory",
    "start_timeout": "start_timeout",
    "watchdog": "watchdog_timeout",
    "exec": "exec_failed",
    "bad_definition": "config_invalid",
}
# 126 and 127 are a shell's; the others are systemd's CHDIR, EXEC, GROUP and USER.
_EXEC_CODES = {126: 0.55, 127: 0.55, 200: 0.9, 203: 0.9, 216: 0.9, 217: 0.9}
_EX_CONFIG = 78
_SELF_INFLICTED = ("SIGABRT", "SIGTRAP")
_EXPLAIN_A_SIGNAL = ("out_of_memory", "start_timeout", "watchdog_timeout", "killed_by_signal")


@frozen
class ExitClue:
    cause: str
    score: float
    subject: str | None = None


def fatal_signal(ending: Exit) -> str | None:
    """The signal that ended the run, also where a shell reported it as 128 plus its number."""
    if ending.reason == "stopped":
        return None
    if ending.code in (132, 134, 135, 136, 137, 139, 143):
        return signal_name(ending.code - 128)
    return ending.signal


def exit_clues(ending: Exit) -> list[ExitClue]:
    clues = []
    if ending.reason in _BY_REASON:
        clues.append(ExitClue(_BY_REASON[ending.reason], 0.98))
    elif ending.code in _EXEC_CODES and ending.failed:
        clues.append(ExitClue("exec_failed", _EXEC_CODES[ending.code]))
    elif ending.code == _EX_CONFIG and ending.failed:
        clues.append(ExitClue("config_invalid", 0.4))
    if signal := fatal_signal(ending):
        clues.append(ExitClue("killed_by_signal", 0.35 if signal in _SELF_INFLICTED else 0.7, signal))
    return clues


def plausibility(cause: str, ending: Exit | None) -> float:
    """How well an error in the log fits the ending: a refused connection sends nobody a SIGKILL."""
    signal = fatal_signal(ending) if ending else None
    if signal is None or signal in _SELF_INFLICTED or cause in _EXPLAIN_A_SIGNAL:
        return 1.0
    return 1.0 if (signal, cause) == ("SIGILL", "runtime_mismatch") else 0.6


def describe(ending: Exit) -> tuple[str, ...]:
    """The supervisor's words on the ending, or else the bare fact."""
    if ending.evidence:
        return ending.evidence
    if ending.signal:
        return (f"ended by {ending.signal}",)
    return () if ending.code is None else (f"exited with code {ending.code}",)
