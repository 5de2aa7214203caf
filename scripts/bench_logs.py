"""Times searches of 1 GB logs, each in a process of its own so that its peak memory is known.

scripts/bench_logs.py                                      files, in a temporary folder
scripts/systemd-box python scripts/bench_logs.py journal   a unit with 500,000 entries in the journal
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from agent_nurse import Nurse
from agent_nurse.adapters.logfiles.stream import configured_streams
from agent_nurse.adapters.machine.clock import SystemClock
from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.domain.redaction import environment_mask
from agent_nurse.ports import Listing, RunBounds, Service, Supervisor

SIZE = 1 << 30
LINES_A_SECOND = 100
START = time.time() - 3 * 86400
ENTRIES = 500_000
VARIABLES = {f"SETTING_{number}": f"Value-{number}-of-the-service" for number in range(15)}


class OneFile(Supervisor):
    """A supervisor whose only service logs to one file."""

    name, log, act = "bench", None, None

    def __init__(self, path):
        self._path = path

    def services(self, named=None):
        return Listing((Service(name="app", supervisor=self.name, state="running"),))

    def streams(self, service):
        mask = partial(environment_mask, VARIABLES)
        return configured_streams(LocalHost(), SystemClock(), [self._path], mask=mask, runs=RunBounds())


def stamp(second):
    return datetime.fromtimestamp(START + second, UTC).isoformat(timespec="seconds")


def write(path, message):
    """One second's lines at a time, until the file has its size."""
    lines = "".join(f"@ {message(number)}\n" for number in range(LINES_A_SECOND))
    with path.open("w") as file:
        second = 0
        while file.tell() < SIZE:
            file.write(lines.replace("@", stamp(second)).replace("#", str(second)))
            second += 1


def measure(label, path, **arguments):
    argv = [sys.executable, __file__, "search", str(path), json.dumps(arguments)]
    print(f"{label:46}", subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout, end="", flush=True)


def search(path, arguments):
    with tempfile.TemporaryDirectory() as state:
        nurse = Nurse.local(state_dir=state, supervisors=[OneFile(path)] if path else None)
        began = time.perf_counter()
        excerpt = nurse.logs("app", **arguments)
        seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    covered = sum(line.count for line in excerpt.lines)
    print(f"{seconds:5.2f} s {peak:4} MB  {len(excerpt.lines)} lines for {covered:,}", *excerpt.warnings[:1])


def files():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "app.log"
        write(path, lambda number: f"INFO worker {number} handled /api/items/# in 12ms, request=ab12cd34 status=200")
        measure("1 GB, the last 100 lines", path)
        measure("1 GB, text that is nowhere", path, grep="deadlock")
        measure("1 GB, text in one line of 100", path, grep="worker 7 ")
        measure("1 GB, until its first minute", path, until=stamp(60))
        write(path, lambda number: f"INFO worker {number} called /api/items/#?password=hunter2hunter2 status=200")
        measure("1 GB with a secret in each line, a wrong guess", path, grep="hunter3")
        measure("1 GB with a secret in each line, a right guess", path, grep="hunter2")
        write(path, lambda _: "ERROR connect ECONNREFUSED 127.0.0.1:6379")
        measure("1 GB of one line, repeated", path)
        with path.open("w") as file:
            file.write("before\n")
            file.writelines("x" * (1 << 20) for _ in range(SIZE >> 20))
        measure("1 GB in one line", path, grep="before")


def journal():
    os.environ["PM2_HOME"] = "/run/no-pm2"
    script = f"seq -f 'INFO worker handled /api/items/%.0f in 12ms, request=ab12cd34 status=200' {ENTRIES}; sleep 1"
    unit = ["systemd-run", "--user", "--quiet", "--unit=app", "--service-type=oneshot", "--remain-after-exit"]
    subprocess.run([*unit, "sh", "-c", script], check=True)
    subprocess.run(["journalctl", "--sync"], check=True)
    measure("The journal, the last 100 lines", "")
    measure("The journal, text that is nowhere", "", grep="deadlock")


if __name__ == "__main__":
    if sys.argv[1:2] == ["search"]:
        search(sys.argv[2], json.loads(sys.argv[3]))
    elif sys.argv[1:] == ["journal"]:
        journal()
    else:
        files()
