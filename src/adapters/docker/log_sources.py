"""Gives a container's log to a search, from its newest lines back.

The engine can count lines back from the end, but finds a time only by reading from the start. So the end is fetched in
growing lengths, and what lies before those by its time.
"""

from collections.abc import Callable, Iterator, Sequence

from ...domain.gaps import Gap
from ...domain.logs.pages import Page, Source, When
from ...domain.moments import Span
from ...domain.services.service import Service
from ...ports import HostError
from ..logfiles.paging import configured_sources
from .frames import Entry
from .output import fetch, last_lines
from .rows import Handle, handle_of

_FIRST = 1250
_FURTHER = 30_000
_LIMIT = 32 << 20
_PAGE_LINES = 1000
_FETCHING = 4
"""Fetching a byte takes about as long as searching this many."""


def log_sources(service: Service, span: Span) -> list[Source]:
    """Raises NurseError if the engine did not describe one of its containers, whose secrets are then unknown."""
    sources = []
    for one in service.instances or (service,):
        handle = handle_of(one)
        mask = handle.container.mask()
        sources.append(Source("output", _pages(handle, span, mask), one.name if service.instances else ""))
    return [*sources, *configured_sources(handle.engine.host, service.extra_logs, span, mask)]


def _pages(handle: Handle, span: Span, mask: Callable[[str], str]) -> Iterator[Page]:
    engine, container = handle.engine, handle.container
    if container.started is None:
        return
    try:
        found = last_lines(engine, container, _FIRST)
        yield from _paged(found.entries, mask)
        if found.whole or not found.entries or found.entries[0].at < (span.since or 0):
            return
        reached = found.entries[0].at
        if (span.until is None or span.until >= reached) and not (
            found := fetch(engine, container, "further", last=_FURTHER, limit=_LIMIT)
        ).cut:
            yield from _paged([one for one in found.entries if one.at < reached], mask)
            reached = min([reached, *(one.at for one in found.entries[:1])])
            if found.whole or reached < (span.since or 0):
                return
        window = span.since or 0, min(reached, span.until or reached)
        found = fetch(engine, container, "by time", span=window, limit=_LIMIT)
        if found.cut:
            yield Page(
                gap=Gap(why=f"Part of its log was left out, past {_LIMIT >> 20} MB. Search a shorter range of time.")
            )
        yield from _paged([one for one in found.entries if one.at < reached], mask)
        if span.since:
            yield Page(latest=span.since - 1)  # The log may go on, before the range.
    except HostError as error:
        yield Page(gap=Gap(why=f"Its log could not be read: {error}. Look at it by hand."))


def _paged(entries: Sequence[Entry], mask: Callable[[str], str]) -> Iterator[Page]:
    for end in range(len(entries), 0, -_PAGE_LINES):
        yield _page(entries[max(end - _PAGE_LINES, 0) : end], mask)


def _page(entries: Sequence[Entry], mask: Callable[[str], str]) -> Page:
    return Page(
        lines=[mask(one.text) for one in entries],
        date=lambda _lines, _part: [When(one.at, one.at, one.at) for one in entries],
        first=entries[0].at,
        latest=max(one.at for one in entries),
        cost=_FETCHING * sum(len(one.text) for one in entries),
        streams=[one.stream for one in entries],
    )
