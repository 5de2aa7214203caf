"""Runs `systemctl` and `journalctl` for one scope, with the caller's own privilege."""

import re
from collections.abc import Callable, Sequence

from ...domain.errors import AbsentError, NurseError
from ...domain.redaction import one_line, printable
from ...ports.host import Host, HostError, Output, Scrub
from . import journal, units
from .journal import Entry
from .units import Scope, Unit

READ_TIMEOUT = 8.0
_TABLE_LIMIT = 16 << 20
_JOURNAL_LIMIT = 3 << 20


class Commands:
    def __init__(self, host: Host, scope: Scope) -> None:
        self._host = host
        self.scope = scope
        caller = host.caller()
        self._manager = f"_UID={caller.uid}" if scope == "user" else "_PID=1"
        runtime = caller.variables.get("XDG_RUNTIME_DIR", "")
        if not runtime or re.fullmatch(r"/run/user/\d+", runtime):  # Unset under cron; someone else's after `su`.
            runtime = f"/run/user/{caller.uid}"
        self._env = {"XDG_RUNTIME_DIR": runtime, "LC_ALL": "C.UTF-8", "SYSTEMD_COLORS": "0"}

    def systemctl(self, *arguments: str, timeout: float = READ_TIMEOUT, scrub: Scrub = printable) -> Output:
        argv = ["systemctl", f"--{self.scope}", "--no-pager", "--no-ask-password", *arguments]
        return self._host.run(argv, timeout=timeout, limit=_TABLE_LIMIT, env=self._env, scrub=scrub)

    def show(self, names: Sequence[str], properties: str = units.PROPERTIES, scrub: Scrub = units.scrub) -> list[Unit]:
        if not names:
            return []  # With no name, systemctl would describe the manager.
        return units.parse_units(self._read("show", "--all", f"--property={properties}", "--", *names, scrub=scrub))

    def manager_environment(self) -> list[str]:
        """The assignments that every unit inherits. They are never recorded."""
        return self._read("show-environment", scrub=lambda _: "").split("\n")

    def names(self, listing: str, *options: str) -> list[str]:
        """The first column of `list-units` or `list-unit-files`."""
        text = self._read(listing, "--plain", "--no-legend", "--full", *options, scrub=_first_column)
        return _first_column(text).split()

    def _read(self, *arguments: str, scrub: Scrub) -> str:
        try:
            output = self.systemctl(*arguments, scrub=scrub)
        except HostError as error:
            if error.kind == "missing":
                raise AbsentError("systemctl was not found.", "If this machine has systemd, put it on PATH.") from error
            raise self._unreadable(str(error), hung=error.kind == "timeout") from error
        # An empty `list-unit-files` exits 1 and says nothing.
        if (output.code and output.stderr.strip()) or not output.complete:
            raise self._unreadable(output.stderr.strip().split("\n")[0] or "its answer was too long", hung=False)
        return output.stdout

    def _unreadable(self, why: str, *, hung: bool) -> NurseError:
        if hung:
            step = f"See whether `systemctl --{self.scope} status` answers, and whether the machine is overloaded."
        elif self.scope == "user":
            step = "If this user should have services, start its manager with `loginctl enable-linger`."
        else:
            step = "If this machine runs systemd, see why `systemctl status` fails."
        kind = AbsentError if "connect to" in why or "not been booted" in why else NurseError
        return kind(f"systemd's {self.scope} units could not be read: {one_line(why, 200).rstrip('.')}.", step)

    def manager_entries(self, names: Sequence[str], kinds: Sequence[str], limit: int) -> tuple[list[Entry], bool]:
        """What the manager logged about these units in the last hour, and whether that is all of it."""
        field = "USER_UNIT" if self.scope == "user" else "UNIT"
        matches = [*(f"{field}={name}" for name in names), *(f"MESSAGE_ID={kind}" for kind in kinds), self._manager]
        # A little over an hour, so that the hour's first start can be told from a restart.
        entries, output = self._journalctl(["--since=-65min", f"--lines={limit}", *matches], printable, bool)
        return entries, output.complete and len(entries) < limit

    def sees_the_manager(self) -> bool:
        """Whether the journal shows this user anything that the manager wrote."""
        return bool(self._journalctl(["--lines=1", "_COMM=systemd", self._manager], printable, bool)[0])

    def unit_entries(self, name: str, limit: int, mask: Callable[[str], str]) -> tuple[list[Entry], str]:
        """A unit's latest entries, and journalctl's complaint if it had one."""

        def own(fields: dict[str, str]) -> bool:
            # All that a user's units print is also filed under the system's user@UID.service.
            return self.scope == "user" or not fields.get("_SYSTEMD_USER_UNIT")

        # `--user -u` finds nothing when the journal is volatile or not split by user.
        option = "--user-unit" if self.scope == "user" else "--unit"
        entries, output = self._journalctl([f"{option}={name}", f"--lines={limit}"], mask, own)
        return entries, output.stderr.strip()

    def stray_entries(self, tags: Sequence[str], since: float, until: float, mask: Callable[[str], str]) -> list[Entry]:
        """The entries with these tags, between two moments, that belong to no unit."""
        window = [f"--since=@{since:.6f}", f"--until=@{until:.6f}", "--lines=500"]
        matches = [f"SYSLOG_IDENTIFIER={tag}" for tag in tags]
        return self._journalctl([*window, *matches], mask, lambda fields: "_SYSTEMD_INVOCATION_ID" not in fields)[0]

    def _journalctl(
        self, arguments: Sequence[str], mask: Callable[[str], str], wanted: journal.Wanted
    ) -> tuple[list[Entry], Output]:
        # Newest first, so that the output cap drops the oldest. Without --all a long message is null.
        options = ["--no-pager", "--reverse", "--all", "--output=json", f"--output-fields={','.join(journal.FIELDS)}"]
        scrub = journal.scrubbing(mask, wanted)
        output = self._host.run(
            ["journalctl", *options, *arguments], timeout=READ_TIMEOUT, limit=_JOURNAL_LIMIT, env=self._env, scrub=scrub
        )
        return journal.parse_entries(output.stdout, wanted), output


def _first_column(text: str) -> str:
    return "\n".join(line.split()[0] for line in text.split("\n") if line.strip())
