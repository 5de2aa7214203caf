"""What doctor says of supervisord: whether its main log can be read, and what it would not start again."""

from collections.abc import Sequence

from ...domain.quantities import first_few
from ...domain.redaction import one_line
from ...domain.reports import DoctorItem
from ...domain.services.service import Service
from .listing import handle_of

_NAMED = 5
_MEND_THE_LOG = "A crash loop then goes unseen. Under [supervisord], set `logfile` to a file and `loglevel` to `info`."


def examine(services: Sequence[Service]) -> list[DoctorItem]:
    if not (running := [one for one in services if one.active]):
        return []
    fault = handle_of(running[0]).look.main_log.fault
    lost = [one.name for one in running if not handle_of(one).section.starts_at_boot]
    return [
        DoctorItem("supervisord log", "fail", one_line(f"{fault} {_MEND_THE_LOG}", 600))
        if fault
        else DoctorItem("supervisord log", "ok", "Readable."),
        DoctorItem("autostart", "off", f"supervisord would not start {first_few(lost, _NAMED)}. Set `autostart=true`.")
        if lost
        else DoctorItem("autostart", "ok", "supervisord starts whatever runs now when it starts."),
    ]
