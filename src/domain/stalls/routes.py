"""Which peer a leader may ask, and whether an answer really came from it."""

import json
import re
from collections.abc import Sequence

from attrs import field, frozen

from ..loading import LoadError, Must, load

_FILLED = Must("a non-empty string", bool)


def _trimmed(text: str) -> str:
    return text.strip()


@frozen(kw_only=True)
class Route:
    """An operator's rule for which peer a leader asks. `position` counts from 1, in their own list."""

    position: int
    model_contains: str = field(converter=_trimmed, validator=_FILLED)
    origin_provider: str = field(converter=_trimmed, validator=_FILLED)
    peer_provider: str = field(converter=_trimmed, validator=_FILLED)
    peer_model: str = field(converter=_trimmed, validator=_FILLED)


@frozen(kw_only=True)
class Leader:
    """The agent's own model. `provider` and `base_url` are empty where the host does not report them."""

    model: str
    provider: str = ""
    base_url: str = ""


def parse_routes(setting: object) -> tuple[list[Route], list[str]]:
    """The usable routes, and what is wrong with each of the others."""
    if isinstance(setting, str) and setting.strip():
        try:
            setting = json.loads(setting)
        except ValueError as error:
            return [], [f"routes is not valid JSON: {error}"]
    if setting is None or (isinstance(setting, str) and not setting.strip()):
        return [], []
    if not isinstance(setting, list):
        return [], ["routes must be a list of routes"]
    routes, faults = [], []
    for position, entry in enumerate(setting, 1):
        try:
            route = load(Route, entry, given={"position": position})
            if _provider(route.peer_provider) in (_provider(route.origin_provider), "auto", "main"):
                raise LoadError("must name a provider other than origin_provider", "peer_provider")
            routes.append(route)
        except LoadError as error:
            faults.append(f"route {position}: {error}")
    return routes, faults


def choose_route(routes: Sequence[Route], model: str) -> Route | None:
    """The first route whose `model_contains` is in the name of the leader's `model`, in any case."""
    return next((route for route in routes if route.model_contains.lower() in model.lower()), None)


def not_independent(route: Route, leader: Leader, peer_provider: str, peer_url: str) -> str | None:
    """Why this peer is no second opinion, if it is not. The host supplies the peer's canonical name and URL."""
    same_name = _provider(leader.provider) in (_provider(route.peer_provider), _provider(peer_provider))
    if same_name or (leader.base_url and _endpoint(leader.base_url) == _endpoint(peer_url)):
        return f"route {route.position}: peer_provider is the leader's own provider"
    if _model(route.peer_model) == _model(leader.model):
        return f"route {route.position}: peer_model is the leader's own model, so a fallback could not be told from it"
    return None


def answered_by_peer(route: Route, provider: str, model: str) -> bool:
    """Whether the peer gave an answer. A host that falls back to the leader still names the peer's provider."""
    return _provider(provider) == _provider(route.peer_provider) and _model(model) == _model(route.peer_model)


def _provider(name: str) -> str:
    return name.strip().lower().removeprefix("custom:")


def _model(name: str) -> str:
    """A model's name without provider or date: `openai/gpt-4o-2024-08-06` is `gpt-4o`, but `gpt-4o-mini` is not."""
    bare = name.strip().lower().rpartition("/")[2]
    return re.sub(r"(?:[-@](?:\d{4}-\d\d-\d\d|\d{8}|\d{4}|00\d|latest))?(?::(?:free|latest|beta))?$", "", bare).replace(
        ".", "-"
    )


def _endpoint(url: str) -> str:
    authority = url.lower().partition("://")[2].partition("/")[0]
    return re.sub(r":(?:80|443)$", "", authority).replace("localhost", "127.0.0.1")
