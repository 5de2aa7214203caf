"""What looks at services from outside their supervisor, and the means by which it runs the operator's probes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from ..domain.health.inspection import Inspection
from ..domain.services.service import Service

if TYPE_CHECKING:
    from ..domain.health.probes import Answer, Probe


class Inspector(Protocol):
    """Finds signs of bad health that no supervisor reports. Inherit from it; see `application/look/inspectors`."""

    def __call__(self, services: Sequence[Service], *, whole: bool) -> Inspection:
        """Look at these services, changing none. With `whole` they are a whole table, and the machine counts too.

        A look that fails is a `Gap`, not an error. Inspectors run side by side.
        """

    def watched(self) -> Sequence[str]:
        """The qualified names of system services that it wants to see although they are up. Some may mean none."""
        return ()


class Prober(Protocol):
    """Apart from Host, this is the only way in which a look reaches out."""

    def __call__(self, probe: "Probe") -> "Answer":
        """Try a probe once, within its timeout. Whatever goes wrong is in the answer. Tries run side by side."""


class ProbeRunner(Protocol):
    def __call__(self, probes: Mapping[str, "Probe"]) -> Mapping[str, "Answer"]:
        """The last answer of each probe, under the same name. One for which there was no time is left out."""
