"""Tries the rules on events. Each event is given to at most one cause: the specific beats the general."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from attrs import frozen

from ..logs.events import Event
from .rules import Pattern, Rule

_DIGITS = str.maketrans("123456789", "000000000")
_WORD = re.compile(r"[a-z]{3,}")
_RECENT_REPEATS = 30

# A request that a server logged. Its path and status are the client's doing, not the server's trouble.
_ACCESS_LINE = re.compile(
    r"\"(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS) /[^\"]{0,600}\" \d{3}\b"
    r"|\b[1-5]\d\d \|[^\"]{0,80}\| +[A-Z]{3,7} +\"?/"
    r"|^[^a-z]{0,60}(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS) /\S{0,600} (?:HTTP/\S+ |-> |- )?\d{3}\b"
)


@lru_cache(maxsize=4096)
def compiled(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


@frozen
class Hit:
    """`pattern` of `rule` matched message number `message` of event number `event`."""

    rule: Rule
    pattern: Pattern
    event: int
    message: int


def match_events(events: Sequence[Event], rules: Sequence[Rule]) -> dict[int, Hit]:
    """The best hit of each event that has one, by the event's index."""
    hits: defaultdict[int, list[Hit]] = defaultdict(list)
    texts: dict[tuple[int, int], str] = {}
    index = _Index(events)
    for rule in rules:
        for pattern in rule.patterns:
            for expression, place in (
                (a.expression, p) for a in pattern.alternatives for p in index.places(a.literals)
            ):
                event = events[place[0]]
                if place not in texts:
                    text = event.message(place[1])
                    texts[place] = "" if _ACCESS_LINE.search(text) else text
                if compiled(expression).search(texts[place]) and not _vetoed(pattern, event):
                    hits[place[0]].append(Hit(rule, pattern, *place))
    return {number: _best(found) for number, found in sorted(hits.items())}


def _vetoed(pattern: Pattern, event: Event) -> bool:
    if pattern.unless is None:
        return False
    whole = "\n".join([*map(event.message, range(len(event.messages))), event.frames])
    return compiled(pattern.unless).search(whole) is not None


def _best(hits: list[Hit]) -> Hit:
    overridden = {cause for hit in hits for cause in hit.rule.overrides}
    standing = [hit for hit in hits if hit.rule.cause not in overridden] or hits
    return max(standing, key=lambda hit: (hit.pattern.confidence, hit.message))


def find_subject(rule: Rule, texts: Sequence[str]) -> str | None:
    """What the first of the rule's subject expressions to match any of `texts` captures."""
    for expression in rule.subject.find if rule.subject else ():
        for text in texts:
            found = compiled(expression).search(text)
            if found and found.lastindex:
                value = ":".join(filter(None, found.groups()))[:300]
                return value.replace("::1:", "[::1]:") if value.startswith("::1:") else value
    return None


class _Index:
    """Finds the messages that hold a literal. Lines that differ only in digits are searched once."""

    def __init__(self, events: Sequence[Event]) -> None:
        shapes: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        for number, event in enumerate(events):
            for position, message in enumerate(event.messages):
                shapes[message.lower().translate(_DIGITS)].append((number, position))
        self._places = list(shapes.values())
        self._text = "\n".join(shapes)
        self._ends = list(accumulate(len(shape) + 1 for shape in shapes))
        self._words = " ".join(set(_WORD.findall(self._text)))

    def places(self, literals: Sequence[str]) -> list[tuple[int, int]]:
        shapes = self._shapes(literals[0].translate(_DIGITS))
        return [place for shape in shapes for place in self._places[shape][-_RECENT_REPEATS:]]

    def _shapes(self, literal: str) -> Iterator[int]:
        if not self._places or not all(word in self._words for word in _WORD.findall(literal)):
            return
        at = self._text.find(literal)
        while at >= 0:
            shape = bisect_right(self._ends, at)
            yield shape
            at = self._text.find(literal, self._ends[shape])
