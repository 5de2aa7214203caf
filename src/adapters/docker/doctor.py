"""What doctor says of the running containers: whether they would survive a reboot, and whether their logs are kept."""

from collections.abc import Sequence

from ...domain.quantities import first_few
from ...domain.reports import DoctorItem
from ...domain.services.service import Service
from .listing import ContainerHandle

_NAMED = 5


def examine(services: Sequence[Service]) -> list[DoctorItem]:
    running = {x.name: x.handle.container for x in services if x.active and isinstance(x.handle, ContainerHandle)}
    if not running:
        return []
    lasting = {name: one for name, one in running.items() if not (one.place.one_off or one.removes_itself)}
    lost = [name for name, one in lasting.items() if one.policy not in ("always", "unless-stopped")]
    silent = [name for name, one in running.items() if one.log_driver == "none"]
    reboot = (
        f"Docker would not start {first_few(lost, _NAMED)} after a reboot. Unless a unit does, set "
        "`restart: unless-stopped`, or run `docker update --restart unless-stopped NAME`."
    )
    logs = f"The log driver of {first_few(silent, _NAMED)} is `none`, so there is no log to judge. Use `local`."
    return [
        DoctorItem("docker reboot", "off", reboot)
        if lost
        else DoctorItem("docker reboot", "ok", "The engine starts the running containers again when it starts."),
        *([DoctorItem("docker logs", "off", logs)] if silent else []),
    ]
