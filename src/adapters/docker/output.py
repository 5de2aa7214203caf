"""Reads what a container has written, and says which run wrote each line.

The two streams are judged as one, as a unit's are in the journal: the engine counts a log's last lines across both.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from math import inf
from typing import NamedTuple

from ...domain.errors import NurseError
from ...domain.gaps import Gap
from ...domain.logs.lines import CONTEXT_LINES, DEFAULT_LINES, RECENT_LINES, Glimpse, Log, LogLine, RunLabel
from ...domain.redaction import mask_across_lines, one_line
from ...domain.services.exits import Exit
from ...domain.services.facts import Fact
from ...domain.services.restarts import HOUR
from ...domain.services.runs import LAST_WORDS_SECONDS
from ...domain.services.service import Service
from ...ports import Clock, HostError
from ..logfiles.runs import Runs, read_files
from . import frames, history, start_errors
from .containers import Details
from .engine import Engine, message_in, side_by_side
from .frames import Entry
from .rows import Handle, handle_of

LOG_BYTES = 3 << 20
_GLIMPSED = RECENT_LINES + 4
_NEAR_TIE = 0.02
"""Seconds. The engine dates each stream as it happens to read it, and standard error wins such a tie."""
_MEND_THE_DRIVER = "Use a driver that can be read, such as `local`, or give it a health check or a probe."


class Fetched(NamedTuple):
    """Unmasked lines. They are `whole` if nothing older was left out, and `cut` if the cap took the newest."""

    entries: list[Entry]
    whole: bool
    cut: bool = False


def fetch(
    engine: Engine,
    container: Details,
    *name: str,
    last: int | None = None,
    span: tuple[float, float] | None = None,
    limit: int = LOG_BYTES,
) -> Fetched:
    """The `last` entries, or those of a `span` of time, for which the engine reads the whole log. Raises HostError."""
    wanted = f"tail={last}" if span is None else f"since={max(span[0], 0):.6f}&until={span[1]:.6f}"
    target = f"/containers/{container.id}/logs?stdout=1&stderr=1&timestamps=1&{wanted}"

    def scrub(body: str) -> str:
        return frames.scrubbing(container.mask())(body)

    reply = engine.get(target, "log", container.id, *name, limit=limit, scrub=scrub)
    if reply.status == 501:
        raise HostError("refused", f"its log driver, {container.log_driver}, keeps nothing that Docker can read back")
    if reply.status != 200:
        raise HostError("failed", f"Docker answered {reply.status}: {message_in(reply.body)}")
    entries, count = frames.parse(reply.body)
    if complaint := next((one.text for one in entries if one.stream == "engine"), None):
        raise HostError("failed", one_line(complaint))
    whole = last is None or count < last
    # The first entry may be the end of a long line, which begins inside a secret.
    is_a_piece = not whole and count > len(entries) > 1
    return Fetched(entries[is_a_piece:], whole, not reply.complete)


def last_lines(engine: Engine, container: Details, count: int) -> Fetched:
    """As many of the last `count` lines as fit within the cap. Raises HostError."""
    for attempt, last in enumerate((count, max(count // 8, 1), max(count // 64, 1))):
        if not (found := fetch(engine, container, *["fewer"] * attempt, last=last)).cut:
            return found
    raise HostError("failed", f"its last lines take more than {LOG_BYTES >> 20} MB")


def masked(entries: Sequence[Entry], mask: Callable[[str], str]) -> list[Entry]:
    texts = frames.by_stream(entries, lambda own: mask_across_lines(list(map(mask, own))))
    return [Entry(one.at, one.stream, text) for one, text in zip(entries, texts, strict=True)]


def as_one_stream(entries: Iterable[Entry], run_of: Callable[[float], RunLabel]) -> list[LogLine]:
    ordered = sorted(entries, key=lambda one: one.at + (_NEAR_TIE if one.stream == "stderr" else 0))
    return [LogLine(one.text, one.at, "", run_of(one.at)) for one in ordered]


class _Bounds(NamedTuple):
    """The moments after which the latest failed run, and the present one, wrote. Either may be infinite."""

    failed: float
    current: float

    def run_of(self, at: float) -> RunLabel:
        return "current" if at > self.current else "failed" if at > self.failed else "earlier"


def _bounds(handle: Handle) -> _Bounds:
    """A run's first lines are dated before its start, and its last ones after its end, but not after its `die`."""
    container, ended = handle.container, [run.ended for run in handle.ended if run.ended]
    started, finished = container.started or 0.0, container.finished
    if container.error:
        return _Bounds(inf, inf)
    if container.status not in history.UP:
        return _Bounds(ended[-2] if ended[1:] else started - 1, inf)
    current = -inf if finished is None else ended[-1] if ended else max((finished + started) / 2, started - 2)
    return _Bounds(inf if not container.restarts else ended[-2] if ended[1:] else -inf, current)


