"""Something that looks at services from outside their supervisor."""

from collections.abc import Sequence
from typing import Protocol

from ..domain.health.inspection import Inspection
from ..domain.services.service import Service


class Inspector(Protocol):
    def __call__(self, services: Sequence[Service], *, whole: bool) -> Inspection:
        """Look at these services, changing none. With `whole` they are a whole table, and the machine counts too.

        A look that fails is a doubt or an `Gap`, not an error. Inspectors run side by side.
        """
