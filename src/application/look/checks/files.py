"""Whether a path exists, who owns it, and whether a lock's holder lives."""

import re

from ....domain.diagnosis.findings import Check
from .context import CheckContext, ownership


def file_missing(context: CheckContext) -> Check | None:
    """Whether the file is still missing."""
    subject = context.finding.subject
    # systemd does not say which environment file it could not load.
    paths = context.service.program.environment_files if context.mentions("environment file") else ()
    if subject is not None and not paths:
        if not subject.startswith("/") and context.mentions("cannot find module"):
            return None  # That is relative to the importing file, not to the working directory.
        paths = (context.absolute(subject),)
    for path in paths:
        if context.stat(path) is None:
            return Check(status="confirmed", detail=f"{path} does not exist; {context.nearest(path)[0]} does.")
    if not paths:
        return None
    return Check(status="cleared", detail=f"{paths[0]} exists now ({ownership(context.host.stat(paths[0]))}).")


def permission_denied(context: CheckContext) -> Check | None:
    """Who owns the path, and whether its mode shuts the service's user out."""
    if context.finding.subject is None:
        return None
    wanted = context.absolute(context.finding.subject)
    path, info = context.nearest(wanted)
    user = context.service.program.user
    detail = f"{path} has {ownership(info)}" + (f", and the service runs as {user}." if user else ".")
    # Groups, ACLs and sandboxes are not read, so only a mode that shuts out all but the owner settles it.
    needed = 0o066 if path == wanted else 0o022
    shut_out = user not in (None, "root", info.owner) and not info.mode & needed
    return Check(status="confirmed" if shut_out else "observed", detail=detail)


def lock_held(context: CheckContext) -> Check | None:
    """Whether the lock or pid file is still there, and whether the process that it names is."""
    subject = context.finding.subject
    if subject is None or not subject.lower().endswith((".pid", "lock")):
        return None
    path = context.absolute(subject)
    if context.stat(path) is None:
        return Check(status="cleared", detail=f"{path} is gone.")
    pid = _first_number(context.host.tail(path, limit=4096, scrub=_first_number).text)
    if not pid or context.stat("/proc/1") is None:
        return Check(status="observed", detail=f"{path} is still there.")
    if int(pid) == context.service.pid and not context.service.down_or_looping:
        return Check(status="cleared", detail=f"It holds {path} itself now.")
    if context.stat(f"/proc/{pid}") is None:
        return Check(status="confirmed", detail=f"{path} is stale: it names PID {pid}, and there is no such process.")
    return Check(status="confirmed", detail=f"{path} names PID {pid}, which is running.")


def _first_number(text: str) -> str:
    found = re.match(r"\s*(\d{1,7})\s*(?:\n|$)", text)
    return found[1] if found else ""
