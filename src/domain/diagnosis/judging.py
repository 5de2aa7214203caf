"""From a diagnosis to the verdict that its service's health rests on."""

import re
from collections.abc import Sequence

from attrs import evolve

from ..logs.events import LogEvent
from ..services.service import Verdict
from .findings import CLEAN_STOP, Diagnosis, Finding
from .matching import Hit, find_subject, subject_texts

LOG_UNREAD = "Its log could not be read."
LOCAL_ADDRESS = r"(localhost|127\.[\d.]+|0\.0\.0\.0|\[?::1?\]?)?:(\d{1,5})"
"""An address on this machine, with its name and its port as groups."""


def judged(diagnosis: Diagnosis) -> Diagnosis:
    """The diagnosis with a verdict on its service. A failure whose cause has cleared becomes its latest failure."""
    if diagnosis.service is None:
        return diagnosis
    diagnosis = without_unconfirmed(diagnosis)
    if diagnosis.up and (over := [finding for finding in diagnosis.findings if _has_cleared(finding)]):
        left = tuple(finding for finding in diagnosis.findings if finding not in over)
        diagnosis = evolve(diagnosis.with_findings(left), last_failure=over[0])
    current = [one for one in diagnosis.findings if one.course != "past" and one.severity != "info"]
    seems_done = diagnosis.service is not None and diagnosis.service.seems_done
    verdict = Verdict(
        failing=bool(current) and (diagnosis.up or (seems_done and diagnosis.headline != CLEAN_STOP)),
        doubt=LOG_UNREAD if diagnosis.log_unread and (diagnosis.up or seems_done) else None,
        cause=diagnosis.findings[0].cause if diagnosis.findings else "unknown",
    )
    return evolve(diagnosis, service=diagnosis.service and evolve(diagnosis.service, verdict=verdict))


def without_unconfirmed(diagnosis: Diagnosis) -> Diagnosis:
    """The diagnosis less the findings that needed a check to confirm them, and did not get it."""
    doubted = {one.cause for one in diagnosis.findings if one.course == "unconfirmed" and _status(one) != "confirmed"}
    if not doubted:
        return diagnosis
    why = "The log does not show that it goes on, and no check finds its cause still there."
    ranking = (evolve(one, dropped=one.dropped or why) if one.cause in doubted else one for one in diagnosis.ranking)
    return evolve(
        diagnosis.with_findings(tuple(finding for finding in diagnosis.findings if finding.cause not in doubted)),
        ranking=tuple(sorted(ranking, key=lambda one: one.dropped is not None)),
    )


def can_be_confirmed(hit: Hit, events: Sequence[LogEvent]) -> bool:
    """Whether a check could show that the cause still keeps the service from working: a full disk, or a dead port."""
    if hit.rule.subject is None or hit.rule.subject.kind != "address":
        return "lingers" in hit.profile.traits
    subject = find_subject(hit.rule, subject_texts(events[hit.event], hit.message))
    return re.fullmatch(LOCAL_ADDRESS, subject or "") is not None


def _has_cleared(finding: Finding) -> bool:
    return finding.course == "repeating" and _status(finding) == "cleared"


def _status(finding: Finding) -> str | None:
    return finding.check.status if finding.check else None
