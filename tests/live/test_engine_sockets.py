"""Several of Docker's usual sockets at once, all of them inside the box."""

import socket
import tempfile
from pathlib import Path

import pytest

from agent_nurse import Nurse

DESKTOP, COLIMA = ".docker/run/docker.sock", ".colima/default/docker.sock"


@pytest.fixture
def home(docker, monkeypatch):
    home = Path(tempfile.mkdtemp(dir="/run"))
    for name in (DESKTOP, COLIMA):
        (home / name).parent.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("DOCKER_HOST")
    return home


def bound(path):
    one = socket.socket(socket.AF_UNIX)
    one.bind(str(path))
    return one


def look():
    table = Nurse.local().list(supervisor="docker")
    return [one.key for one in table.services], " ".join(one.why for one in table.unseen if one.what == "docker")


def test_a_dead_socket_gives_way_to_a_live_one(docker, home):
    docker("run", "-d", "--name", "web", "--network", "none", "busybox", "sleep", "999")
    bound(home / DESKTOP).close()
    (home / COLIMA).symlink_to(docker.socket)
    assert look() == (["docker:web"], "")


def test_of_two_dead_sockets_the_first_is_named(home):
    for name in (DESKTOP, COLIMA):
        bound(home / name).close()
    assert look() == ([], f"Docker is not running, but has left its socket, {home / DESKTOP}.")


def test_an_engine_that_hangs_is_not_passed_over(docker, home):
    (home / COLIMA).symlink_to(docker.socket)
    with bound(home / DESKTOP) as hung:
        hung.listen()
        assert f"did not answer on {home / DESKTOP}" in look()[1]


def test_a_sleeping_engine_is_passed_over_and_not_woken(docker, home, system):
    (home / COLIMA).symlink_to(docker.socket)
    system.write("sleeper", "ExecStart=/bin/sleep 999")
    system.write_file("sleeper.socket", f"[Socket]\nListenStream={home / DESKTOP}")
    system("daemon-reload")
    system("start", "sleeper.socket")
    assert (look(), system.show("sleeper", "ActiveState")) == (([], ""), "inactive")
