"""Root in the state folder of another user."""

import os
import sqlite3

import pytest

from agent_nurse import Nurse, NurseError
from agent_nurse.adapters.store.database import Database
from agent_nurse.adapters.store.installer import FileInstaller
from agent_nurse.adapters.store.ownership import as_owner
from agent_nurse.adapters.store.snapshots import FileSnapshots
from agent_nurse.background import Background
from support.fakes import FakeClock, FakeSupervisor, crashed

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
USER = (4711, 4712)


@pytest.fixture
def home(tmp_path):
    return theirs(made(tmp_path / "home"))


@pytest.fixture
def elsewhere(tmp_path):
    """A folder of root's with an empty file, which SQLite would take for a new database."""
    (made(tmp_path / "elsewhere") / "file").touch(0o644)
    return tmp_path / "elsewhere"


def made(folder):
    folder.mkdir(0o755)
    return folder


def theirs(path):
    os.lchown(path, *USER)
    return path


def owners(folder):
    return {(path.lstat().st_uid, path.lstat().st_gid) for path in folder.rglob("*")}


def is_untouched(elsewhere):
    return [(path.name, path.stat().st_uid, path.read_text()) for path in elsewhere.iterdir()] == [("file", 0, "")]


def use(folder):
    nurse = Nurse([FakeSupervisor(crashed())], clock=FakeClock(), state_dir=folder)
    nurse.check()
    assert nurse.plan("api", "start").token


def database(folder):
    return Database(folder / "db", version=1, schema=["CREATE TABLE t (x)"], title="It", lost="rows")


def write_a_row(folder):
    with database(folder).transaction() as rows:
        rows.execute("INSERT INTO t VALUES (1)")


def write_a_snapshot(folder):
    with FileSnapshots(folder).edit("notes") as notes:
        notes["x"] = 1


def test_all_that_root_makes_under_a_home_is_the_users(home):
    use(home / ".local/state/nurse")
    names = {path.name for path in home.rglob("*")}
    assert {"check.json", ".check.lock", "plans.json", "ledger.sqlite3", "events.sqlite3"} <= names
    assert owners(home) == {USER}


def test_a_journal_is_the_users_while_it_is_there(home):
    with database(home).transaction():
        assert ((home / "db-journal").exists(), owners(home)) == (True, {USER})


def test_what_root_left_there_earlier_is_handed_over(tmp_path):
    use(folder := tmp_path / "folder")
    assert owners(folder) == {(0, 0)}
    theirs(folder)
    use(folder)
    Nurse([], state_dir=folder).timeline()
    assert owners(folder) == {USER}


def test_a_folder_of_roots_own_stays_roots_under_a_home(home):
    use(made(home / "roots"))
    assert owners(home) == {(0, 0)}


@pytest.mark.parametrize("whose", [theirs, lambda link: link], ids=["their link", "root's link"])
def test_a_link_to_their_own_folder_is_followed(tmp_path, home, whose):
    (tmp_path / "link").symlink_to("home")
    use(whose(tmp_path / "link") / "state")
    assert owners(home) == {USER}


def test_an_installed_file_is_the_users(home):
    with FileInstaller().writing({str(home / "scripts/check"): "text"}):
        assert owners(home) == {USER}


@pytest.mark.parametrize("write", [write_a_row, write_a_snapshot])
@pytest.mark.parametrize("folder", ["home/state", "home/state/nurse", "roots link"])
def test_their_link_to_a_folder_of_roots_gets_nothing_written(tmp_path, home, elsewhere, folder, write):
    (home / "state").symlink_to(elsewhere)
    (tmp_path / "roots link").symlink_to(theirs(home / "state"))
    with pytest.raises(NurseError):
        write(tmp_path / folder)
    assert is_untouched(elsewhere)


@pytest.mark.parametrize("target", ["file", "absent"])
@pytest.mark.parametrize("name", ["db", "db-journal", "notes.json", ".notes.lock"])
def test_a_link_in_place_of_a_file_is_refused(home, elsewhere, name, target):
    (home / name).symlink_to(elsewhere / target)
    with pytest.raises(NurseError, match="it is a link"):
        (write_a_row if name.startswith("db") else write_a_snapshot)(home)
    assert is_untouched(elsewhere)


def test_a_hard_link_is_neither_written_nor_handed_over(home, elsewhere):
    (home / "db").hardlink_to(elsewhere / "file")
    with pytest.raises(NurseError):
        write_a_row(home)
    assert is_untouched(elsewhere)


def test_a_link_that_is_made_after_the_look_for_links_gains_nothing(home, elsewhere):
    with as_owner(home, "db"):
        (home / "db").symlink_to(elsewhere / "file")
        with pytest.raises(sqlite3.OperationalError):
            sqlite3.connect(home / "db").execute("CREATE TABLE t (x)")
    assert is_untouched(elsewhere)


def test_other_threads_stay_root_and_so_does_this_one_afterwards(home, elsewhere):
    os.mkfifo(gate := home / "gate", 0o666)
    other = Background(lambda: (gate.read_text(), (elsewhere / "meanwhile").touch()))
    with as_owner(theirs(gate).parent):
        gate.write_text("go")
        other.result(10)
    (elsewhere / "afterwards").touch()
    assert owners(elsewhere) == {(0, 0)}


def test_a_loop_of_links_is_an_error(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(NurseError, match="Too many levels"):
        write_a_snapshot(tmp_path / "loop")
