"""The text of the service and the timer that run checks."""

from ...domain.alerts.schedule import JOB_NAME, TIME_LIMIT_MINUTES, CheckJob

SERVICE, TIMER = f"{JOB_NAME}.service", f"{JOB_NAME}.timer"
_AFTER_BOOT_MINUTES = 2
"""Longer than systemd's 90 s for a unit to start, so that what is still on its way up is not reported."""


def service_text(job: CheckJob) -> str:
    # systemd takes no quote or backslash in a program's path, and no $ can be escaped there, so env starts it.
    words = " ".join(_quoted(word).replace("$", "$$") for word in job.argv)
    variables = "\n".join(f"Environment={_quoted(assignment)}" for assignment in job.assignments)
    return f"""{_heading(job, SERVICE)}
[Unit]
Description=Send alerts about services that went down or came back

[Service]
Type=oneshot
{variables}
ExecStart=/usr/bin/env {words}
TimeoutStartSec={TIME_LIMIT_MINUTES}min
SyslogIdentifier={JOB_NAME}
# The news quotes other services' errors, which in this unit's log would read as its own.
StandardOutput=null
StandardError=journal
"""


def timer_text(job: CheckJob) -> str:
    return f"""{_heading(job, TIMER)}
[Unit]
Description=Check services every minute

[Timer]
OnActiveSec={_AFTER_BOOT_MINUTES}min
OnUnitActiveSec=1min
AccuracySec=1s

[Install]
WantedBy=timers.target
"""


def _heading(job: CheckJob, name: str) -> str:
    return f"{job.mark}\n# Setup may write it again, so put your own settings in {name}.d/."


def _quoted(text: str) -> str:
    """Printable text as one word of a setting, with nothing in it that reads as an escape or a specifier."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return escaped if all(char.isalnum() or char in "/=:._-" for char in text) else f'"{escaped}"'
