"""Runs `systemctl` and `journalctl` for one scope, with the caller's own privilege. Each read has a name."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from ...domain.errors import AbsentError, NoTraceError, NurseError
from ...domain.logs.lines import MAX_LINES
from ...domain.redaction import one_line, printable
from ...domain.services.identity import Scope
from ...ports import Clock
from ...ports.host import Host, HostError, Output, Scrub, reading
from ..machine.presence import is_linux, is_missing
from . import journal, units
from .journal import Entry, Page
from .namespaces import journals_of, namespace_of
from .syntax import shown_assignments
from .times import wall_clock
from .units import Unit

READ_TIMEOUT = 8.0
_TABLE_LIMIT = 16 << 20
# An entry is about 700 bytes of JSON, and a stack trace or a JSON log line makes it a few thousand.
_JOURNAL_LIMIT = 3 << 20
_EVENTS_LIMIT = 2 << 20
_ONE_ENTRY = 64 << 10
_EVENTS = 2000
_UNFILED_ENTRIES = 500
# How far ahead of the clock an entry may be dated: a recording's clock stands still while it is made.
_FUTURE = 600
# Newest first, so that the output cap drops the oldest. The cap is all that ends the listing: before
# systemd 245, --lines with --reverse skips the newest entries. Without --all a long message is null.
_NEWEST_FIRST = ("--no-pager", "--reverse", "--all")
_NO_MANAGER = re.compile(r"connect to (?!.*(?:timed out|denied|not permitted|temporarily))|not been booted")


class Commands:
    def __init__(self, host: Host, clock: Clock, scope: Scope) -> None:
        self._host = host
        self._clock = clock
        self.scope = scope
        caller = host.caller()
        self.journal_advice = (
            "If that is for lack of permission, add this user to the systemd-journal group and log in again. "
            f"As root: `usermod -aG systemd-journal {caller.user}`."
        )
        self._about = "USER_UNIT" if scope == "user" else "UNIT"
        self._manager = f"_UID={caller.uid}" if scope == "user" else "_PID=1"
        runtime = caller.variables.get("XDG_RUNTIME_DIR", "")
        if not runtime or re.fullmatch(r"/run/user/\d+", runtime):  # Unset under cron; someone else's after `su`.
            runtime = f"/run/user/{caller.uid}"
        self.socket = f"{runtime if scope == 'user' else '/run'}/systemd/private"
        self._env = {"XDG_RUNTIME_DIR": runtime, "LC_ALL": "C.UTF-8", "SYSTEMD_COLORS": "0", "TZ": "UTC"}

    def systemctl(
        self, *arguments: str, name: Sequence[str] = (), timeout: float = READ_TIMEOUT, scrub: Scrub = printable
    ) -> Output:
        argv = ["systemctl", f"--{self.scope}", "--no-pager", "--no-ask-password", *arguments]
        host = reading(self._host, "systemd", self.scope, *(name or arguments))
        return host.run(argv, timeout=timeout, limit=_TABLE_LIMIT, env=self._env, scrub=scrub)

    def show(self, names: Sequence[str], properties: str, *, about: str) -> list[Unit]:
        """These units' properties. `about` names the read, and stays the same when properties are added to it."""
        if not names:
            return []  # With no name, systemctl would describe the manager.
        return self.show_batch((about, *names), names, properties, READ_TIMEOUT)

    def show_batch(self, read: Sequence[str], names: Sequence[str], properties: str, timeout: float) -> list[Unit]:
        arguments = ("show", "--all", f"--property={properties}", "--", *names)
        return units.parse_units(self._read(read, arguments, units.scrub, timeout))

    def manager_environment(self) -> list[str]:
        """The assignments that every unit inherits. They are never recorded."""
        return self._read(["environment"], ["show-environment"], lambda _: "").split("\n")

    def search_path(self) -> list[str]:
        """The folders in which the manager looks for unit files, the one that wins first."""
        text = self._read(["search path"], ["show", "--property=UnitPath"], printable)
        return shown_assignments(text.partition("=")[2])  # A folder with a space in its name is quoted.

    def loaded_units(self, read: str) -> dict[str, Unit]:
        """The state of each loaded service, timer, socket and target."""
        arguments = ["list-units", "--all", "--plain", "--no-legend", "--full", "--type=service,timer,socket,target"]
        return units.parse_listing(self._read([read], arguments, _without_descriptions))

    def calendar(self, expression: str, after: float) -> list[float]:
        """The next two moments that a timer's calendar expression stands for. systemd before 244 cannot say."""
        argv = ["systemd-analyze", "calendar", "--iterations=2", f"--base-time=@{after:.0f}", "--", expression]
        host = reading(self._host, "systemd", "calendar", expression, f"{after:.0f}")
        with suppress(HostError):
            local_time = {**self._env, "TZ": ":/etc/localtime"}
            text = host.run(argv, timeout=READ_TIMEOUT, limit=_ONE_ENTRY, env=local_time, scrub=printable).stdout
            return sorted({at for line in text.split("\n") if (at := wall_clock(line))})
        return []

    def _read(self, name: Sequence[str], arguments: Sequence[str], scrub: Scrub, timeout: float = READ_TIMEOUT) -> str:
        try:
            output = self.systemctl(*arguments, name=name, scrub=scrub, timeout=timeout)
        except HostError as error:
            if error.kind == "missing":
                raise self._without_systemctl() from error
            raise self._unreadable(str(error), hung=error.kind == "timeout") from error
        if (output.code and output.stderr.strip()) or not output.complete:
            raise self._unreadable(output.stderr.strip().split("\n")[0] or "its answer was too long", hung=False)
        return output.stdout

    def _without_systemctl(self) -> AbsentError:
        if is_missing(self._host, "/run/systemd/system") or not is_linux(self._host):
            return NoTraceError("This machine does not run systemd.", "Its services may be another supervisor's.")
        return AbsentError("systemctl was not found.", "If this machine has systemd, put it on PATH.")

    def _unreadable(self, why: str, *, hung: bool) -> NurseError:
        if hung:
            step = f"See whether `systemctl --{self.scope} status` answers, and whether the machine is overloaded."
        elif self.scope == "user":
            step = "If this user should have services, start its manager with `loginctl enable-linger`."
        else:
            step = "If this machine runs systemd, see why `systemctl status` fails."
        kind = AbsentError if _NO_MANAGER.search(why) else NurseError
        return kind(f"systemd's {self.scope} units could not be read: {one_line(why, 200).rstrip('.')}.", step)

    def manager_entries(self, names: Sequence[str], attempt: int) -> Page:
        """What the manager logged about these units in the last hour. `attempt` counts the queries of one look."""
        # A little over an hour, so that the hour's first start can be told from a restart. Counters end at a boot.
        arguments = ["--boot", "--since=-65min", *(f"{self._about}={name}" for name in names), self._manager]
        name = (self.scope, "events", str(attempt))
        return self._journalctl(name, arguments, entries=_EVENTS, limit=_EVENTS_LIMIT)

    def restarted_units(self) -> set[str]:
        """The units that the manager has restarted in the last ten minutes."""
        arguments = ["--boot", "--since=-10min", f"MESSAGE_ID={journal.RESTART_SCHEDULED}", self._manager]
        page = self._journalctl((self.scope, "restarted"), arguments, entries=_EVENTS, limit=_EVENTS_LIMIT)
        return {entry.unit for entry in page.entries}

    def last_job(self, name: str, job: str) -> list[Entry]:
        """The manager's latest entry about a job such as "stop" for this unit, if there is one."""
        arguments = ["--boot", f"{self._about}={name}", f"JOB_TYPE={job}", self._manager]
        return self._journalctl((self.scope, "job", job, name), arguments, entries=1, limit=_ONE_ENTRY).entries

    def last_runs(self, name: str) -> list[Entry]:
        """The manager's latest entries about this unit, enough for its present run and the one before."""
        arguments = ["--boot", f"{self._about}={name}", self._manager]
        return self._journalctl((self.scope, "last runs", name), arguments, entries=20, limit=_ONE_ENTRY).entries

    def manager_entries_of(self, name: str, read: str, matches: Sequence[str], entries: int) -> Page:
        """The manager's latest entries about this unit that match, from any boot."""
        arguments = [*matches, f"{self._about}={name}", self._manager]
        return self._journalctl((self.scope, read, name), arguments, entries=entries)

    def latest_lines(self, asked: Sequence[Unit], limit: int, timeout: float) -> Output:
        """This boot's entries of these units, or all of the default journal's, newest first.

        They are not masked, so none is recorded.
        """
        names = [unit["Id"] for unit in asked]
        owner, field = ([self._manager], "_SYSTEMD_USER_UNIT") if self.scope == "user" else ([], "_SYSTEMD_UNIT")
        matches = [*owner, *(f"{field}={name}" for name in names)]
        if names:
            matches += ["+", self._manager, f"MESSAGE_ID={journal.OUT_OF_MEMORY}"]
        argv = ["journalctl", *_NEWEST_FIRST, "--output=with-unit", "--no-hostname", "--boot"]
        argv += [*journals_of(asked), *matches]
        host = reading(self._host, "journal", self.scope, "glimpse", *names)
        return host.run(argv, timeout=timeout, limit=limit, env=self._env, scrub=lambda _: "")

    def sees_the_manager(self, *, older_than_an_hour: bool = False) -> bool:
        """Whether the journal shows this user anything that the manager wrote."""
        name = (self.scope, "older than an hour" if older_than_an_hour else "any")
        arguments = [*(["--boot", "--until=-60min"] if older_than_an_hour else []), "_COMM=systemd", self._manager]
        return bool(self._journalctl(name, arguments, lambda _: "", entries=1, limit=_ONE_ENTRY).entries)

    def unit_entries(self, unit: Unit, limit: int, mask: Callable[[str], str]) -> tuple[list[Entry], str]:
        """A unit's latest entries, and journalctl's complaint if it had one."""
        name, own, arguments = unit["Id"], self._is_own, self.of_unit(unit)
        further = limit > MAX_LINES
        read, size = ("unit, further back", 2 * _JOURNAL_LIMIT) if further else ("unit", _JOURNAL_LIMIT)
        page = self._journalctl((self.scope, read, name), arguments, mask, own, entries=limit, limit=size)
        # A boot with a wrong clock leaves entries dated ahead of all later ones, and they come first.
        if page.entries and page.entries[-1].at > self._clock.now() + _FUTURE:
            until_now = (self.scope, "unit until now", name)
            with suppress(HostError):
                present = self._journalctl(until_now, ["--until=+1min", *arguments], mask, own, entries=limit)
                page = present if present.entries else page
        return page.entries, page.complaint

    def entries_before(self, unit: Unit, until: float, limit: int, mask: Callable[[str], str]) -> list[Entry]:
        """A unit's latest entries up to a moment."""
        name, arguments = (self.scope, "unit before", unit["Id"]), [f"--until=@{until:.6f}", *self.of_unit(unit)]
        return self._journalctl(name, arguments, mask, self._is_own, entries=limit).entries

    def of_unit(self, unit: Unit) -> list[str]:
        """The options with which journalctl gives what a unit wrote, and what was written about it."""
        # `--user -u` finds nothing when the journal is volatile or not split by user.
        return [*journals_of([unit]), f"{'--user-unit' if self.scope == 'user' else '--unit'}={unit['Id']}"]

    def hides_the_journal_of(self, unit: Unit) -> bool:
        """Whether the unit has run, with a journal of its own that this user cannot read."""
        namespace = namespace_of(unit)
        if not (namespace and units.number(unit, "ExecMainPID")):
            return False
        # Its journald has at least said there that it started.
        name, arguments = ("namespace", namespace), [f"--namespace={namespace}"]
        return not self._journalctl(name, arguments, lambda _: "", entries=1, limit=_ONE_ENTRY).entries

    def _is_own(self, fields: dict[str, str]) -> bool:
        # All that a user's units print is also filed under the system's user@UID.service.
        return self.scope == "user" or not fields.get("_SYSTEMD_USER_UNIT")

    def unfiled_entries(
        self, unit: Unit, tags: Sequence[str], since: float, until: float, mask: Callable[[str], str]
    ) -> list[Entry]:
        """The entries with these tags, between two moments, that are in the journal of `unit` and belong to none."""
        window = (f"@{since:.6f}", f"@{until:.6f}")
        arguments = [f"--since={window[0]}", f"--until={window[1]}", *(f"SYSLOG_IDENTIFIER={tag}" for tag in tags)]

        def unfiled(fields: dict[str, str]) -> bool:
            return "_SYSTEMD_INVOCATION_ID" not in fields

        name = ("unfiled", *window, *tags)
        return self._journalctl(
            name, [*journals_of([unit]), *arguments], mask, unfiled, entries=_UNFILED_ENTRIES
        ).entries

    def _journalctl(
        self,
        name: Sequence[str],
        arguments: Sequence[str],
        mask: Callable[[str], str] = printable,
        wanted: journal.Wanted = bool,
        *,
        entries: int,
        limit: int = _JOURNAL_LIMIT,
    ) -> Page:
        output = reading(self._host, "journal", *name).run(
            ["journalctl", *_NEWEST_FIRST, "--output=json", f"--output-fields={','.join(journal.FIELDS)}", *arguments],
            timeout=READ_TIMEOUT,
            limit=limit,
            env=self._env,
            scrub=journal.scrubbing(mask, wanted, entries),
        )
        found = journal.parse_entries(output.stdout, wanted, entries)
        return Page(found, complete=output.complete and len(found) < entries, complaint=output.stderr.strip())


def _without_descriptions(listing: str) -> str:
    return "\n".join(" ".join(unit.values()) for unit in units.parse_listing(listing).values())
