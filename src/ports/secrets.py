"""What services are given that may be secret."""

from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable

from attrs import frozen


@frozen(kw_only=True, repr=False)
class Holding:
    """Where one service's secrets are. It is used to mask logs, and is never shown, stored or recorded.

    Paths are this machine's, or relative to `directory`, in which a `.env` is looked for. `settings_files` hold
    variables. Each of `secret_files` is one secret, or a folder of them. `pid` is a process whose variables count too.
    """

    name: str
    variables: Sequence[tuple[str, str]] = ()
    command: Sequence[str] = ()
    directory: str | None = None
    settings_files: Sequence[str] = ()
    secret_files: Sequence[str] = ()
    pid: int | None = None


@runtime_checkable
class HoldsSecrets(Protocol):
    """Optional for a Supervisor. With it, its services' secrets are masked in every other service's log too."""

    def holdings(self) -> Iterable[Holding]:
        """One for each service, running or not. Raises NurseError as `services` does."""
