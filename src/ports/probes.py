"""Runs the probes that the operator has set. Apart from Host, it is the only way in which a look reaches out."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from ..domain.health.probes.values import Answer, Probe


class Prober(Protocol):
    def __call__(self, probe: "Probe") -> "Answer":
        """Try a probe once, within its timeout. Whatever goes wrong is in the answer. Tries run side by side."""


class ProbeRunner(Protocol):
    def __call__(self, probes: Mapping[str, "Probe"]) -> Mapping[str, "Answer"]:
        """The last answer of each probe, under the same name. One for which there was no time is left out."""


@runtime_checkable
class WatchesServices(Protocol):
    """Optional for an Inspector that has settings for services which a table would leave out while they are up."""

    def watched(self) -> Sequence[str]:
        """Qualified names, as on the command line, of the system's services to look at. Some may mean none."""
