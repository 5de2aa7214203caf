"""The Host contract, on this machine and on a saved recording of the same calls."""

import gzip
import os
import socket
import sys
import threading
from contextlib import suppress

import pytest

from agent_nurse.adapters.machine.clock import StoppedClock
from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.adapters.recording import file
from agent_nurse.adapters.recording.replay import ReplayHost
from agent_nurse.ports import HostError


@pytest.fixture(params=["local", "replayed"])
def ask(request, tmp_path):
    def replayed(question):
        tape = file.Recording(clock=StoppedClock(1, 1, 0), caller=LocalHost().caller(), answers={}, counters={})
        with suppress(HostError):
            question(ReplayHost(tape, LocalHost()))
        file.save(tape, tmp_path / "tape")
        return question(ReplayHost(file.load(tmp_path / "tape")))

    return replayed if request.param == "replayed" else lambda question: question(LocalHost())


def python(source, timeout=20, limit=1000):
    return lambda host: host.run([sys.executable, "-c", source], timeout=timeout, limit=limit)


def fault(ask, question):
    with pytest.raises(HostError) as raised:
        ask(question)
    return raised.value.kind


def test_a_command_gives_its_code_and_both_streams(ask):
    output = ask(python("import sys; print('out'); sys.exit('err')"))
    assert (output.code, output.stdout, output.stderr, output.complete) == (1, "out\n", "err\n", True)


def test_arguments_reach_no_shell(ask):
    assert ask(lambda host: host.run(["echo", "$(id); *"], timeout=20, limit=99)).stdout == "$(id); *\n"


def test_endless_output_is_capped(ask):
    output = ask(python("while True: print('a line')", limit=70))
    assert (output.stdout, output.complete) == ("a line\n" * 10, False)


def test_faults_have_kinds(ask, tmp_path):
    assert fault(ask, python("import time; time.sleep(600)", timeout=0.2)) == "timeout"
    assert fault(ask, lambda host: host.run([str(tmp_path / "absent")], timeout=1, limit=1)) == "missing"
    assert fault(ask, lambda host: host.stat(str(tmp_path / "absent"))) == "missing"
    assert fault(ask, lambda host: host.listdir(str(tmp_path / "absent"))) == "missing"
    assert fault(ask, lambda host: host.stat("nul\0byte")) == "failed"


@pytest.mark.parametrize(("name", "pack"), [("log", bytes), ("log.gz", gzip.compress)])
def test_a_tail_is_the_end(ask, tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(b"one\ntwo \xff\n"))
    short, whole = (ask(lambda host, n=n: host.tail(str(tmp_path / name), limit=n)) for n in (6, 99))
    assert (short.text, short.complete, whole.text, whole.complete) == (
        "two \ufffd\n",
        False,
        "one\ntwo \ufffd\n",
        True,
    )


def test_a_pipe_and_a_damaged_archive_are_declined(ask, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "bad.gz").write_text("not gzip")
    for name in ("pipe", "bad.gz"):
        assert fault(ask, lambda host, name=name: host.tail(str(tmp_path / name), limit=9)) == "failed"


def test_folders_files_and_space(ask, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (folder / "b").touch(0o600)
    (folder / "a").touch()
    assert ask(lambda host: host.listdir(str(folder))) == ["a", "b"]
    assert ask(lambda host: host.stat(str(folder / "b"))).mode & 0o777 == 0o600
    space = ask(lambda host: host.space(str(folder)))
    assert 0 < space.free_bytes <= space.total_bytes


def test_an_exchange_reads_until_complete_and_times_out_otherwise(ask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def exchange(host, timeout=20):
        return host.exchange("s", "\xfe?", timeout=timeout, limit=99, complete=lambda data: b"!" in data, scrub=str)

    with socket.socket(socket.AF_UNIX) as server:
        server.bind("s")
        assert fault(ask, exchange) == "refused"
        server.listen()

        def serve():
            with server.accept()[0] as connection:
                connection.sendall(connection.recv(9))
                connection.sendall(b"!")

        threading.Thread(target=serve).start()
        assert ask(exchange) == "\xfe?!"
        assert fault(ask, lambda host: exchange(host, 0.1)) == "timeout"


def test_a_file_system_that_hangs_times_out(ask, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr("agent_nurse.adapters.machine.local.FILE_TIMEOUT", 0.05)
    monkeypatch.setattr(os, "statvfs", lambda _: release.wait())
    assert fault(ask, lambda host: host.space("/mnt/dead")) == "timeout"
    release.set()
