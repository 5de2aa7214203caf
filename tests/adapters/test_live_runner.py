"""scripts/live-tests and its list of tests to retry, on a made-up suite with a box that only runs its command."""

import shutil
import sys

import pytest

from support import retries
from support.box import ROOT, sh

SUITE = """
import os, pathlib, pytest

def note(name):
    with open("runs", "a") as runs:
        print(name + os.environ["SYSTEMD_ROOT"], file=runs)
    return pathlib.Path("runs").read_text().split().count(name)

@pytest.mark.systemd
def test_steady():
    note("steady")

def test_shaky():
    assert note("shaky") > 1
"""
SHAKY = "tests/live/test_any_name.py::test_shaky"


def test_the_list_holds_no_test_of_a_guard_a_race_or_a_secret():
    assert {test: fault for test, why in retries.RETRIED.items() if (fault := retries.fault_in(test, why))} == {}


@pytest.mark.parametrize(
    ("file", "source", "fault"),
    [
        ("test_a.py", "def test_it(): assert list()", None),
        ("test_repair_new.py", "def test_it(): assert list()", "a guard"),
        ("test_a.py", "def test_it(): assert outcome() == 'refused'", "a guard"),
        ("test_a.py", "def test_it(): assert ThreadPoolExecutor()", "a race"),
        ("test_secrets_new.py", "def test_it(): assert list()", "a secret"),
        ("test_a.py", "def test_it(): assert CANARY not in log()", "a secret"),
        ("test_a.py", "def test_renamed(): assert list()", "no such test"),
    ],
)
def test_what_may_be_listed(tmp_path, file, source, fault):
    (tmp_path / file).write_text(source)
    test = f"{file}::test_it"
    found = retries.fault_in(test, "pm2 loses a line", tmp_path)
    assert found is None if fault is None else fault in found
    assert retries.may_be_retried([f"{test}[7]"], {test: "pm2 loses a line"}, tmp_path) == (fault is None)
    assert not retries.may_be_retried([test], {test: ""}, tmp_path)
    assert not retries.may_be_retried([test, f"{file}::test_other"], {test: "pm2 loses a line"}, tmp_path)


@pytest.mark.parametrize(
    ("listed", "code", "tries", "last_line"),
    [({}, 1, 1, "FAILED: tests/live/test_any_name.py"), ({SHAKY: "It is made to."}, 0, 2, SHAKY)],
)
def test_a_file_of_any_name_is_run_and_only_a_listed_test_is_run_again(tmp_path, listed, code, tries, last_line):
    for folder in ("scripts", "src", "tests/live", "tests/support", ".tools/systemd/old"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = systemd")
    (tmp_path / "scripts/systemd-box").symlink_to(shutil.which("env"))
    (tmp_path / "tests/live/test_any_name.py").write_text(SUITE)
    listing = (ROOT / "tests/support/retries.py").read_text().replace("\n_ROOT =", f"\nRETRIED = {listed}\n_ROOT =")
    (tmp_path / "tests/support/retries.py").write_text(listing)
    done = sh(shutil.copy(ROOT / "scripts/live-tests", tmp_path / "scripts"), check=False)
    assert (done.returncode, done.stdout.strip().endswith(last_line)) == (code, True)
    assert sorted((tmp_path / "runs").read_text().split()) == [
        *["shaky"] * tries,
        "steady",
        "steady.tools/systemd/old/",
    ]


def test_another_systemd_is_not_unpacked_without_patchelf(tmp_path):
    (programs := tmp_path / "bin").mkdir()
    for name in ("bash", "realpath"):
        (programs / name).symlink_to(shutil.which(name))
    done = sh(ROOT / "scripts/unpack-systemd", "trixie", tmp_path, env={"PATH": str(programs)}, check=False)
    assert (done.returncode, "patchelf is missing" in done.stderr, (tmp_path / "trixie").exists()) == (1, True, False)
