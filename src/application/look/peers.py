"""The other services that bear on a container's diagnosis: one that it cannot reach by name, or a second copy."""

from collections.abc import Sequence

from attrs import evolve

from ...domain.advice import argument
from ...domain.diagnosis.dependencies import CAUSE
from ...domain.diagnosis.findings import Check, Diagnosis
from ...domain.diagnosis.judging import judged
from ...domain.services.service import Service


def possible_rivals(diagnosis: Diagnosis, services: Sequence[Service]) -> list[Service]:
    """A program's path means the same only within one image, and there only a log can show that a copy is a rival."""
    own = diagnosis.service.container if diagnosis.service else None
    if own is None:
        return [one for one in services if one.container is None]
    alike = [one for one in services if one.container and one.container.image == own.image]
    return alike if diagnosis.headline == "rival_instance" else []


def peer_in(diagnosis: Diagnosis) -> str | None:
    """The key of the other service that its headline names as unreachable."""
    service = diagnosis.service
    if service is None or service.container is None or diagnosis.headline != CAUSE:
        return None
    key = service.container.peer_at(diagnosis.findings[0].subject or "")
    return None if key == service.key else key


def with_peer(diagnosis: Diagnosis, of_peer: Diagnosis) -> Diagnosis:
    """The diagnosis with the state of that service. That it is up does not show that it can be reached."""
    of_peer = judged(of_peer)
    if (peer := of_peer.service) is None:
        return diagnosis
    first, *rest = diagnosis.findings
    then = "" if diagnosis.up else " Then start this one."
    if peer.problem:
        root = next(iter(of_peer.findings), None)
        how = root.remediation if root else f"Run `nurse triage {argument(peer.key)}`."
        detail = f"That is {peer.key}, which is {peer.health}" + (f" with {root.cause}." if root else ".")
        check, step = Check(status="confirmed", detail=detail), f"Mend {peer.key} first. {how}{then}"
    elif not peer.active:
        check = Check(status="confirmed", detail=f"That is {peer.key}, which is stopped.")
        step = f"Start {peer.key} first, with `nurse repair {argument(peer.key)} start`.{then}"
    else:
        check = Check(status="observed", detail=f"That is {peer.key}, which is {peer.state} now.")
        step = (
            f"If {peer.key} was only late, restart this one. Otherwise check that the two share a network, and that "
            "the other listens on that port, on 0.0.0.0 and not on its own localhost."
        )
    return evolve(diagnosis, findings=(evolve(first, check=check, remediation=step), *rest))
