"""The parts that every reply is made of, and the size that it must fit.

A reply has no table, code block or bold type: a phone wraps its lines, and a terminal shows it as it is.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime

from ...domain.gaps import Gap
from ...domain.redaction import shorten
from ..chat_text import prose, quoted
from ..style import in_words
from . import COMMAND

MESSAGE_LIMIT = 1900
"""In UTF-16 units. Discord takes 2,000. Telegram takes 4,096, counted after Hermes has escaped the punctuation."""
BRIEF = 160
"""Characters in about four lines of a phone."""
FULL = 400
"""Characters enough for the longest advice of a built-in rule."""
_NAME = 80
_ASIDES = 3


def fitted(lines: Callable[[int], Iterable[str]], most: int) -> str:
    """The reply that shows as many items as fit. `lines(n)` shows n of each list, and counts the others."""
    for count in range(most, -1, -1):
        text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines(count))).strip()
        if len(text.encode("utf-16-le")) <= 2 * MESSAGE_LIMIT:
            break
    return text


def name(text: str) -> str:
    return quoted(shorten(text, _NAME))


def names(texts: Sequence[str], most: int = _ASIDES) -> str:
    return in_words([name(text) for text in texts], at_most=most)


def evidence(text: str, limit: int = BRIEF) -> str:
    return quoted(shorten(text, limit))


def sentences(text: str, limit: int = FULL) -> str:
    """As many whole sentences as fit in `limit`, so that no command is cut. A first one may run to FULL."""
    first, *others = re.findall(r"(?:`[^`]*+`|.)+?(?:[.?](?= )|$)", " ".join(text.split())) or [""]
    for other in others:
        if len(first) + len(other) > limit:
            break
        first += other
    return prose(shorten(first, FULL))


def advice(text: str, limit: int = FULL) -> str:
    """As `sentences`, with each command as it is typed here: in the chat if it can be, and else in a shell."""
    text = re.sub(r"`nurse(?= (?:list|triage|logs|timeline|history|doctor)\b)", "`/nurse", text)
    return sentences(re.sub(r"`nurse(?=[ `])", f"`{COMMAND}", text), limit)


def caveats(unseen: Sequence[Gap], warnings: Sequence[str], count: int) -> Iterator[str]:
    """What could not be looked at, and the warnings that say something else. Those not shown are counted."""
    count, said = min(count, _ASIDES), {str(one) for one in unseen}
    notes = [warning for warning in dict.fromkeys(warnings) if warning not in said]
    for one in unseen[:count]:
        yield f"Not seen: {sentences(f'{one.what}. {one.why}', BRIEF)} {advice(one.next_step, BRIEF)}".strip()
    yield from more("Not seen", len(unseen), count)
    yield from (f"Note: {advice(note)}" for note in notes[:count])
    yield from more("Notes", len(notes), count)


def more(label: str, total: int, shown: int) -> Iterator[str]:
    if total > shown:
        yield f"{label}: {total - shown}{' more' * bool(shown)}."


def local(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC).astimezone()


def moment(at: float) -> str:
    """With the machine's time zone, since a phone is often in another."""
    return f"{local(at):%b %-d %H:%M %Z}"


def by_day(rows: Iterable[tuple[float | None, str]], clock: str = "%H:%M") -> Iterator[str]:
    """Each row after its time of day, if it has one, under a heading for each day."""
    day = None
    for at, text in rows:
        if at is not None and (heading := f"{local(at):%a %b %-d (%Z)}") != day:
            yield from ("", day := heading)
        yield text if at is None else f"{local(at):{clock}} {text}"
