"""The sockets by which a running supervisord gives itself away."""

from contextlib import suppress

from ....ports import Host, HostError
from ....ports.host import reading

SET_IT = "set `config` under [supervisord] in config.toml"
"""The next step wherever no daemon, or the wrong one, is found."""


def bound_sockets(host: Host) -> list[str]:
    """The Unix sockets that may be a daemon's, which binds its socket under a name that ends in its PID."""
    with suppress(HostError):
        table = reading(host, "supervisord", "sockets").tail("/proc/net/unix", limit=4 << 20, scrub=_likely_sockets)
        return _likely_sockets(table.text).split()
    return []


def _likely_sockets(table: str) -> str:
    paths = (line.rpartition(" ")[2] for line in table.split("\n") if " /" in line)
    likely = (one for one in paths if one[:1] == "/" and ("supervisor" in one or one.rpartition(".")[2].isdecimal()))
    return "\n".join(f" {path}" for path in likely)
