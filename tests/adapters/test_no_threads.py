"""A process that may start no more threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_nurse import Nurse
from agent_nurse.adapters.config.service_entries import read_entry
from agent_nurse.adapters.docker.presence import find_socket
from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.adapters.probes.local import try_probe
from agent_nurse.background import Background, NoThreadError
from agent_nurse.domain.errors import AbsentError, NurseError
from agent_nurse.ports import HostError
from support.fakes import FakeClock, FakeSupervisor, crashed, service
from support.hosts import connect
from support.web import Web


@pytest.fixture
def refuse(monkeypatch):
    """Has the next so many threads fail to start."""

    def refuse(count=1_000_000):
        real, refusals = threading.Thread.start, iter(range(count))

        def start(thread):
            if thread.name == "nurse" and next(refusals, None) is not None:
                raise RuntimeError("can't start new thread")
            real(thread)

        monkeypatch.setattr(threading.Thread, "start", start)
        monkeypatch.setattr("agent_nurse.background._PAUSE", 0.001)
        monkeypatch.setattr("agent_nurse.adapters.machine.files._idle_readers", [])

    return refuse


def test_work_without_a_time_limit_is_done_once_by_whoever_asks(refuse):
    refuse()
    runs = []
    job = Background(lambda: runs.append(1) or "done")
    with ThreadPoolExecutor(4) as pool:
        assert (list(pool.map(lambda _: job.result(), range(4))), runs) == (["done"] * 4, [1])
    with pytest.raises(ZeroDivisionError):
        Background(lambda: 1 / 0).result()


def test_work_with_a_time_limit_is_never_run_where_it_could_not_be_left(refuse):
    refuse()
    runs = []
    with pytest.raises(NoThreadError):
        Background(lambda: runs.append(1)).result(5)
    assert runs == []


def test_work_that_gets_a_thread_late_keeps_its_time_limit(refuse):
    released = threading.Event()
    Background(released.wait)
    refuse(3)
    job = Background(released.wait)
    with pytest.raises(TimeoutError) as raised:
        job.result(0.2)
    released.set()
    assert (raised.type, job.result(10)) == (TimeoutError, True)


def test_a_file_that_is_not_read_is_not_taken_for_missing(refuse, tmp_path):
    refuse()
    with pytest.raises(HostError, match="no thread could be started") as raised:
        LocalHost().stat(str(tmp_path / "absent"))
    assert raised.value.kind == "timeout"


def test_docker_is_not_taken_for_absent(refuse, monkeypatch):
    monkeypatch.delenv("DOCKER_HOST")
    refuse()
    with pytest.raises(NurseError, match="no thread could be started") as raised:
        find_socket(LocalHost(), None)
    assert not isinstance(raised.value, AbsentError)


def test_a_probe_neither_passes_nor_fails(refuse):
    with Web() as web:
        refuse()
        assert (try_probe(read_entry("api", {"probe": web.url}).probe).outcome, web.requests) == ("not_run", [])


def test_a_list_and_a_check_tell_the_bad_news_and_vouch_for_no_unread_log(refuse, state, monkeypatch):
    connect(state, monkeypatch, "web1")["web1"].pm2.put(crashed("far"))
    nurse = Nurse([FakeSupervisor(crashed("api"), service("web"))], clock=FakeClock(), state_dir=state)
    refuse()
    health = {one.key: one.health for one in nurse.list().services}
    assert health == {"pm2:api": "down", "pm2:web": "unverified", "web1/pm2:far": "down"}
    assert {news.change.subject for news in nurse.check()} >= {"pm2:api", "web1/pm2:far"}
