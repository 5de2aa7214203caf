"""The streams of a unit's log for a search: the journal, across runs and boots, and the files that it writes."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import cast

from attrs import frozen

from ...domain.errors import NurseError
from ...domain.gaps import Gap
from ...domain.logs.pages import Page, Source, When, whole_words
from ...domain.moments import Span
from ...domain.redaction import without_command
from ...domain.services.service import Service
from ...ports.host import Host, HostError, Output, reading
from ..logfiles.paging import configured_sources, file_pages
from . import journal, secrets, settings, unfiled
from .commands import READ_TIMEOUT, Commands
from .journal import Entry
from .properties import DETAILS
from .units import Unit, number

_PROPERTIES = f"Id,ExecStart,StandardOutput,StandardError,FragmentPath,DropInPaths,LogNamespace,{DETAILS}"
_FIRST_READ, _READ, _LARGEST_READ = 512 << 10, 4 << 20, 16 << 20
"""Bytes of JSON. The first holds about 800 entries, and the last is for a single entry that is larger than a read."""
_COST = 3
"""A byte of journalctl's JSON takes about as long to get and parse as this many of a plain file take to search."""
_PAGE_ENTRIES = 1000
_RUNS_MENDED = 5
"""The newest runs whose unfiled lines are looked for, at one query each."""
_CUT_AT = 19_997
"""A message of this many bytes may have been cut when it was parsed."""
_AFTER_THE_SPAN = 2
"""Seconds. A secret that spans lines may end after the last one that is wanted."""


def log_sources(
    host: Host, commands: Commands, service: Service, span: Span, inherited: Callable[[], list[str]]
) -> list[Source]:
    """`inherited` gives the manager's environment. Raises NurseError if the unit's secrets cannot be masked."""
    unit = cast(Unit, service.handle)
    try:
        unit = {**unit, **commands.show([unit["Id"]], _PROPERTIES, about="details")[0]}
        mask = secrets.log_mask(host, unit, inherited())
    except secrets.UnknownValuesError as error:
        raise NurseError(
            f"The log of {service.key} is not shown, since its secrets could not be masked:", str(error)
        ) from error
    except IndexError as error:
        raise NurseError(
            f"systemd did not describe {service.key}, so its log cannot be masked.", "Try again."
        ) from error
    files = settings.output_files(host, unit)
    gone = "Its log file {} does not exist. If it was deleted, restart the service."
    return [
        Source("journal", _Journal(host, commands, unit, mask).pages(span)),
        *(
            Source(name, file_pages(host, path, span, mask, if_missing=gone.format(path)))
            for name, path in files.items()
        ),
        *configured_sources(host, [path for path in service.extra_logs if path not in files.values()], span, mask),
    ]


