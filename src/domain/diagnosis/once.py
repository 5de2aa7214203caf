"""Judges a failure that has not repeated. It counts only as the last thing that a running service did."""

from ..services.restarts import HOUR
from .activity import is_error
from .clients import calls_out
from .complaints import FAILED, ITS_OWN, is_bare
from .findings import Course
from .lapses import has_lapsed
from .matching import Hit, compiled
from .present import Present
from .recovery import RENEWED
from .signs import carries_on, is_serious
from .streaks import Streak
from .weights import Weight

Outcome = Course | tuple[str]
"""How a failure goes on, or else the reason why it does not."""
MOVED_ON = "It has gone on working since."
TOO_SELDOM = "It was logged too seldom to show a lasting failure."
SETTLING = 2
"""Seconds of silence that show a busy service to have stopped, and not to be between two jobs."""

_REFUSAL = 0.7
"""The least confidence at which one line shows a cause that persists. A bare 403 is below it, "Unauthorized" above."""
_MOST_WAITS = 2
"""Lines. A service that will try again says that it sleeps, and then that it polls."""
_WAITS = r"sleep|wait|later|\bpoll|next|back-?off|connecting|idle|\btick|heart ?beat|alive"
_RENEWED = rf"{RENEWED}|authenticated|logged in|succe"
_DOES_WITHOUT = (
    r"refreshing|renewing|re-?authenticating|skip|ignor|fall(?:ing)? ?back|disabling|\w disabled$|continuing"
)


def of_one_failure(streak: Streak, hit: Hit, present: Present) -> Outcome:
    """The outcome for the failure `hit`, which ends a streak too short to count as repeating."""
    event, traits = present.events[hit.event], hit.profile.traits
    text = event.message(hit.message)
    if _has_gone_on(streak, hit, present):
        return (MOVED_ON,)
    silence = min(present.age(numbers[-1]) for numbers in present.streams.values())
    if streak.interrupted and present.now is not None and event.at is not None and silence < SETTLING:
        return ("It was at work a moment ago, and has failed only once.",)
    if not _is_stated(hit, present) or (compiled(_DOES_WITHOUT).search(text) and "been disabled" not in text):
        return (TOO_SELDOM,)
    if "blocks_start" in traits:
        is_of_this_run = event.certain_run or (present.service is None and is_error(event))
        stuck = is_of_this_run and not carries_on(text) and (is_error(event) or not present.listens)
        return "repeating" if stuck else (TOO_SELDOM,)
    if "persists" in traits and hit.pattern.confidence >= _REFUSAL:
        return "repeating" if _persists(streak, hit, present) else (TOO_SELDOM,)
    if present.service is None and (_is_plain(hit) or is_serious(event, hit)):  # Whoever saved it saw something wrong.
        return "repeating"
    recent = "remote" not in traits and (is_error(event) or "kills" in traits) and present.age(hit.event) < HOUR
    return "repeating" if recent and is_serious(event, hit) else "unconfirmed"


def renews(present: Present) -> bool:
    """Whether it gets new credentials between refusals, as a service does whose token runs out every so often."""
    refused = min(present.hits, default=0)
    later = (n for n, activity in enumerate(present.activities) if activity == "recovery" and n > refused)
    return any(compiled(_RENEWED).search(present.events[number].messages[0][:300]) for number in later)


def _has_gone_on(streak: Streak, hit: Hit, present: Present) -> bool:
    """Whether more than waiting has followed. A server that could not bind its port may wait for ever."""
    if streak.since["other"] or present.carried_on_beside(hit.event):
        return True
    if "blocks_start" in hit.profile.traits:
        return False
    attempts = (n for n in present.rest_of_stream(hit.event) if present.activities[n] == "attempt")
    waits = all(compiled(_WAITS).search(present.events[number].messages[0][:300]) for number in attempts)
    most = 0 if hit.profile.traits.isdisjoint(("persists", "passing")) else _MOST_WAITS
    return not waits or streak.since["attempt"] > most


def _persists(streak: Streak, hit: Hit, present: Present) -> bool:
    """Whether a cause that does not pass by itself is still there. A service that tries again would have said so."""
    event = present.events[hit.event]
    text = " ".join(message[:600] for message in event.messages[-3:])
    if present.listens and "remote" in hit.profile.traits and not calls_out(text):
        return False
    if renews(present) and not is_error(event):
        return False
    return (event.level != "warning" and not carries_on(text)) or not has_lapsed(streak, present, persists=True)


def _is_plain(hit: Hit) -> bool:
    """Whether its words alone show trouble on this machine."""
    local = hit.profile.traits.isdisjoint(("remote", "routine", "optional"))
    return local and hit.pattern.confidence >= Weight.UNMISTAKABLE.number


def _is_stated(hit: Hit, present: Present) -> bool:
    """Whether the event reports a failure firmly enough to count by itself."""
    event, traits = present.events[hit.event], hit.profile.traits
    if event.level == "info":  # An HTTP client logs a refusal as routine, and leaves the complaint to its caller.
        return "remote" in traits and any(is_error(present.events[n]) for n in present.rest_of_stream(hit.event)[:1])
    if is_error(event) or (not event.level and (_is_plain(hit) or "kills" in traits)):
        return True
    text = event.message(hit.message)
    if "passing" in traits:
        return carries_on(text) or compiled(FAILED).search(text) is not None
    if {"remote", "persists"} <= traits and is_bare(hit, present):
        # A server says the same of its users' credentials, and a token that has merely expired is often renewed.
        final = not present.listens and compiled(r"revoked|no longer valid|(?:log|sign)[ -]?in again").search(text)
        return bool(final or compiled(ITS_OWN).search(text))
    stated = rf"{FAILED}|error|\b401\b|revoked|no longer valid|giving up|(?:log|sign)[ -]?in again"
    return "routine" not in traits and compiled(stated).search(text) is not None
