"""The plugin's settings and state folder in Hermes. Both are read afresh, so that a change needs no restart."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...domain.stalls.routes import Leader, Route, not_independent, parse_routes
from ..store.files import state_folder

CAPABILITIES = {"llm.provider_override": "allow_provider_override", "llm.model_override": "allow_model_override"}


def _dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


class HermesSettings:
    """The routes to peers, and what Hermes' configuration allows of them."""

    def __init__(self, config: Mapping[str, Any], routes: object = None) -> None:
        self._config = config
        self._entry = _dig(config, "plugins", "entries", "nurse")
        self.routes, self.faults = parse_routes(_dig(self._entry, "settings", "routes") if routes is None else routes)

    @classmethod
    def load(cls, ctx: Any = None) -> "HermesSettings":
        """Read the routes through `ctx.get_config` where Hermes has it. No such call gives the providers."""
        from hermes_cli import config

        routes = ctx.get_config("routes") if hasattr(ctx, "get_config") else None
        return cls(getattr(config, "load_config_readonly", config.load_config)(), routes)

    def leader(self) -> Leader:
        """The model that is configured. A session may since have switched."""
        model = self._config.get("model")
        provider = str(_dig(model, "provider") or "")
        name = model if isinstance(model, str) else str(_dig(model, "default") or "")
        return Leader(model=name, provider=provider, base_url=self._url(provider))

    def denied_capability(self) -> str | None:
        for capability, key in CAPABILITIES.items():
            # The string "false", which `hermes config set` can leave behind, is true to Hermes but not to us.
            if str(_dig(self._entry, "llm", key)).lower() != "true":
                return f"{capability} is not granted: set plugins.entries.nurse.llm.{key} to true"
        return None

    def unusable_peer(self, route: Route, leader: Leader | None) -> str | None:
        """Why this route's peer may not be asked, if it may not."""
        for key, wanted in (("allowed_providers", route.peer_provider), ("allowed_models", route.peer_model)):
            allowed = _dig(self._entry, "llm", key)
            if isinstance(allowed, list) and not {"*", wanted.lower()} & {str(one).strip().lower() for one in allowed}:
                return f"route {route.position}: its peer is not in plugins.entries.nurse.llm.{key}"
        if leader is None:
            return None
        return not_independent(route, leader, _canonical(route.peer_provider), self._url(route.peer_provider))

    def _url(self, provider: str) -> str:
        """A provider's URL. Hermes reports every custom provider as "custom", so only this tells them apart."""
        name = provider.lower().removeprefix("custom:")
        named = self._config.get("providers")
        entries = dict(named) if isinstance(named, Mapping) else {}
        entries |= {_dig(entry, "name"): entry for entry in self._config.get("custom_providers") or ()}
        entry = next((entry for key, entry in entries.items() if str(key).lower() == name), None)
        if entry is None and name == str(_dig(self._config, "model", "provider")).lower():
            entry = self._config["model"]
        return next((str(url) for key in ("base_url", "url", "api") if (url := _dig(entry, key))), "")


def _canonical(provider: str) -> str:
    """A provider's main name. Hermes knows some by several, such as claude for anthropic."""
    with suppress(Exception):
        from hermes_cli.models import normalize_provider

        return str(normalize_provider(provider))
    return provider


def state_dir() -> Path:
    """The state folder of the profile that is active now. One gateway process can serve several."""
    environ = dict(os.environ)
    with suppress(ImportError):
        from hermes_constants import get_hermes_home

        if (home := Path(get_hermes_home())) != Path.home() / ".hermes":
            environ["HERMES_HOME"] = str(home)
    return state_folder(environ)