def read_log(service: Service, lines: int) -> Log:
    try:
        handle = handle_of(service)
    except NurseError as error:
        return Log(warnings=(str(error),), unread=True)
    engine, container, bounds, mask = handle.engine, handle.container, _bounds(handle), handle.container.mask()
    found, warnings = list[LogLine](), list[str]()
    try:
        if container.started is not None and not container.error:
            found = _recent(handle, bounds, lines, mask)
    except HostError as error:
        warnings.append(str(_gap(service, error)))
    unread = bool(warnings)
    runs = Runs(failed=None if bounds.failed == inf else max(bounds.failed, 0), current=_finite(bounds.current, handle))
    found += (own := read_files(engine.host, {path: path for path in service.extra_logs}, lines, runs, mask, warnings))
    said = one_line(mask(container.error), 600) if service.state == "errored" else ""
    facts = start_errors.facts_in(said, container, handle.ending) if service.state == "errored" else ()
    waits = service.meant_to_run and container.started is None
    if container.started is None and not service.problem:
        facts = (Fact(name="docker.never_run", evidence=("Docker reports it as created",)),)
    return Log(
        lines=(*found, *([LogLine(said, run="failed")] if said else [])),
        facts=facts,
        failed_needs=handle.failed_needs,
        blocked="Compose created it, and did not start it" if waits else None,
        died_before_stop=_died_before_stop(service, handle),
        warnings=tuple(warnings),
        unread=unread and not own,
    )


def _died_before_stop(service: Service, handle: Handle) -> Exit | None:
    """The engine has no record of a stop that came after the crash, so only nurse may know of that one."""
    own = handle.ending.exit
    set_aside = service.state == "stopped" and not service.finishes and own is not None and own.failed
    return own if set_aside else handle.ending.cut_short


def _finite(current: float, handle: Handle) -> float | None:
    return None if current == inf else max(current, handle.container.created)


def _recent(handle: Handle, bounds: _Bounds, lines: int, mask: Callable[[str], str]) -> list[LogLine]:
    """The last lines and, if the present run has pushed those of the failed one out of them, these before them."""
    engine, container = handle.engine, handle.container
    entries, whole, _ = last_lines(engine, container, lines + CONTEXT_LINES)
    recent = as_one_stream(masked(entries, mask), bounds.run_of)
    older, recent = [line for line in recent[:-lines] if line.run == "failed"], recent[-lines:]
    if not (bounds.failed < bounds.current < inf and engine.clock.now() - bounds.current < HOUR):
        return recent
    if not (whole or older) and all(line.run == "current" for line in recent):
        with suppress(HostError):
            span = max(bounds.failed, bounds.current - LAST_WORDS_SECONDS), bounds.current
            if not (buried := fetch(engine, container, "failed run", span=span)).cut:
                older = as_one_stream(masked(buried.entries[-lines - CONTEXT_LINES :], mask), lambda _: "failed")
    return [*older[-lines:], *recent]


def _gap(service: Service, error: HostError) -> Gap:
    return Gap(
        what=f"the log of {service.key}",
        why=one_line(f"The log of {service.name} cannot be read: {error}.", names=[service.name]),
        next_step=_MEND_THE_DRIVER if "log driver" in str(error) else f"Try `{service.log_command}`.",
    )


def glimpses(services: Sequence[Service], clock: Clock, seconds: float) -> Mapping[str, Glimpse]:
    """A service is left out unless all of its running replicas were reached."""
    running = {one.key: one for each in services for one in each.instances or (each,) if one.active}
    answers = side_by_side(lambda key: _glimpse(running[key]), running, clock, seconds)
    found = {}
    for service in services:
        parts = [answers.get(one.key) for one in service.instances or (service,) if one.active]
        if seen := [one for one in parts if isinstance(one, Glimpse)]:
            if len(seen) == len(parts):
                lines = tuple(line for one in seen for line in one.lines)
                found[service.key] = Glimpse(lines=lines, whole=all(one.whole for one in seen))
        elif isinstance(error := next(iter(parts), None), HostError) and "log driver" in str(error):
            found[service.key] = Glimpse(unread=None if service.probed else _gap(service, error))
    return found


def _glimpse(service: Service) -> Glimpse:
    handle = handle_of(service)
    began = _bounds(handle).current
    for last in (_GLIMPSED, DEFAULT_LINES):
        entries, whole, cut = fetch(handle.engine, handle.container, "glimpse", last=last)
        if cut:
            raise HostError("failed", "its last lines are too long")
        present = [one for one in entries if one.at > began]
        whole |= len(present) < len(entries)
        if whole or (len(present) == last and all(one.text[:1].strip() for one in present)):
            break  # Otherwise one stack trace may fill the few lines.
    lines = as_one_stream(present, lambda _: "current")
    return Glimpse(lines=tuple(LogLine(one.text, one.at, service.name, "current") for one in lines), whole=whole)
