"""A unit's journal as a stream, and the manager's record, on a machine and in a recording of it."""

import json

from agent_nurse.adapters.machine.clock import StoppedClock
from agent_nurse.adapters.recording.file import Recording
from agent_nurse.adapters.recording.replay import ReplayHost
from agent_nurse.adapters.systemd.client import Manager, journal
from agent_nurse.adapters.systemd.client.units import Unit
from agent_nurse.adapters.systemd.logs.stream import JournalStream
from agent_nurse.adapters.systemd.supervisor import Systemd
from agent_nurse.domain.moments import Span
from agent_nurse.ports import Caller, Output

CLOCK = StoppedClock(epoch=100_000, since_boot=5000, offset=0)
SECRET = "hunter-two-three"


class Machine:
    """Its journal holds these records, a second apart, and its units have SECRET. Only the deleted one is gone."""

    def __init__(self, *records):
        dated = enumerate(records, 1)
        self._records = [{"__REALTIME_TIMESTAMP": str(n * 10**6), "__CURSOR": f"c{n}", **one} for n, one in dated]
        self.calls = []

    def caller(self):
        return Caller(uid=0, user="root", pid=9, home="/", variables={})

    def run(self, argv, *, limit, **_):
        self.calls.append(argv)
        if argv[0] == "systemctl":
            names = [name for name in argv if name.endswith(".service") and name != "deleted.service"]
            blocks = (f"Id={name}\nLoadState=loaded\nAssertResult=yes\nEnvironment=PW={SECRET}\n" for name in names)
            return Output(code=0, stdout="\n".join(blocks))
        records = [one for one in reversed(self._records) if "_COMM=systemd" not in argv or "_COMM" in one]
        for option, _, value in (word.partition("=") for word in argv):
            if option == "--cursor":
                records = records[[one["__CURSOR"] for one in records].index(value) :]
            elif option == "--unit":
                records = [one for one in records if value in (one.get("UNIT"), one.get("_SYSTEMD_UNIT"))]
        text = "".join(json.dumps(one) + "\n" for one in records)
        return Output(code=0, stdout=text[:limit], complete=len(text) <= limit)


def line(message, unit="a.service"):
    return {"_SYSTEMD_UNIT": unit, "_SYSTEMD_INVOCATION_ID": unit, "MESSAGE": message}


def crash(unit, message):
    manager = {"_COMM": "systemd", "UNIT": unit, "INVOCATION_ID": unit}
    return manager | {"MESSAGE_ID": journal.STARTED}, line(message, unit), manager | {"MESSAGE_ID": journal.UNIT_FAILED}


def pages(host):
    return list(JournalStream(Manager(host, CLOCK, "system"), Unit("a.service")).pages(Span()))


def recorder(machine):
    recording = Recording(clock=CLOCK, caller=machine.caller(), answers={}, counters={}, snapshots={}, rules=[])
    return ReplayHost(recording, machine), recording


def last_words(host):
    record = Systemd(host, CLOCK, "system").runs(0, CLOCK.now())
    crashes = {name: runs[0] for name, runs in record.runs.items()}
    record.read_ahead(list(crashes.values()))
    streams = {name: record.streams_of(run)[0] for name, run in crashes.items()}
    return {
        name: ([one.text for one in streams[name].last_words([run]).by_run[run]], streams[name].knows_its_secrets)
        for name, run in crashes.items()
    }


def test_pages_give_each_line_once_even_past_an_entry_that_is_larger_than_a_read():
    texts = [f"{number} {'x' * 900}" for number in range(6000)]
    found = pages(Machine(*map(line, texts), line("huge " * 200_000)))
    lines = [text for page in reversed(found) for text in page.lines]
    assert lines[:-1] == texts
    assert lines[-1].endswith("huge ...")
    assert not any(page.gap for page in found)


def test_a_search_of_a_recording_ends_in_a_gap_that_leaves_health_alone():
    host, recording = recorder(Machine(*(line(f"line {number}") for number in range(1500))))
    pages(host)
    *read, last = pages(ReplayHost(recording))
    assert [text for page in read for text in page.lines][-1] == "line 1499"
    assert (sum(len(page.lines) for page in read), last.gap.rules_out_ok) == (1000, False)


def test_the_last_words_of_many_units_take_one_read_and_one_show():
    machine = Machine(*(one for number in range(30) for one in crash(f"u{number}.service", f"no {number} {SECRET}")))
    assert last_words(machine) == {f"u{number}.service": ([f"no {number} [env:PW]"], True) for number in range(30)}
    assert sum(any("INVOCATION_ID=" in word for word in argv) for argv in machine.calls) == 1
    assert sum("--" in argv for argv in machine.calls) == 1


def test_a_recording_keeps_the_runs_and_only_the_words_that_could_be_masked():
    host, recording = recorder(Machine(*crash("a.service", f"bad {SECRET}"), *crash("deleted.service", SECRET)))
    expected = {"a.service": (["bad [env:PW]"], True), "deleted.service": ([], False)}
    assert last_words(host) == last_words(ReplayHost(recording)) == expected
    assert SECRET not in repr(recording.answers)


def test_a_recording_without_the_record_has_no_runs():
    assert Systemd(ReplayHost(recorder(Machine())[1]), CLOCK, "system").runs(0, CLOCK.now()) is None
