"""Who holds a port that was taken, and whether anyone listens on one that refused."""

import re

from ....domain.diagnosis.findings import Check
from ....domain.diagnosis.judging import LOCAL_ADDRESS
from ....ports.sockets import Listener
from .context import CheckContext


def port_in_use(context: CheckContext) -> Check | None:
    """Who listens on the port now."""
    port = context.finding.subject or ""
    if not port.isdecimal() or not 0 < int(port) < 65536:
        return None
    listeners = sorted(context.sockets.listeners(int(port)), key=lambda listener: not listener.tcp)
    if not listeners and (publisher := _publisher(context, int(port))) not in (None, context.service.key):
        return Check(status="confirmed", detail=f"Port {port} is held by the container {publisher}.")
    if not listeners:
        # One that is up and has not taken the free port is no better off until it is restarted.
        waiting = context.finding.course == "repeating"
        return Check(status="observed" if waiting else "cleared", detail=f"Nothing listens on port {port} now.")
    words, owner = _holder(context, listeners[0], int(port))
    if owner == context.service.key and not context.service.down_or_looping:
        return Check(status="cleared", detail=f"It holds port {port} itself now.")
    return Check(status="confirmed", detail=f"Port {port} is held by {words}.")


def dependency_unreachable(context: CheckContext) -> Check | None:
    """Whether anything listens at the address, if it is on this machine."""
    subject = context.finding.subject
    if subject is None or context.finding.subject_kind != "address":
        return None
    local = re.fullmatch(LOCAL_ADDRESS, subject)
    if local is None or not 0 < int(local[2]) < 65536:
        return Check(status="unchecked", detail=f"{subject} was not tried: nurse makes no network connection.")
    name, port = (local[1] or "localhost").strip("[]"), local[2]
    tcp = not context.mentions(" udp")
    listeners = [listener for listener in context.sockets.listeners(int(port)) if listener.tcp == tcp]
    if not listeners and (publisher := _publisher(context, int(port))):
        return Check(status="observed", detail=f"Port {port} is published by the container {publisher}.")
    if not listeners:
        return Check(status="confirmed", detail=f"Nothing listens on local port {port}.")
    reachable = [listener for listener in listeners if _serves(listener.address, name)]
    holder = _holder(context, (reachable or listeners)[0], int(port))[0]
    if not reachable:
        detail = f"Port {port} is served by {holder}, but only on {listeners[0].address}, not on {name}."
        return Check(status="confirmed", detail=detail)
    # A listener cures a refusal. It says nothing about a timeout or a reset.
    cured = context.mentions("refused", "errno 111", "couldn't connect")
    return Check(status="cleared" if cured else "observed", detail=f"Port {port} is served now, by {holder}.")


def _serves(bound: str, wanted: str) -> bool:
    if wanted in ("localhost", "0.0.0.0", "::"):
        return bound in ("*", "0.0.0.0", "::", "127.0.0.1", "::1")
    return bound in ("*", wanted, f"::ffff:{wanted}", "::" if ":" in wanted else "0.0.0.0")


def _publisher(context: CheckContext, port: int) -> str | None:
    """The key of the running container that publishes a port. The kernel may forward it, with nothing listening."""
    for service in context.neighbours():
        if any(one.container and port in one.ports for one in service.instances or (service,)):
            return service.key
    return None


def _holder(context: CheckContext, listener: Listener, port: int) -> tuple[str, str | None]:
    """The listener in words, and the key of the service that it belongs to."""
    if (listener.pid is None or listener.forwards) and (publisher := _publisher(context, port)):
        return f"the container {publisher}", publisher
    if listener.pid is None:
        return "a process that this user cannot identify", None
    process = f"{(listener.program or '').partition(' ')[0]}, PID {listener.pid}"
    if listener.stands_in is not None:
        return f"{listener.stands_in} (PID {listener.pid})", None
    lineage = context.sockets.lineage(listener.pid)
    keys = [
        service.key
        for service in context.neighbours()
        if any(one.pid in lineage.pids for one in (service, *service.instances))
    ]
    keys += reversed(lineage.units)
    return (f"{keys[0]} ({process})", keys[0]) if keys else (f"{process}, which is no service", None)
