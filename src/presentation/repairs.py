"""Plans, outcomes and history as plain text."""

from collections.abc import Sequence

from ..domain.repair.values import Plan, Record, Repair
from .diagnosis import render_diagnosis
from .status import state_words
from .style import Style, local_time


def render_plan(plan: Plan, style: Style) -> str:
    diagnosis = plan.diagnosis
    lines = [
        style.paint(f"Plan: {plan.action} {plan.service.key}", "bold"),
        style.wrap(f"{state_words(plan.service)}: {diagnosis.headline}. {diagnosis.summary}", "  Now: "),
    ]
    if plan.takes_down:
        lines.append(style.wrap(", ".join(plan.others), "  Also takes down: "))
    return "\n".join([*lines, *(style.caution(warning, "  Note: ") for warning in plan.warnings)])


def render_repair(repair: Repair, style: Style) -> str:
    lines = [style.paint(style.wrap(repair.reason, f"{repair.outcome}: "), "green" if repair.success else "red")]
    if repair.went_down:
        lines.append(style.wrap(", ".join(repair.went_down), "Also went down: "))
    if repair.after is not None:
        lines += ["", render_diagnosis(repair.after, style)]
    elif repair.next_step:
        lines.append(style.advise(repair.next_step, "Next: "))
    return "\n".join(lines)


def render_history(records: Sequence[Record], style: Style) -> str:
    blocks = []
    for record in records:
        title = f"{local_time(record.at):%Y-%m-%d %H:%M:%S}  {record.action} {record.service}: {record.outcome}"
        lines = [f"{style.paint(title, 'bold')}  (asked by {record.asked_by})", style.wrap(record.reason, "   ")]
        if record.headline:
            lines.append(style.wrap(f"{record.headline}. {record.summary}", "   Before: "))
        blocks.append("\n".join([*lines, *(style.paint(f"   > {line}", "dim") for line in record.evidence[:3])]))
    return "\n\n".join(blocks) or "No repairs are recorded."
