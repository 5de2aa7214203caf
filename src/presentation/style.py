"""How text is put out: its colour, its width and its reader, and the wording of counts, lists and times."""

import textwrap
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ..domain.advice import SHELL, Reader

_COLOURS = {"red": "31", "green": "32", "yellow": "33", "bold": "1", "dim": "2"}


class Style(NamedTuple):
    """Whether text is coloured, how wide it is, and the `reader` for whom its advice is rendered."""

    colour: bool = False
    width: int = 80
    reader: Reader = SHELL

    def paint(self, text: str, colour: str) -> str:
        return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if self.colour else text

    def wrap(self, text: str, first: str) -> str:
        # Commands stay on one line, so that they can be copied.
        parts = text.split("`")
        glued = "`".join(part.replace(" ", "\0") if number % 2 else part for number, part in enumerate(parts))
        lines = textwrap.fill(
            glued,
            self.width,
            initial_indent=first,
            subsequent_indent=" " * len(first),
            break_long_words=False,
            break_on_hyphens=False,
        )
        return lines.replace("\0", " ")

    def advise(self, advice: str, first: str) -> str:
        """As `wrap`, for nurse's own advice. What a service logged is never passed here."""
        return self.wrap(self.reader(advice), first)

    def caution(self, advice: str, first: str) -> str:
        return self.paint(self.advise(advice, first), "yellow")


def style_for(program: str, *, colour: bool, width: int) -> Style:
    """The style of a shell in which nurse is called `program`."""
    return Style(colour, width, Reader(program))


def local_time(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC).astimezone()


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def in_words(names: Sequence[str], *, at_most: int | None = None) -> str:
    """The names as a sentence lists them: "a, b and c", or "a, b and 7 more"."""
    if at_most is not None and len(names) > at_most:
        names = [*names[:at_most], f"{len(names) - at_most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
