"""What follows from a unit's name and program, whoever lists it."""

import posixpath
import re

from attrs import evolve

from ...domain.logs.systemd_dialect import exit_reason
from ...domain.services.identity import Scope, ServiceId
from ...domain.services.service import Service

_SUFFIX = ".service"
# Remote logins, the bus and the journal. Without them a mistake can be neither undone nor seen.
_ESSENTIAL_NAMES = re.compile(r"(?:sshd?|dbus|dbus-broker|systemd-journald)(?:@.*)?")
_ESSENTIAL_PROGRAMS = ("sshd", "dropbear", "dbus-daemon", "dbus-broker-launch", "systemd-journald")
# What logins bring and take away, and the commands that `systemd-run` was given no name for.
_ON_DEMAND = re.compile(r"(?:user|getty|autovt|serial-getty|container-getty)@.*|run-[pru][\da-f]+(?:-i\d+)?\.service")
_HEALTH_CHECK = re.compile(r"[\da-f]{64}(?:-startup)?(?:-[\da-f]+)?\.service")


def is_a_health_check(unit_name: str) -> bool:
    """Podman runs a container's health check as a unit named after the container's id. That is no service."""
    return _HEALTH_CHECK.fullmatch(unit_name) is not None


def key_of(unit_name: str, scope: Scope) -> str:
    return ServiceId(supervisor="systemd", name=unit_name, scope=scope).key


def with_unit_conventions(service: Service) -> Service:
    """A service with a scope may be named without `.service`. Some units are essential, and some exit codes special.

    This is applied to a caller's own supervisors too, which have always been able to count on all three.
    """
    is_unit, ending = service.supervisor == "systemd", service.last_exit
    if is_unit and ending and not ending.reason and (reason := exit_reason(ending.code)):
        service = evolve(service, last_exit=evolve(ending, reason=reason))
    if service.scope is None or service.optional_suffix:
        return service
    names = (name.removesuffix(_SUFFIX) for name in (service.name, *service.aliases))
    program = posixpath.basename(service.program.path or "")
    essential = any(map(_ESSENTIAL_NAMES.fullmatch, names)) or program in _ESSENTIAL_PROGRAMS
    template, at, _ = service.name.partition("@")
    return evolve(
        service,
        optional_suffix=_SUFFIX,
        groups=(f"{template}{_SUFFIX}", f"{template}@{_SUFFIX}") if at else service.groups,
        essential=service.essential or (is_unit and essential),
        on_demand=service.on_demand or (is_unit and _ON_DEMAND.fullmatch(service.name) is not None),
    )
