"""A Reviewer over Hermes' `ctx.llm`, which enforces the operator's capabilities and allowlists."""

from collections.abc import Callable
from typing import Any

from attrs import frozen

from ...domain.redaction import one_line
from ...domain.stalls.advice import DEADLINE_SECONDS, MAX_TOKENS
from ...domain.stalls.routes import Route, answered_by_peer


@frozen
class Peer:
    llm: Any
    route: Route
    complain: Callable[[str], None]

    def __call__(self, prompt: str, /) -> str | None:
        route = self.route
        try:
            answer = self.llm.complete(
                [{"role": "user", "content": prompt}],
                provider=route.peer_provider,
                model=route.peer_model,
                max_tokens=MAX_TOKENS,
                timeout=DEADLINE_SECONDS,
                purpose="second opinion on a stalled agent",
            )
        except Exception as error:
            # A denied capability is a PermissionError whose text names the setting that grants it.
            why = str(error) if isinstance(error, PermissionError) else f"the peer failed ({type(error).__name__})"
            self.complain(one_line(f"route {route.position}: {why}"))
            return None
        if not answered_by_peer(route, str(answer.provider), str(answer.model)):
            self.complain(
                one_line(f"route {route.position}: {answer.model} answered, not peer_model, so it was ignored")
            )
            return None
        return str(answer.text or "")
