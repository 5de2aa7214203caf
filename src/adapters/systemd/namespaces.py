"""A unit with `LogNamespace=` writes to a journal of its own, which journalctl reads only when told to.

The manager's entries about it stay in the default journal.
"""

from collections.abc import Iterable

from .units import Unit


def namespace_of(unit: Unit) -> str:
    """Empty for the default journal."""
    return unit.get("LogNamespace", "")


def journals_of(units: Iterable[Unit]) -> list[str]:
    """The options with which journalctl reads all that these units wrote, and the default journal too."""
    return ["--namespace=*"] if any(map(namespace_of, units)) else []
