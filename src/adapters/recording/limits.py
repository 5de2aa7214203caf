"""Limits on what a recording holds. Its answers are texts that replay parses again, so a small file can cost much."""

from collections.abc import Mapping, Sized

from ...ports.host import Output, Reply, Tail
from ..store.documents import character_bytes, check_json_lines
from ..store.streams import LimitError

MAX_BYTES = 100 << 20
"""Unpacked. Real recordings take about 7.5 kB a unit, so 2,000 units come to 15 MB."""
_MAX_LOG_BYTES = 6 << 20
"""The memory for one recorded log. At most 3 MB of a log is read, and scrubbing can lengthen it."""
_MAX_ANSWER_MARKS = 500_000
"""Lines, commas and opening brackets in one answer, which is itself split or parsed. 2,000 units give 70,000."""
_MAX_MARKS = 10_000_000
"""The same in all answers together. Real journals have one in 30 bytes, so MAX_BYTES of them have a third of this."""
_SHORTEST_ENTRY = 32
"""Characters in a line of a recorded journal. Its timestamp alone takes more."""
_MAX_RULE_FILES = 50_000
"""More than are ever listed from a state folder."""
_MAX_SERVICE_SETTINGS = 10_000
"""Tables under [services]: five times the services of the largest machine that nurse is measured on."""


def check_limits(answers: Mapping[tuple[str, ...], object], rules: Sized, service_settings: Sized) -> None:
    """Raise LimitError if replaying would cost far more than any real machine's answers do."""
    total = 0
    for call, answer in answers.items():
        is_log = isinstance(answer, Tail) or call[1:2] in (("journal",), ("journalctl",))
        for text in _texts(answer):
            if is_log and len(text) * character_bytes(text) > _MAX_LOG_BYTES:
                raise LimitError(f"it holds a log of more than {_MAX_LOG_BYTES >> 20} MB")
            marks = sum(map(text.count, "\n,[{"))
            total += marks
            if marks > _MAX_ANSWER_MARKS or total > _MAX_MARKS:
                raise LimitError(
                    f"it has more lines and values than {_MAX_ANSWER_MARKS:,} in one answer or {_MAX_MARKS:,} in all"
                )
        if is_log and isinstance(answer, Output):
            _check_journal(answer.stdout)
    if len(rules) > _MAX_RULE_FILES:
        raise LimitError(f"it names more than {_MAX_RULE_FILES:,} rule files")
    if len(service_settings) > _MAX_SERVICE_SETTINGS:
        raise LimitError(f"it has settings for more than {_MAX_SERVICE_SETTINGS:,} services")


def _check_journal(listing: str) -> None:
    """Replay parses each line of a listing as JSON, so neither their number nor their depth may be out of measure."""
    if listing.count("\n") > 1 + len(listing) // _SHORTEST_ENTRY:
        raise LimitError("it holds a journal whose lines are too short to be entries")
    check_json_lines(listing)


def _texts(answer: object) -> tuple[str, ...]:
    """The parts of an answer that replay splits or parses."""
    if isinstance(answer, Output):
        return answer.stdout, answer.stderr
    if isinstance(answer, Tail):
        return (answer.text,)
    if isinstance(answer, Reply):
        return (answer.body,)
    return (answer,) if isinstance(answer, str) else ()
