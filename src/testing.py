"""The contract that every Supervisor meets, as tests that you can inherit. It needs no test framework."""

from contextlib import suppress
from itertools import product
from time import time
from typing import get_args

from .domain.errors import NurseError
from .domain.logs.streams import LogStream
from .domain.moments import Span
from .domain.redaction import mask_across_lines, printable, redact
from .domain.services.names import find
from .domain.services.observation import ACTIONS, STATES
from .domain.services.runs import Ending
from .domain.services.service import Service
from .nurse import Nurse
from .ports import Supervisor

__all__ = ["SupervisorContract"]

_EPOCH_SECONDS = 1e9, 1e10
"""From 2001 to 2286. A time in milliseconds, or since boot, lies outside."""


def _lines_in(stream: LogStream) -> list[str]:
    """All of its lines as they would be shown, oldest first."""
    pages = [page for page in stream.pages(Span()) if page.lines]
    for page in pages:
        assert not any("\n" in line for line in page.lines)
        assert len(page.date(page.lines, slice(None))) == len(page.lines)
    masked = [stream.mask()(line) for page in reversed(pages) for line in page.lines]
    return list(map(redact, mask_across_lines(masked)))


class SupervisorContract:
    """Subclass this as `TestYourSupervisor`, and implement `supervisor`. It only reads, so test `act` yourself."""

    def supervisor(self) -> Supervisor:
        """A supervisor at rest, with at least one running service and one errored service that has a log."""
        raise NotImplementedError

    def _services(self) -> tuple[Service, ...]:
        return self.supervisor().services().services

    def _errored(self) -> list[Service]:
        return [service for service in self._services() if service.state == "errored"]

    def test_it_lists_a_running_and_an_errored_service(self) -> None:
        states = {service.state for service in self._services()}
        assert {"running", "errored"} <= states <= set(STATES)

    def test_each_service_has_one_row_that_names_its_supervisor(self) -> None:
        supervisor, services = self.supervisor(), self._services()
        assert len({service.key for service in services}) == len(services)
        assert {(service.supervisor, service.scope) for service in services} == {(supervisor.name, supervisor.scope)}

    def test_what_is_not_known_is_none_never_zero(self) -> None:
        for service in self._services():
            assert service.pid != 0, service.name
            assert service.memory_bytes != 0, service.name
            if service.state in ("stopped", "errored"):
                assert service.uptime_seconds is None, service.name

    def test_asking_by_name_finds_the_same_service(self) -> None:
        supervisor = self.supervisor()
        for service in supervisor.services().services:
            found = find(service.key, supervisor.services(service.name).services)
            assert found is not None, service.name
            assert found.key == service.key

    def test_a_name_that_does_not_exist_is_no_error(self) -> None:
        for name in ("no-such-service", "*", "--help", "$(id)"):
            assert find(name, self.supervisor().services(name).services) is None

    def test_reading_changes_nothing(self) -> None:
        supervisor = self.supervisor()
        before = supervisor.services().services
        for service in before:
            supervisor.log(service, 10)
        assert {(s.key, s.state, s.pid) for s in supervisor.services().services} == {
            (s.key, s.state, s.pid) for s in before
        }

    def test_a_log_is_whole_lines_and_fewer_are_its_end(self) -> None:
        supervisor = self.supervisor()
        logs = [(supervisor.log(service, 1000).lines, supervisor.log(service, 1).lines) for service in self._errored()]
        assert any(whole for whole, _ in logs)
        for whole, end in logs:
            assert not any("\n" in line.text for line in whole)
            assert {line.text for line in whole[-1:]} <= {line.text for line in end} <= {line.text for line in whole}
            assert len(end) <= len({(line.stream, line.run) for line in whole})

    def test_names_are_printable_and_actions_are_allowed_ones(self) -> None:
        for service in self._services():
            assert service.name == printable(service.name)
            assert set(service.actions) <= set(ACTIONS)

    def test_its_streams_hold_the_lines_of_its_log_in_order(self) -> None:
        supervisor = self.supervisor()
        for service in supervisor.services().services:
            logged = [line for line in supervisor.log(service, 1000).lines if line.text.strip()]
            streams = [_lines_in(stream) for stream in supervisor.streams(service)] if logged else []
            assert {redact(line.text) for line in logged} <= {text for lines in streams for text in lines}, service.name
            for lines, name in product(streams, {line.stream for line in logged}):
                texts = [redact(line.text) for line in logged if line.stream == name]
                places = [lines.index(text) for text in texts if lines.count(text) == texts.count(text) == 1]
                assert places == sorted(places), f"{service.name}: pages come newest first, and lines oldest first"

    def test_times_are_in_epoch_seconds(self) -> None:
        supervisor, times = self.supervisor(), list[float | None]()
        for service in supervisor.services().services:
            times += [
                service.last_exit.at if service.last_exit else None,
                *(service.history.restarts if service.history else ()),
            ]
            times += [line.at for line in supervisor.log(service, 5).lines]
            times += [at for run in supervisor.recent_runs(service) for at in (run.began, run.ended)]
            with suppress(NurseError):
                for page in (page for stream in supervisor.streams(service) for page in stream.pages(Span())):
                    times += [when.at for when in page.date(page.lines, slice(None))] if page.lines else []
        assert [at for at in times if at and not _EPOCH_SECONDS[0] < at < _EPOCH_SECONDS[1]] == []

    def test_its_log_can_be_searched(self) -> None:
        nurse = Nurse([self.supervisor()])
        found = []
        for service in self._errored():
            with suppress(NurseError):  # Some services keep no log.
                found += [
                    (service, line.text.split()[0])
                    for line in nurse.logs(service.key, lines=1).lines
                    if line.text.strip()
                ]
        assert found
        for service, word in found:
            assert nurse.logs(service.key, grep=word).lines, service.name
            assert not nurse.logs(service.key, grep="no service ever wrote this").lines, service.name

    def test_a_glimpse_is_of_a_service_that_was_asked_about(self) -> None:
        listing, glimpses = self.supervisor().services_and_logs()
        running = [service for service in listing.services if service.state == "running"][:1]
        assert {service.key for service in listing.services} == {service.key for service in self._services()}
        assert set(glimpses(running, 5)) <= {service.key for service in running}

    def test_its_runs_are_in_order_and_each_ends_after_it_began(self) -> None:
        record = self.supervisor().runs(0, time())
        for name, runs in record.runs.items() if record else ():
            for instance in {run.instance for run in runs}:
                starts = [run.began for run in runs if run.instance == instance and run.began]
                assert starts == sorted(starts), name
            for run in runs:
                assert run.length >= -1, name  # A record may date one end to the second.
                assert run.ending in (None, *get_args(Ending)), name
                assert (run.ending is None) == (run.ended is None), name

    def test_the_runs_that_it_recalls_of_a_service_are_over(self) -> None:
        supervisor = self.supervisor()
        for service in self._services():
            ends = [run.ended for run in supervisor.recent_runs(service)]
            assert None not in ends, service.name
            assert ends == sorted(filter(None, ends)), service.name

    def test_the_timeline_tells_of_each_failure_that_has_a_date(self) -> None:
        timeline = Nurse([self.supervisor()]).timeline(since="2000-01-01", include_system_units=True)
        told = {event.service for event in timeline.events if event.kind in ("crashed", "gave_up")}
        assert {one.key for one in self._errored() if one.last_exit and one.last_exit.at} <= told

    def test_what_is_down_is_among_the_troubled(self) -> None:
        supervisor = self.supervisor()
        if supervisor.scope == "system":
            assert {one.name for one in self._errored()} <= {one.name for one in supervisor.troubled().services}

    def test_foreseeing_an_action_changes_nothing_and_takes_down_only_others(self) -> None:
        supervisor = self.supervisor()
        before = supervisor.services().services
        for service in before:
            for action in service.actions:
                with suppress(NurseError):  # That refuses the repair.
                    assert service.key not in {one.key for one in supervisor.effects(service, action).takes_down}
        assert {(one.key, one.pid) for one in supervisor.services().services} == {(one.key, one.pid) for one in before}
