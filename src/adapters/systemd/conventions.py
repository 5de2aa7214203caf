"""What follows from a unit's name and program."""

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
    """Some units are essential, some come and go on demand, and some exit codes are special."""
    ending = service.last_exit
    if ending and not ending.reason and (reason := exit_reason(ending.code)):
        service = evolve(service, last_exit=evolve(ending, reason=reason))
    names = (name.removesuffix(_SUFFIX) for name in (service.name, *service.aliases))
    program = posixpath.basename(service.program.path or "")
    essential = any(map(_ESSENTIAL_NAMES.fullmatch, names)) or program in _ESSENTIAL_PROGRAMS
    template, at, _ = service.name.partition("@")
    return evolve(
        service,
        groups=(f"{template}{_SUFFIX}", f"{template}@{_SUFFIX}") if at else service.groups,
        essential=essential,
        on_demand=_ON_DEMAND.fullmatch(service.name) is not None,
    )
