"""Tells the model, as a session begins, what went down or came back since the last one."""

from collections.abc import Sequence

from ...adapters.hermes.hooks import Recent, fails_open
from ...background import Background
from ...domain import News, NurseError, PendingNews
from ...presentation.news import headline
from .tools import current_nurse

_WAIT_SECONDS = 0.85
# Claiming takes a lock, which another process may hold for longer than a hook should wait.
_CLAIM_SECONDS = 2.0
_LINES = 8
# Nobody reads these sessions, so news told there would be lost.
_UNATTENDED = ("subagent", "cron")


class Briefing:
    """The hook that gathers the news in the background, and tells it once."""

    def __init__(self) -> None:
        self._pending: Recent[Background[PendingNews | None]] = Recent(16)
        self._claims: Recent[Background[tuple[News, ...]]] = Recent(16)

    @fails_open
    def pre_llm_call(
        self, session_id: str = "", is_first_turn: bool = False, platform: str = "", **_: object
    ) -> dict[str, str] | None:
        """News that is not ready in time comes with a later turn, or else in the next session."""
        if is_first_turn and platform not in _UNATTENDED:
            self._pending.put(session_id, Background(current_nurse().briefing))
        lines = [f"- {headline(news)}" for news in self._news(session_id, _WAIT_SECONDS if is_first_turn else 0)]
        if len(lines) > _LINES:
            lines[_LINES:] = [f"- and {len(lines) - _LINES} more; service_list shows them."]
        title = "[nurse: changes in this machine's services since the last session. service_triage tells more.]"
        return {"context": "\n".join([title, *lines])} if lines else None

    def _news(self, session: str, seconds: float) -> Sequence[News]:
        if job := self._pending.pop(session):
            try:
                gathered = job.result(seconds)
            except TimeoutError:
                self._pending.put(session, job)
                return []
            except NurseError:
                return []  # A config that cannot be read may be one that turns this off.
            if gathered is not None:
                self._claims.put(session, Background(gathered.tell))
        if claim := self._claims.pop(session):
            try:
                return claim.result(_CLAIM_SECONDS)
            except TimeoutError:
                self._claims.put(session, claim)
        return []
