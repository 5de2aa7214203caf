"""A change, with what explains it."""

from collections.abc import Callable, Sequence

from attrs import frozen

from ..diagnosis.findings import Diagnosis, Finding, why_it_went_down
from .changes import Change


@frozen
class News:
    """A change, with the `finding` that says why the service went down and the line of `evidence` that best shows it.

    Either is None where it is not known. Without `diagnosed` there was no time to look for them.
    """

    change: Change
    finding: Finding | None
    evidence: str | None
    diagnosed: bool = True


Deliver = Callable[[Sequence[News]], object]


class PendingNews:
    """News that has been gathered, which is the slow part, but does not count as told until `tell` is called."""

    def __init__(self, _tell: Callable[[Deliver | None], tuple[News, ...]]) -> None:
        self._tell = _tell

    def tell(self, deliver: Deliver | None = None) -> tuple[News, ...]:
        """The news, which now counts as told. It is first given to `deliver`; if that raises, it is still news."""
        return self._tell(deliver)


def news_of(change: Change, diagnosis: Diagnosis | None, crash: Finding | None = None) -> News:
    """Explain a change. `crash` is the latest on its supervisor's record, for one that its row no longer shows."""
    if change.kind in ("crashed", "flapping", "gone") and crash and not (diagnosis and diagnosis.last_failure):
        return News(change, crash, crash.first_evidence)
    if diagnosis is None or change.kind in ("recovered", "unverified"):
        return News(change, None, None, diagnosed=False)
    ongoing = diagnosis.findings[0] if change.kind == "failing" and diagnosis.findings else None
    finding = ongoing or why_it_went_down(diagnosis)
    is_about_the_present = finding is None or finding in diagnosis.findings
    if diagnosis.key_line and is_about_the_present and diagnosis.is_unexplained:
        return News(change, finding, diagnosis.key_line)
    lines = finding.evidence if finding else diagnosis.last_lines[::-1]
    # The supervisor's own lines come last, and say less than the service's.
    own = [line for line in lines if finding or not (change.service and change.service.name in line)]
    return News(change, finding, next(iter(own or lines), None))
