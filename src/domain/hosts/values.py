"""What callers are told about other hosts."""

from typing import Literal

from attrs import frozen

from ..gaps import Gap


@frozen(kw_only=True)
class HostCount:
    """One machine's share of a table. `host` is None for this one. Without `answered` nothing is known of it."""

    host: str | None
    answered: bool = True
    ok: int = 0
    idle: int = 0
    problems: int = 0
    unverified: int = 0


@frozen(kw_only=True)
class HostStatus:
    """Whether the host called `name` answers at the destination `ssh`. If it does not, `unseen` says why.

    `seconds` is how long its answer took.
    """

    name: str
    ssh: str
    unseen: Gap | None = None
    version: str | None = None
    state_folder: str | None = None
    user: str | None = None
    read_only: bool | None = None
    seconds: float | None = None
    warnings: tuple[str, ...] = ()

    @property
    def reachable(self) -> bool:
        return self.unseen is None


@frozen(kw_only=True)
class Installation:
    """A copy of nurse `version`, one file of `size` bytes, for `path` on the host called `name`.

    It is `planned` while nobody has been asked. Once it is `installed`, `status` is how the host then answered.
    """

    name: str
    ssh: str
    version: str
    path: str
    size: int
    outcome: Literal["planned", "declined", "installed"] = "planned"
    status: HostStatus | None = None
    warnings: tuple[str, ...] = ()


def upgrade_step(name: str, *, finds_the_copy: bool) -> str:
    """How to give a host a newer nurse. One that has its own `command` would not use an installed copy."""
    first = "" if finds_the_copy else "remove its `command` from config.toml and "
    return f"Upgrade agent-nurse on {name}, or {first}run `nurse hosts install {name}`."
