"""Whether there is any sign of pm2 on this machine."""

from ...domain.errors import NoTraceError
from ...domain.redaction import one_line
from ...ports import Host
from ..machine.pm2_home import own_home
from ..machine.presence import is_missing


def look_for_pm2(host: Host) -> None:
    """Raises NoTraceError if the caller has no pm2 home, and no variable says where pm2 is."""
    variables, home = host.caller().variables, own_home(host)
    if not (variables.get("PM2_HOME") or variables.get("PM2_DAEMON_RPC_PORT")) and is_missing(host, home):
        raise NoTraceError(f"No pm2 daemon is running in {one_line(home)}.", "If yours is elsewhere, set PM2_HOME.")
