"""Whether a path exists, who owns it, and whether a lock's holder lives."""

import re

from ...domain.diagnosis.findings import Check
from .scene import Scene, ownership


def file_missing(scene: Scene) -> Check | None:
    subject = scene.finding.subject
    # systemd does not say which environment file it could not load.
    paths = scene.service.program.environment_files if scene.mentions("environment file") else ()
    if subject is not None and not paths:
        if not subject.startswith("/") and scene.mentions("cannot find module"):
            return None  # That is relative to the importing file, not to the working directory.
        paths = (scene.absolute(subject),)
    for path in paths:
        if scene.look(path) is None:
            return Check(status="confirmed", detail=f"{path} does not exist; {scene.nearest(path)[0]} does.")
    if not paths:
        return None
    return Check(status="cleared", detail=f"{paths[0]} exists now ({ownership(scene.host.stat(paths[0]))}).")


def permission_denied(scene: Scene) -> Check | None:
    if scene.finding.subject is None:
        return None
    wanted = scene.absolute(scene.finding.subject)
    path, info = scene.nearest(wanted)
    user = scene.service.program.user
    detail = f"{path} has {ownership(info)}" + (f", and the service runs as {user}." if user else ".")
    # Groups, ACLs and sandboxes are not read, so only a mode that shuts out all but the owner settles it.
    needed = 0o066 if path == wanted else 0o022
    shut_out = user not in (None, "root", info.owner) and not info.mode & needed
    return Check(status="confirmed" if shut_out else "observed", detail=detail)


def lock_held(scene: Scene) -> Check | None:
    subject = scene.finding.subject
    if subject is None or not subject.lower().endswith((".pid", "lock")):
        return None
    path = scene.absolute(subject)
    if scene.look(path) is None:
        return Check(status="cleared", detail=f"{path} is gone.")
    pid = _first_number(scene.host.tail(path, limit=4096, scrub=_first_number).text)
    if not pid or scene.look("/proc/1") is None:
        return Check(status="observed", detail=f"{path} is still there.")
    if scene.look(f"/proc/{pid}") is None:
        return Check(status="confirmed", detail=f"{path} is stale: it names PID {pid}, and there is no such process.")
    return Check(status="confirmed", detail=f"{path} names PID {pid}, which is running.")


def _first_number(text: str) -> str:
    found = re.match(r"\s*(\d{1,7})\s*(?:\n|$)", text)
    return found[1] if found else ""
