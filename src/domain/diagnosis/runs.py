"""Divides a log that holds systemd's own lines into runs, and reads from those lines how each ended."""

import re
from collections.abc import Sequence

from attrs import Factory, define, evolve

from ..logs.events import Event
from ..service import SYSTEMD_RESULTS, Exit, signal_name

_STARTS = re.compile(
    r"(Starting|Started) (?!Session |User Manager|Process Core Dump|systemd-coredump|\S+\.(?:timer|scope|slice)\b)"
)
_OVER = re.compile(r"Scheduled restart job|scheduling restart|^Stopped ")
_STATUS = re.compile(r" *(?:Process|Main PID|Active): ")
_GAVE_UP = re.compile(r"start request repeated too quickly", re.I)
_EXITED = re.compile(r"code=(exited|killed|dumped),? (?:status|signal)=(\d{1,3}|[A-Z]\w{1,8})\b")
_DIED = re.compile(r"ain process exited, code=(?!exited, status=0)|\] exited with code \[[1-9]")
_SUCCEEDED = re.compile(r"^(?!systemd-coredump)\S*\.service: (?:Succeeded|Deactivated successfully)")
_RESULT = re.compile(r"(?:Failed with result '|\(Result: )([a-z-]{1,20})")
_STOP_TIMED_OUT = re.compile(r"(?:stop[a-z-]{0,12}|final-sig\w{4})'? timed out|runtime time limit", re.I)


@define
class Run:
    """The events from number `start` up to `end`, and what systemd said of their ending."""

    start: int
    end: int
    ending: Exit | None = None
    over: bool = False
    _starting: bool = False
    _only_status: bool = False
    _was_up: bool = False
    _evidence: list[str] = Factory(list)

    def is_ended_by(self, text: str) -> bool:
        """Whether systemd's line `text` begins the next run.

        One start logs "Starting" and then "Started", and `systemctl status` gives a run's ending above its log.
        """
        start = _STARTS.match(text)
        if start is None or self._only_status:
            return False
        return self.over or self.ending is not None or not (self._starting and start[1] == "Started")

    def note(self, event: Event) -> None:
        text = event.messages[0][:500]
        if start := _STARTS.match(text):
            self._starting = start[1] == "Starting"
        self._only_status = _STATUS.match(text) is not None
        self._was_up |= text.startswith("Stopping ") or _STOP_TIMED_OUT.search(text) is not None
        self.over |= _OVER.search(text) is not None
        ending = self._ending_after(text)
        if ending is not None and ending != self.ending:
            self._evidence.append(event.message(0))
            self.ending = evolve(ending, evidence=tuple(self._evidence[-3:]))

    def _ending_after(self, text: str) -> Exit | None:
        ending = self.ending or Exit()
        if (exited := _EXITED.search(text)) and not (ending.code or ending.signal):
            how, status = exited.groups()
            if how == "exited" and status.isdigit():
                # A helper's success, such as that of an ExecStartPre=, is not the service's ending.
                return evolve(ending, code=int(status)) if status != "0" or "main p" in text.lower() else None
            return evolve(ending, code=None, signal=signal_name(int(status)) if status.isdigit() else f"SIG{status}")
        if (result := _RESULT.search(text)) and (reason := SYSTEMD_RESULTS.get(result[1])):
            # "timeout" is also the result of a stop that took too long.
            return None if reason == "start_timeout" and self._was_up else evolve(ending, reason=reason)
        return Exit(code=0) if self.ending is None and _SUCCEEDED.search(text) else None


def split_runs(events: Sequence[Event]) -> list[Run]:
    """The runs, oldest first. A log without systemd's lines is one run."""
    runs = [Run(0, len(events))]
    for number, event in enumerate(events):
        run = runs[-1]
        if event.supervisor and len(runs) > 1 and _GAVE_UP.search(event.messages[0]) and number - run.start < 2:
            runs.pop()  # Older systemd announces the start that it then refuses.
            runs[-1].end = len(events)
            continue
        if number > run.start and (run.is_ended_by(event.messages[0]) if event.supervisor else run.over):
            run.end = number
            runs.append(Run(number, len(events)))
        if event.supervisor:
            runs[-1].note(event)
    return runs


def reported_deaths(events: Sequence[Event]) -> list[str]:
    """The lines in which systemd or pm2 reports that the process failed."""
    return [event.message(0) for event in events[-500:] if event.supervisor and _DIED.search(event.messages[0])]


def agreed_ending(known: Exit | None, logged: Exit | None) -> Exit | None:
    """The ending that the caller knows, or the logged one where it is the same ending in more detail."""
    if known is None or logged is None:
        return known or logged
    if known.evidence or known.reason or known.signal or known.code is None:
        return known
    same = logged.code == known.code or logged.signal == signal_name(known.code % 128)
    return logged if same or (logged.reason and logged.code is None) else known
