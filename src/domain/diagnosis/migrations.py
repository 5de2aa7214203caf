"""An error that says nothing of migrations, but comes straight after the program began one."""

from ..services.facts import Fact
from .activity import is_error
from .ended import EndedLog
from .key_line import most_telling
from .matching import compiled
from .ranking import Ranking

_BEGINS = (
    r"\b(?:running|applying|starting|executing) (?:\w+ ){0,2}migrations?\b"
    r"|\b(?:migrating|upgrading) (?:the )?(?:database|db|schema)\b|\bRunning upgrade \S* ->|== \d+ \w+: migrating"
)
_IS_DONE = r"\b(?:OK|done|complete|finished|success|migrated|up to date|no (?:\w+ )?migrations)"
_WITHIN = 2
"""Events."""


def add_failed_migration(ranking: Ranking, log: EndedLog) -> None:
    """Only where no rule has found a cause, since a migration is also the first thing to trip over any other."""
    if any(ranking.profile(one.cause).traits.isdisjoint(("symptom", "catch_all")) for one in ranking.findings):
        return
    if not any("igrat" in one.messages[0] or "pgrad" in one.messages[0] for one in log.events[-100:]):
        return
    place = most_telling(log.habits(log.runs[-1].numbers))
    if place is None or not is_error(log.events[place.event]):
        return
    for event in reversed(log.events[max(place.event - _WITHIN, 0) : place.event]):
        if compiled(_IS_DONE).search(event.messages[0], 0, 300):
            return
        if compiled(_BEGINS).search(event.messages[0], 0, 300):
            evidence = log.events[place.event].message(place.message), event.message(0)
            ranking.add_fact(Fact(name="log.died_while_migrating", evidence=evidence))
            return
