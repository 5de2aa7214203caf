"""A new Supervisor, for child processes that your own program starts, and the contract that it must pass."""

import subprocess
import sys
import time

import pytest

from agent_nurse import Nurse
from agent_nurse.ports import Exit, Listing, Log, LogLine, RestartRate, Service, Supervisor
from agent_nurse.testing import SupervisorContract


class Children(Supervisor):
    name = "child"
    scope = None

    def __init__(self, commands, folder):
        self._commands, self._folder, self._runs, self._stopped = commands, folder, {}, set()
        for name in commands:
            self._start(name)

    def services(self, named=None):
        return Listing(tuple(map(self._service, self._commands)))

    def log(self, service, lines):
        return Log(lines=tuple(map(LogLine, (self._folder / service.name).read_text().splitlines()[-lines:])))

    def dependents(self, service):
        return ()

    def act(self, service, action):
        process, _ = self._runs[service.name]
        process.terminate()
        process.wait()
        self._stopped.add(service.name)
        if action == "restart":
            self._start(service.name)
        return True

    def _start(self, name):
        with (self._folder / name).open("w") as log:
            self._runs[name] = subprocess.Popen(self._commands[name], stdout=log, stderr=log), time.monotonic()
        self._stopped.discard(name)

    def _service(self, name):
        process, began = self._runs[name]
        never_restarted = RestartRate(count=0, seconds=3600)
        common = {"name": name, "supervisor": self.name, "actions": ("restart", "stop"), "rate": never_restarted}
        if (code := process.poll()) is None:
            return Service(state="running", pid=process.pid, uptime_seconds=time.monotonic() - began, **common)
        ending = Exit(code=code, reason="stopped" if name in self._stopped else None)
        return Service(state="errored" if ending.failed else "stopped", last_exit=ending, **common)


class TestChildren(SupervisorContract):
    @pytest.fixture(autouse=True)
    def _children(self, tmp_path):
        sources = {"worker": "import time; time.sleep(60)", "report": "import yamlx"}
        self.children = Children({name: [sys.executable, "-c", code] for name, code in sources.items()}, tmp_path)
        while self.children.services().services[1].state == "running":
            time.sleep(0.01)
        yield
        self.children.act(self.children.services().services[0], "stop")

    def supervisor(self):
        return self.children

    def test_diagnosis_and_guarded_repair_come_with_it(self):
        nurse = Nurse([self.children])
        assert nurse.triage("report").headline == "module_missing"
        assert nurse.repair("worker", "stop", confirm=True, approver=lambda plan: True).outcome == "done"