@frozen
class _Journal:
    _host: Host
    _commands: Commands
    _unit: Unit
    _mask: Callable[[str], str]

    def pages(self, span: Span) -> Iterator[Page]:
        try:
            yield from self._pages(span)
        except HostError as error:
            yield Page(
                gap=Gap(
                    why=f"The journal could not be read to its start: {error}. Try a narrower range, or `journalctl`."
                )
            )

    def _pages(self, span: Span) -> Iterator[Page]:
        start = [] if span.until is None else [f"--until=@{span.until + _AFTER_THE_SPAN:.0f}"]
        limit, cursor = _FIRST_READ, ""
        while True:
            output = self._read([f"--cursor={cursor}"] if cursor else start, limit)
            records = output.stdout.split("\n")[:-1]
            if records and _cursor(records[0]) == cursor:
                del records[0]
            if not (records or output.complete):
                if limit == _LARGEST_READ:
                    raise HostError("failed", f"one entry is larger than {limit >> 20} MB")
                limit = _LARGEST_READ
                continue
            if output.code and cursor:
                raise HostError("failed", output.stderr.strip() or "journalctl failed")
            entries = journal.parse_entries("\n".join(records), self._is_own, len(records))
            if not cursor:
                entries, gaps = self._with_unfiled(entries)
                yield from (Page(gap=Gap(why=gap)) for gap in (*self._doubts(output, span), *gaps))
            for end in range(len(entries), 0, -_PAGE_ENTRIES):
                yield self._page(entries[max(end - _PAGE_ENTRIES, 0) : end], len(output.stdout) / len(entries))
            if output.complete:
                return
            if not entries:
                yield Page(cost=_COST * len(output.stdout))
            limit, cursor = _READ, _cursor(records[-1])
            if not cursor:
                raise HostError("failed", "journalctl gave an entry without a cursor")

    def _read(self, start: Sequence[str], limit: int) -> Output:
        """Newest first, ended by the cap alone: before systemd 245, --lines with --reverse skips the newest entries."""
        scope, name = self._commands.scope, self._unit["Id"]
        argv = [
            *("journalctl", "--no-pager", "--reverse", "--all", "--output=json"),
            f"--output-fields={','.join(journal.FIELDS)}",
            *self._commands.of_unit(self._unit),
            *start,
        ]
        host = reading(self._host, "journal", scope, "search", name)
        return host.run(argv, timeout=READ_TIMEOUT, limit=limit, env={"SYSTEMD_COLORS": "0"}, scrub=lambda _: "")

    def _is_own(self, fields: dict[str, str]) -> bool:
        """What a user's units print is also filed under the system's user@UID.service, whose mask does not fit it."""
        return self._commands.scope == "user" or not fields.get("_SYSTEMD_USER_UNIT")

    def _doubts(self, output: Output, span: Span) -> list[str]:
        """Why the first read may not show all that the unit wrote."""
        closed = (not output.stdout or output.stderr.strip()) and not self._commands.sees_the_manager()
        if closed or self._commands.hides_the_journal_of(self._unit):
            return [f"The journal cannot be read in full by this user. {self._commands.journal_advice}"]
        if output.code and output.stderr.strip():
            return [f"journalctl failed: {output.stderr.strip()}"]
        ran = number(self._unit, "ExecMainPID") and not settings.logs_to_files(self._unit)
        if ran and not output.stdout and span.until is None:
            return ["The journal shows nothing for this unit, though it has run. It may have been rotated away."]
        return []

    def _with_unfiled(self, entries: list[Entry]) -> tuple[list[Entry], list[str]]:
        """The entries with the last words that the journal filed under no unit, and a warning if those are a guess."""
        warnings: list[str] = []
        failed = [run for run in journal.split_runs(entries) if journal.exit_of(run)]
        found = {
            (entry.at, entry.message): entry
            for run in failed[-_RUNS_MENDED:]
            for entry in unfiled.with_unfiled_entries(self._commands, self._unit, run, self._mask, warnings)
        }
        for entry in entries:
            found.pop((entry.at, entry.message), None)
        return sorted([*entries, *found.values()], key=lambda entry: entry.at) if found else entries, warnings

    def _page(self, entries: Sequence[Entry], bytes_each: float) -> Page:
        messages = [_message(entry) for entry in entries]
        writers = [entry for entry, text in zip(entries, messages, strict=True) for _ in range(text.count("\n") + 1)]
        return Page(
            self._mask("\n".join(messages)).split("\n"),
            lambda _lines, _part: [When(entry.at, entry.at, entry.at) for entry in writers],
            first=entries[0].at,
            latest=max(entry.at for entry in entries),
            cost=int(_COST * bytes_each * len(entries)),
            streams=["systemd" if entry.from_manager else "journal" for entry in writers],
        )


def _message(entry: Entry) -> str:
    text = without_command(entry.message) if entry.from_manager else entry.message.rstrip("\n")
    return f"{whole_words(text)} ..." if len(text.encode(errors="replace")) >= _CUT_AT else text


def _cursor(record: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(record)["__CURSOR"])
    return ""
