"""The contract that every Supervisor meets, as tests that you can inherit. It needs no test framework."""

from .domain.redaction import printable
from .domain.services.names import find
from .domain.services.observation import ACTIONS
from .domain.services.service import Service
from .ports import Supervisor

__all__ = ["SupervisorContract"]

_STATES = ("running", "starting", "restarting", "stopped", "errored", "unknown")


class SupervisorContract:
    """Subclass this as `TestYourSupervisor`, and implement `supervisor`."""

    def supervisor(self) -> Supervisor:
        """A supervisor at rest, with at least one running service and one errored service that has a log."""
        raise NotImplementedError

    def _services(self) -> tuple[Service, ...]:
        return self.supervisor().services().services

    def test_it_lists_a_running_and_an_errored_service(self) -> None:
        states = {service.state for service in self._services()}
        assert {"running", "errored"} <= states <= set(_STATES)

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
        errored = [service for service in supervisor.services().services if service.state == "errored"]
        logs = [(supervisor.log(service, 1000).lines, supervisor.log(service, 1).lines) for service in errored]
        assert any(whole for whole, _ in logs)
        for whole, end in logs:
            assert not any("\n" in line.text for line in whole)
            assert {line.text for line in whole[-1:]} <= {line.text for line in end} <= {line.text for line in whole}
            assert len(end) <= len({(line.stream, line.run) for line in whole})

    def test_names_are_printable_and_actions_are_allowed_ones(self) -> None:
        for service in self._services():
            assert service.name == printable(service.name)
            assert set(service.actions) <= set(ACTIONS)
