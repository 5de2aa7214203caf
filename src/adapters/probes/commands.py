"""Runs a command as a probe, without a shell. Exit code 0 passes."""

import os
import signal
import subprocess
from contextlib import suppress

from ...domain.health.probes.values import Answer, Probe
from ...domain.services.exits import signal_name

_INSIDE_A_PROBE = "NURSE_IN_PROBE"
"""Set for the command. One that calls nurse would otherwise be run again by it, without end."""
_COULD_NOT_RUN = (126, 127)
"""What a shell, `env` or `timeout` exits with when the program that it was to run is missing or not executable."""


def try_command(probe: Probe) -> Answer:
    if os.environ.get(_INSIDE_A_PROBE):
        return Answer("not_run", "this nurse was itself started by a probe")
    try:
        process = subprocess.Popen(
            probe.target,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={**os.environ, _INSIDE_A_PROBE: "1"},
            start_new_session=True,
        )
    except FileNotFoundError:
        where = "" if "/" in probe.shown else " on nurse's PATH"
        return Answer("not_run", f"{probe.shown} was not found{where}")
    except OSError as error:
        return Answer("not_run", f"{probe.shown} could not be started ({error.strerror})")
    try:
        code = process.wait(probe.timeout_seconds)
    except subprocess.TimeoutExpired:
        return Answer("failed", f"{probe.shown} did not finish within {probe.timeout_seconds:g} s")
    finally:
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGKILL)  # Whatever it left running goes with it.
            process.wait(0.5)
    if code in _COULD_NOT_RUN:
        return Answer("not_run", f"{probe.shown} exited with code {code}, which means that a program could not be run")
    if code < 0:
        return Answer("failed", f"{probe.shown} was ended by {signal_name(-code)}")
    return Answer("failed", f"{probe.shown} exited with code {code}") if code else Answer("passed")
