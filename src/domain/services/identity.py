"""Which service, under which supervisor, on which machine."""

from functools import lru_cache
from typing import Literal

from attrs import field, frozen

Scope = Literal["user", "system"]


@frozen(kw_only=True)
class Naming:
    """How the names of one supervisor's services are read and spelt."""

    key_prefix: str | None = None
    """What their keys begin with, where the usual word is another supervisor's."""
    optional_suffix: str = ""
    """An ending that may be left off a name or an alias, such as `.service`."""
    yields_names: bool = False
    """Whether a bare name means one of them only where it means no other supervisor's service."""


@frozen(kw_only=True, cache_hash=True)
class SupervisorId:
    """One supervisor. `scope` tells apart two of a kind, such as a user's manager and the system's.

    `host` is None for this machine.
    """

    name: str
    scope: Scope | None = None
    host: str | None = None
    naming: Naming = field(default=Naming(), eq=False, repr=False)

    @property
    def prefix(self) -> str:
        """What its services' keys begin with."""
        word = self.naming.key_prefix or ("system" if self.scope == "system" else self.name)
        return word if self.host is None else f"{self.host}/{word}"

    @property
    def qualifiers(self) -> frozenset[str]:
        """The words that can be typed before a colon to mean this supervisor."""
        words = filter(None, (self.name, self.scope, self.naming.key_prefix))
        return frozenset(word if self.host is None else f"{self.host}/{word}" for word in words)


@frozen(kw_only=True)
class ServiceId:
    """One service. Requests are routed by this value, and never by how it is spelt."""

    supervisor: str
    name: str
    scope: Scope | None = None
    host: str | None = None
    key_prefix: str | None = field(default=None, eq=False)

    @property
    def owner(self) -> SupervisorId:
        return _owner(self.supervisor, self.scope, self.host, self.key_prefix)

    @property
    def key(self) -> str:
        """The qualified name under which it is shown and stored, such as `pm2:api` or `web1/pm2:api`."""
        return f"{self.owner.prefix}:{self.name}"


@lru_cache(maxsize=1024)
def _owner(name: str, scope: Scope | None, host: str | None, key_prefix: str | None) -> SupervisorId:
    """A table asks for each service's many times over, and there are only a few."""
    return SupervisorId(name=name, scope=scope, host=host, naming=Naming(key_prefix=key_prefix))


def split_key(key: str) -> tuple[str, str]:
    """The prefix and the name in a key, or in a typed name. The prefix is empty if there is none."""
    prefix, colon, name = key.partition(":")
    return (prefix, name) if colon else ("", key)


def host_of(key: str) -> str | None:
    """The host in a key such as `web1/pm2:api`, or None if the key is one of this machine's."""
    host, slash, _ = (split_key(key)[0] or key).partition("/")
    return host if slash and host else None
