"""The Host contract, on this machine and on a saved recording of the same calls."""

import gzip
import os
import socket
import sys
import threading
from contextlib import suppress

import pytest

from agent_nurse.adapters.machine import files
from agent_nurse.adapters.machine.clock import StoppedClock
from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.adapters.recording import file
from agent_nurse.adapters.recording.replay import ReplayHost
from agent_nurse.ports import HostError
from agent_nurse.ports.host import Request
from support.unix_servers import serving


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


def test_a_read_that_hangs_on_a_reused_thread_holds_up_no_other(monkeypatch, tmp_path):
    host, release, threads = LocalHost(), threading.Event(), set()
    monkeypatch.setattr(files, "_IDLE_SECONDS", 5)
    for _ in range(200):
        threads.add(files.within(20, threading.current_thread))
    assert len(threads) < 50
    with pytest.raises(TimeoutError):
        files.within(0.05, release.wait)
    assert host.listdir(str(tmp_path)) == []
    assert fault(lambda question: question(host), lambda host: host.stat(str(tmp_path / "absent"))) == "missing"
    release.set()


def answering(raw):
    def answer(request):
        request.wfile.write(raw)

    return serving(answer)


def get(path, target="/"):
    return lambda host: host.request(str(path), Request("GET", target), timeout=20, limit=5, scrub=str)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"HTTP/1.0 200 OK\r\n\r\nfive\xff", (200, "five\xff", True)),
        (b"HTTP/1.0 200 OK\r\n\r\nsix...", (200, "six..", False)),
        (b"HTTP/1.1 404 Not Found\r\ncontent-length: 2\r\n\r\nno, and more", (404, "no", True)),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 900\r\n\r\nsix...", (200, "six..", False)),
        (b"HTTP/1.0 304 Not Modified\r\nContent-Length: 9\r\n\r\n", (304, "", True)),
    ],
)
def test_an_http_answer_ends_at_its_length_its_close_or_the_cap(ask, raw, expected):
    with answering(raw) as path:
        reply = ask(get(path))
    assert (reply.status, reply.body, reply.complete) == expected


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"SSH-2.0-OpenSSH\r\n\r\n",
        b"HTTP/1.0 200 OK\r\nContent-",
        b"HTTP/1.0 200 OK\r\nContent-Length: 4\r\n\r\ncut",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    ],
)
def test_an_answer_that_is_cut_short_or_not_http_is_a_fault(ask, raw):
    with answering(raw) as path:
        assert fault(ask, get(path)) == "failed"


def test_a_request_arrives_whole_and_a_target_cannot_add_to_it(ask):
    request = Request("POST", "/RPC2", (("X-Name", "a"),), b"body")
    with serving(lambda got: (200, f"{got.command} {got.path} {got.headers['X-Name']} ".encode() + got.body)) as path:
        reply = ask(lambda host: host.request(str(path), request, timeout=20, limit=99, scrub=str))
        assert reply.body == "POST /RPC2 a body"
        assert [fault(ask, get(path, target)) for target in ("/a b", "/a\r\nX:y")] == ["failed"] * 2
