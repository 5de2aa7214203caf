"""The Prober for this machine, and its command probes."""

import logging
import os

from ...domain.health.probes import Answer, Probe
from ...domain.services.exits import signal_name
from ..machine.children import Child
from .connections import try_port

_LOG = logging.getLogger(__name__)

_INSIDE_A_PROBE = "NURSE_IN_PROBE"
"""Set for the command. One that calls nurse would otherwise be run again by it, without end."""
_COULD_NOT_RUN = (126, 127)
"""What a shell, `env` or `timeout` exits with when the program that it was to run is missing or not executable."""


def try_probe(probe: Probe) -> Answer:
    try:
        answer = {"http": _try_url, "tcp": try_port, "command": _try_command}[probe.kind](probe)
    except Exception as error:  # Its message may quote the target, so neither that nor a traceback is kept.
        answer = Answer("not_run", f"trying {probe.shown} raised {type(error).__name__}")
    _LOG.debug("probe of %s: %s", probe.shown, answer.detail or answer.outcome)
    return answer


def _try_url(probe: Probe) -> Answer:
    from .web import try_url  # http.client and ssl take 20 ms to load.

    return try_url(probe)


def _try_command(probe: Probe) -> Answer:
    """Exit code 0 passes."""
    if os.environ.get(_INSIDE_A_PROBE):
        return Answer("not_run", "this nurse was itself started by a probe")
    try:
        child = Child(probe.target, env={_INSIDE_A_PROBE: "1"}, cwd="/", heard=False)
    except FileNotFoundError:
        where = "" if "/" in probe.shown else " on nurse's PATH"
        return Answer("not_run", f"{probe.shown} was not found{where}")
    except OSError as error:
        return Answer("not_run", f"{probe.shown} could not be started ({error.strerror})")
    try:
        code = child.exit_code(probe.timeout_seconds)
    finally:
        child.end(group=True)  # Whatever it left running goes with it.
    if code is None:
        return Answer("failed", f"{probe.shown} did not finish within {probe.timeout_seconds:g} s")
    if code in _COULD_NOT_RUN:
        return Answer("not_run", f"{probe.shown} exited with code {code}, which means that a program could not be run")
    if code < 0:
        return Answer("failed", f"{probe.shown} was ended by {signal_name(-code)}")
    return Answer("failed", f"{probe.shown} exited with code {code}") if code else Answer("passed")
