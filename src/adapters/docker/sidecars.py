"""Containers that use another's network. Each run of the owner has a new one, and a sidecar stays in the old."""

from collections.abc import Mapping, Sequence

from ...domain.commands import argument
from ...domain.redaction import shown_name
from ...domain.services.facts import Fact
from .containers import Details, Summary
from .history import UP

_SHARED = "container:"


def owners_of(network: str, everything: Sequence[Summary]) -> list[Summary]:
    """The container that this network mode names, then the one whose network that uses, and so on."""
    owners: list[Summary] = []
    while network.startswith(_SHARED) and (name := network.removeprefix(_SHARED).lstrip("/")):
        named = [one for one in everything if one.name == name] or [x for x in everything if x.id.startswith(name)]
        if not named or named[0] in owners:
            break
        owners.append(named[0])
        network = named[0].network
    return owners


def lost_network(sidecar: Details, everything: Sequence[Summary], described: Mapping[str, Details]) -> Fact | None:
    """Why a running container is cut off, if it is. The engine shows nothing wrong with it."""
    if sidecar.status != "running" or not sidecar.network.startswith(_SHARED):
        return None
    owners = owners_of(sidecar.network, everything)
    network = owners[-1].network if owners else sidecar.network
    if network.startswith(_SHARED):
        return Fact(name="docker.owner_removed", evidence=("the container whose network it joined no longer exists",))
    if network == "host" or (owner := described.get(owners[-1].id)) is None:
        return None
    name = shown_name(owner.name)
    words = {"owner": argument(name), "owner_key": argument(f"docker:{name}")}
    if owner.status not in UP:
        # With the network `none` there was only loopback, and that is still there.
        fact = Fact(name="docker.owner_down", evidence=(f"{name} is {owner.status}",), words=words)
        return None if network == "none" else fact
    if (owner.started or 0) > (sidecar.started or 0):
        return Fact(name="docker.owner_restarted", evidence=(f"{name} was started after it",), words=words)
    return None
