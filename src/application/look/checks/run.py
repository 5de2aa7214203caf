"""Gives each finding the check for its cause."""

import posixpath
import re
from collections.abc import Callable

from attrs import evolve

from ....domain.diagnosis.findings import Check, Finding
from ....domain.diagnosis.judging import LOCAL_ADDRESS
from ....domain.redaction import one_line
from ....ports import HostError
from . import disk, files, ports, program
from .context import CheckContext

_CHECKS: dict[str, Callable[[CheckContext], Check | None]] = {
    "port_in_use": ports.port_in_use,
    "dependency_unreachable": ports.dependency_unreachable,
    "disk_full": disk.disk_full,
    "file_missing": files.file_missing,
    "permission_denied": files.permission_denied,
    "lock_held": files.lock_held,
    "exec_failed": program.exec_failed,
}
_CONTAINERS = ("docker", "docker-compose", "podman")
_ITS_OWN = "Its paths and addresses are a container's."
_ITS_LOCALHOST = " Unless it uses the host's network, localhost there is the container itself: name the other service."


def _is_about_a_container(context: CheckContext) -> bool:
    """Whether the finding's paths and addresses mean nothing on this machine. A published port is the machine's."""
    service, about_a_port = context.service, context.finding.cause == "port_in_use"
    if service.container is not None:
        return not (about_a_port and service.container.host_ports)
    return posixpath.basename(service.program.path or "") in _CONTAINERS and not about_a_port


def checked(context: CheckContext) -> Finding:
    """The finding with what the machine says of it. A check never changes a confidence or the ranking."""
    finding = context.finding
    if finding.cause not in _CHECKS:
        return finding
    if _is_about_a_container(context):
        is_local = finding.subject_kind == "address" and re.fullmatch(LOCAL_ADDRESS, finding.subject or "")
        return evolve(finding, check=Check(status="unchecked", detail=_ITS_OWN + _ITS_LOCALHOST * bool(is_local)))
    try:
        check = _CHECKS[finding.cause](context)
    except HostError as error:
        check = Check(status="unchecked", detail=f"This could not be checked: {error}.")
    return evolve(finding, check=check and evolve(check, detail=one_line(check.detail, 400)))
