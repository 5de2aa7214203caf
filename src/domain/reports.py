"""What `nurse doctor` and `nurse record` report."""

from typing import Literal

from attrs import frozen


@frozen
class DoctorItem:
    """Whether one thing works and, in `detail`, how to mend it. Something that is simply not in use is "off"."""

    name: str
    status: Literal["ok", "off", "fail"]
    detail: str


@frozen(kw_only=True)
class Recorded:
    """How many `services` a recording can diagnose, and the `warnings` about what could not be read."""

    services: int
    warnings: tuple[str, ...]
