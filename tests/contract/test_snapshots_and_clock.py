import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_nurse import NurseError
from agent_nurse.adapters.machine.clock import SystemClock
from agent_nurse.adapters.store.files import state_folder
from agent_nurse.adapters.store.snapshots import FileSnapshots, MemorySnapshots
from support.fakes import FakeClock


@pytest.fixture(params=["file", "memory"])
def snapshots(request, state):
    return FileSnapshots(state) if request.param == "file" else MemorySnapshots()


def read(snapshots, name="a"):
    with snapshots.edit(name) as document:
        return document


def test_overlapping_edits_lose_nothing_and_names_are_apart(snapshots):
    def add(_):
        with snapshots.edit("a") as document:
            document["n"] = document.get("n", 0) + 1

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(40)))
    assert (read(snapshots), read(snapshots, "b")) == ({"n": 40}, {})


def test_an_edit_that_raises_stores_nothing(snapshots):
    def fail():
        with snapshots.edit("a") as document:
            document["n"] = 1
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert read(snapshots) == {}


def test_a_damaged_file_is_set_aside_and_a_newer_one_is_left_alone(state):
    state.mkdir()
    (state / "a.json").write_text("{oops")
    assert read(FileSnapshots(state)) == {}
    assert (state / "a.damaged").read_text() == "{oops"
    (state / "a.json").write_text(newer := json.dumps({"version": 99}))
    with pytest.raises(NurseError, match="newer release"):
        read(FileSnapshots(state))
    assert (state / "a.json").read_text() == newer


def test_the_state_folder_is_the_first_that_applies(tmp_path):
    environ = {"NURSE_DATA_DIR": "/a", "HERMES_HOME": "/b", "HERMES_PLUGIN_DATA_DIR": "/c", "XDG_STATE_HOME": "/d"}
    environ["HOME"] = str(tmp_path)
    for variable, folder in zip(list(environ), ("/a", "/b/plugin-data/nurse", "/c", "/d/nurse"), strict=False):
        assert str(state_folder(environ)) == folder
        del environ[variable]
    assert state_folder(environ) == tmp_path / ".local/state/nurse"
    (tmp_path / ".hermes").mkdir()
    assert state_folder(environ | {"XDG_STATE_HOME": "/d"}) == tmp_path / ".hermes/plugin-data/nurse"


@pytest.mark.parametrize("clock", [SystemClock(), FakeClock()])
def test_sleeping_moves_both_clocks(clock):
    before = clock.now(), clock.monotonic()
    clock.sleep(0.01)
    assert clock.now() > before[0]
    assert clock.monotonic() > before[1]
