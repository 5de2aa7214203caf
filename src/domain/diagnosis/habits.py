"""What a program logs routinely in one run, and so which of its errors it lives with."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from ..logs.events import LogEvent
from .activity import Activity, activity_of, is_error
from .matching import is_access_line
from .phrasing import complains, shape_of
from .recovery import reports_a_start

LOOKED_AT = 3000
"""Events. A program prints fewer than this between its fault and its exit."""
_USUAL = 5
_GAPS = 18
_GAP_EVENTS = 40


class Habits:
    """The program's own events among the last of a run, by their numbers. What it finds out is kept for each shape.

    `deaths` counts the earlier runs whose lines may be among them, each of which said its last words once.
    """

    def __init__(self, events: Sequence[LogEvent], run: range, deaths: int = 0) -> None:
        self.events, self._deaths = events, deaths
        self.numbers = [number for number in run[-LOOKED_AT:] if not events[number].supervisor]
        self.shapes = {number: shape_of(events[number].messages[0]) for number in self.numbers}
        self.alike: defaultdict[str, list[int]] = defaultdict(list)
        for number, shape in self.shapes.items():
            self.alike[shape].append(number)
        self._activities: dict[str, Activity] = {}
        self._complaints: dict[str, bool] = {}
        self._routines: dict[int, bool] = {}

    def activity(self, number: int) -> Activity:
        if (shape := self.shapes[number]) not in self._activities:
            self._activities[shape] = activity_of(self.events[number])
        return self._activities[shape]

    def is_trouble(self, number: int) -> bool:
        """Whether it reports something going wrong, by its level, its trace or its words."""
        if (shape := self.shapes.get(number)) is None:
            return False
        event = self.events[number]
        if event.has_trace or event.level == "warning" or (event.level != "info" and is_error(event)):
            return True
        if shape not in self._complaints or len(event.messages) > 1:
            said = any(map(complains, event.messages[:5])) and not is_access_line(event.messages[0][:600])
            self._complaints[shape] = said and self.activity(number) != "work"
        return self._complaints[shape]

    def is_routine(self, number: int) -> bool:
        """Whether the program has logged the same at least twice and worked on.

        A run of a crash loop says each thing once as it starts. Real work is the same line over and over.
        """
        event = self.events[number]
        if number not in self.shapes or event.level == "fatal" or (event.has_trace and not event.level):
            return False
        alike = self.alike[self.shapes[number]]
        if len(alike) <= self._deaths + 1:
            return False
        if alike[0] not in self._routines:
            gaps = list(pairwise([*alike[-_GAPS:], self.numbers[-1] + 1]))
            self._routines[alike[0]] = sum(self._works(start, end) for start, end in gaps) > 1
        return self._routines[alike[0]]

    def is_a_start(self, number: int) -> bool:
        return self.activity(number) == "recovery" and reports_a_start(self.events[number].messages[0][:300])

    def is_usual(self, number: int) -> bool:
        """Whether it is one of the lines that the program logs all the time, and so no news of any kind."""
        if number not in self.shapes or len(self.alike[self.shapes[number]]) < _USUAL:
            return False
        if self.is_trouble(number):
            return self.is_routine(number)
        return not self.is_a_start(number) and len(self.alike[self.shapes[number]]) > self._deaths + 1

    def is_outlived(self, number: int) -> bool:
        """Whether any of its usual work came after it."""
        return any(self.is_usual(later) for later in self._after(number) if not self.is_trouble(later))

    def _after(self, number: int) -> Sequence[int]:
        start = bisect_right(self.numbers, number)
        return self.numbers[start : start + _GAP_EVENTS]

    def _works(self, start: int, end: int) -> bool:
        between = [number for number in self._after(start) if number < end and not self.is_trouble(number)]
        if any(map(self.is_a_start, between)):
            return False
        repeats = Counter(self.shapes[number] for number in between if self.activity(number) != "trouble")
        return max(repeats.values(), default=0) > 1
