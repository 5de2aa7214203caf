"""A service that is down because another one is."""

from attrs import evolve

from ..advice import argument
from ..logs.lines import Log
from ..redaction import one_line
from .findings import Candidate, Check, Diagnosis, Finding
from .weights import Weight

CAUSE = "dependency_unreachable"


def concerns(diagnosis: Diagnosis, log: Log) -> bool:
    """Whether the state of the services that this one needs bears on its diagnosis."""
    return log.blocked is not None or (bool(log.failed_needs) and diagnosis.headline == CAUSE)


def point_to(diagnosis: Diagnosis, log: Log, culprit: Diagnosis | None) -> Diagnosis:
    """Name the failed dependency and its cause. `culprit` is its diagnosis, if it is a service."""
    name = one_line(log.failed_needs[0].partition(":")[2]) if log.failed_needs else None
    root = culprit.findings[0] if culprit and culprit.findings else None
    why = f"It needs {name}, which has failed" + (f" with {root.cause}: {root.explanation}" if root else ".")
    how = root.remediation if root else f"Run `nurse triage {argument(log.failed_needs[0])}`." if name else ""
    step = f"Mend {name} first{'' if diagnosis.up else ', then start this one'}. {how}".strip()
    if log.blocked is None:
        first, *rest = diagnosis.findings
        return evolve(
            diagnosis, findings=(evolve(first, explanation=f"{first.explanation} {why}", remediation=step), *rest)
        )
    finding = Finding(
        cause=CAUSE,
        severity="critical",
        confidence=Weight.SUPERVISOR_REASON.number,
        explanation=why if name else "It was not started, because something that it requires had failed.",
        evidence=(one_line(log.blocked), *(root.evidence[:2] if root else ())),
        remediation=step if name else "Start it again.",
        subject=name,
        subject_kind="unit" if name else None,
        check=Check(status="confirmed", detail=f"{name} is still down.")
        if name
        else Check(status="cleared", detail="Nothing that it requires is failed now."),
    )
    others = (evolve(one, dropped=one.dropped or "A dependency is why it is down.") for one in diagnosis.ranking)
    ranking = (Candidate.of(finding, Weight.SUPERVISOR_REASON.reason), *others)
    return evolve(diagnosis.with_findings((finding,)), last_lines=(), ranking=ranking)
