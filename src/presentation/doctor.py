"""What doctor found, as text and as JSON."""

from collections.abc import Iterable

from attrs import asdict

from ..domain.advice import Reader
from ..domain.reports import DoctorItem
from .results import Json
from .style import Style

_COLOURS = {"ok": "green", "off": "dim", "fail": "red"}


def doctor_json(items: Iterable[DoctorItem], reader: Reader) -> Json:
    checks = [asdict(item) | {"detail": reader(item.detail)} for item in items]
    return {"success": True, "healthy": all(c["status"] != "fail" for c in checks), "checks": checks, "warnings": []}


def render_doctor(items: Iterable[DoctorItem], style: Style) -> str:
    return "\n".join(
        style.paint(style.advise(item.detail, f"{item.status:5} {item.name:15} "), _COLOURS[item.status])
        for item in items
    )
