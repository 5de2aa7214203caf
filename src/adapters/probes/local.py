"""The Prober for this machine. Each kind of probe is imported when it is first needed."""

import logging

from ...domain.health.probes.values import Answer, Probe

_LOG = logging.getLogger(__name__)


def try_probe(probe: Probe) -> Answer:
    try:
        answer = _try(probe)
    except Exception as error:  # Its message may quote the target, so neither that nor a traceback is kept.
        answer = Answer("not_run", f"trying {probe.shown} raised {type(error).__name__}")
    _LOG.debug("probe of %s: %s", probe.shown, answer.detail or answer.outcome)
    return answer


def _try(probe: Probe) -> Answer:
    if probe.kind == "http":
        from .web import try_url

        return try_url(probe)
    if probe.kind == "tcp":
        from .connections import try_port

        return try_port(probe)
    from .commands import try_command

    return try_command(probe)
