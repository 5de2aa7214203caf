"""Whether a path, or Linux's /proc, is there."""

from ...ports import Host, HostError


def is_missing(host: Host, path: str) -> bool:
    """Whether it is certain that nothing is there."""
    try:
        host.stat(path)
    except HostError as error:
        return error.kind == "missing"
    return False


def is_linux(host: Host) -> bool:
    """False only where it is certain that there is no /proc, as on macOS. A replay answers as its machine did."""
    return not is_missing(host, f"/proc/{host.caller().pid}")
