"""An operator's rule that never finishes is named and left out, and everything else goes on.

A slow rule here would run for years, so a test that ends at all has shown the limit. Nothing is timed.
"""

import gzip
import json
import os
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent_nurse import Nurse, NurseError
from agent_nurse.adapters.rules import files, rulebook
from agent_nurse.adapters.rules.worker import RuleWorker
from agent_nurse.bootstrap import own_archive
from support.box import ROOT
from support.fakes import RECORDINGS, FakeSupervisor, crashed

SLOW = r"job (?:\w+ ?){1,20} failed"
TRAP = "job " + "reconciliation " * 8 + "! failed"
LICENCE = "FATAL licence LIC-7 has expired"
HANG_GUARD = 60


def rule(cause, pattern, top="", after=""):
    texts = 'explanation = "It is so."\nremediation = "Mend it."'
    return f'cause = "{cause}"\n{texts}\n{top}\n[[patterns]]\n{pattern}\n{after}'


GOOD = rule(
    "licence_expired",
    f"match = 'licence LIC-\\d+ has expired'\nsamples = ['{LICENCE}']",
    after="[subject]\nkind = 'licence'\nfind = ['(LIC-\\d+)']",
)
SLOW_RULES = {
    "match": rule("job_failed", f"match = '{SLOW}'\nsamples = ['job nightly failed']"),
    "unless": rule("job_failed", f"match = 'job '\nunless = '{SLOW}'"),
    "only_if": rule("job_failed", f"match = 'job '\nonly_if = '{SLOW}'"),
    "subject": rule("job_failed", "match = 'job '", after=f"[subject]\nkind = 'job'\nfind = ['({SLOW})']"),
    "sample": rule("job_failed", f"match = '{SLOW}'\nsamples = ['{TRAP}']"),
    "near miss": rule("job_failed", f"match = '{SLOW}'", top=f"near_misses = ['{TRAP}']"),
    "no nesting": rule("job_failed", "match = 'job " + ".*" * 20 + "[0-9] failed'"),
    "the empty line": rule("job_failed", "match = '" + "(?:|)" * 80 + "(?!)'"),
    "compiling": rule("job_failed", "match = '" + "[\\x00-\\uffff]" * 20_000 + "'"),
    "memory": rule("job_failed", "match = '(?:(a)?){4000000000}(?!)'"),
}


@pytest.fixture
def put(state):
    (state / "rules").mkdir(parents=True)
    (state / "rules/zz-good.toml").write_text(GOOD)
    return lambda name, text: (state / f"rules/{name}.toml").write_text(text)


@pytest.fixture
def started(monkeypatch):
    """Each worker process that is started."""
    processes, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: processes.append(popen(*a, **k)) or processes[-1])
    return processes


@pytest.mark.parametrize("where", SLOW_RULES)
def test_a_slow_rule_is_named_and_the_others_work(put, where):
    put("bad", SLOW_RULES[where])
    diagnosis = Nurse.local().triage_log(f"{TRAP}\n{LICENCE}")
    assert [(one.cause, one.subject) for one in diagnosis.findings] == [("licence_expired", "LIC-7")]
    (warning,) = diagnosis.warnings
    assert ("bad.toml" in warning, "good" in warning) == (True, False)


def test_such_a_rule_works_where_it_is_fast(put):
    put("job", SLOW_RULES["match"])
    diagnosis = Nurse.local().triage_log("ERROR job sync failed")
    assert (diagnosis.headline, diagnosis.warnings) == ("job_failed", ())


def test_many_slow_rules_are_all_named_and_starve_no_other(put):
    for number in range(40):
        put(f"bad{number}", SLOW_RULES[("match", "sample", "subject")[number % 3]])
    diagnosis = Nurse.local().triage_log(f"{TRAP}\n{LICENCE}")
    told = " ".join(diagnosis.warnings)
    assert (diagnosis.headline, "good" in told) == ("licence_expired", False)
    assert all(f"bad{number}.toml" in told for number in range(40))


def test_many_services_pay_for_a_slow_rule_once(put, state, started):
    put("bad", SLOW_RULES["match"])
    logs = {f"app{n}": f"{TRAP}\n{LICENCE}" if n % 2 else f"{TRAP}\nError: Cannot find module 'x'" for n in range(200)}
    nurse = Nurse([FakeSupervisor(*map(crashed, logs), logs=logs)], state_dir=state)
    began = time.monotonic()
    table = nurse.list()
    assert [process.poll() is not None for process in started] == [True]
    diagnoses = nurse.triage_all(table)
    assert time.monotonic() - began < HANG_GUARD
    assert sorted(one.headline for one in diagnoses) == ["licence_expired"] * 100 + ["module_missing"] * 100
    assert all("bad.toml" in one.warnings[0] for one in diagnoses)
    assert [process.poll() is not None for process in started] == [True, True]


def test_other_threads_run_meanwhile(put):
    put("bad", SLOW_RULES["match"])
    with ThreadPoolExecutor() as pool:
        job, ticks = pool.submit(Nurse.local().triage_log, TRAP), 0
        while not job.done():
            ticks += 1
            time.sleep(0.001)
    assert (ticks > 50, "bad.toml" in job.result().warnings[0]) == (True, True)


def test_a_rule_in_a_recording_is_limited_too(tmp_path):
    document = json.loads(gzip.decompress((RECORDINGS / "systemd.json.gz").read_bytes()))
    document["rules"] = {"bad.toml": tomllib.loads(SLOW_RULES["match"]), "good.toml": tomllib.loads(GOOD)}
    (tmp_path / "file").write_text(json.dumps(document))
    diagnosis = Nurse.replay(tmp_path / "file").triage_log(f"{TRAP}\n{LICENCE}")
    assert (diagnosis.headline, "bad.toml" in diagnosis.warnings[0]) == ("licence_expired", True)


@pytest.mark.parametrize("where", ["match", "unless", "subject", "sample"])
def test_doctor_names_a_slow_rule_without_a_log(put, state, where):
    put("bad", SLOW_RULES[where])
    (fault,) = [item for item in Nurse([], state_dir=state).doctor() if item.status == "fail"]
    assert ("bad.toml" in fault.detail, "slow" in fault.detail) == (True, True)


def test_a_rule_that_got_no_time_is_not_called_slow(put, monkeypatch):
    monkeypatch.setattr(rulebook, "_RESERVE", 1e-9)
    (warning,) = Nurse.local().triage_log(LICENCE).warnings
    assert ("machine is busy" in warning, "too slow" in warning) == (True, False)


def test_without_operator_rules_no_process_starts(started):
    Nurse.local().triage_log(TRAP)
    assert started == []


def test_no_worker_is_left_after_an_error(put, state, started):
    with pytest.raises(NurseError):
        Nurse([FakeSupervisor()], state_dir=state).triage("absent")
    assert all(process.poll() is not None for process in started)


@pytest.mark.parametrize("program", ["/nonexistent/python", "false"])
def test_a_worker_that_fails_costs_only_the_operators_rules(put, monkeypatch, program):
    monkeypatch.setattr(sys, "executable", program)
    diagnosis = Nurse.local().triage_log("Error: Cannot find module 'x'")
    assert (diagnosis.headline, "good.toml" in diagnosis.warnings[0]) == ("module_missing", True)


def test_a_busy_worker_ends_when_its_parent_is_gone(started):
    worker = RuleWorker()
    request = {"task": "prove", "names": ["a"], "seconds": 0.5, "tables": {"a": tomllib.loads(SLOW_RULES["sample"])}}
    worker._line.write(json.dumps(request).encode() + b"\n")
    worker._line.close()  # This is all that the worker sees of a killed parent.
    started[0].wait(HANG_GUARD)
    with pytest.raises(ProcessLookupError):
        os.killpg(started[0].pid, 0)


def test_the_worker_starts_from_a_plugin_folder(put, tmp_path):
    put("bad", SLOW_RULES["match"])
    (tmp_path / "hermes_plugins").mkdir()
    (tmp_path / "hermes_plugins/nurse").symlink_to(ROOT)
    argv = [sys.executable, "-m", "hermes_plugins.nurse.src", "triage", "--log", "-", "--json"]
    output = subprocess.check_output(argv, input=f"{TRAP}\n{LICENCE}", text=True, cwd=tmp_path, timeout=HANG_GUARD)
    assert (json.loads(output)["headline"], "bad.toml" in output) == ("licence_expired", True)


def test_the_worker_starts_from_the_one_file_nurse(put, tmp_path, monkeypatch):
    put("bad", SLOW_RULES["match"])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "nurse.pyz").write_bytes(own_archive()[0])
    argv = [sys.executable, "-IS", tmp_path / "nurse.pyz", "triage", "--log", "-", "--json"]
    output = subprocess.check_output(argv, input=f"{TRAP}\n{LICENCE}", text=True, timeout=HANG_GUARD)
    assert (json.loads(output)["headline"], "bad.toml" in output) == ("licence_expired", True)


def test_thousands_of_files_give_few_warnings(put):
    for number in range(3000):
        put(f"n{number}", f"key{number} = 1")
    assert len(" ".join(Nurse.local().triage_log(LICENCE).warnings)) < 8000


def test_huge_files_do_not_crowd_out_a_small_one(put):
    for number in range(5):
        put(f"big{number}", GOOD + "\n#" + "x" * (files.MAX_TOTAL_BYTES // 3))
    diagnosis = Nurse.local().triage_log(LICENCE)
    assert (diagnosis.headline, "big4.toml" in diagnosis.warnings[0]) == ("licence_expired", True)


@pytest.mark.parametrize("name", ["", "rules", "rules/mine.toml", "mine.toml"])
@pytest.mark.parametrize("target", ["moved", "itself"])
def test_a_broken_link_is_named(state, name, target):
    link = Path(state, name)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(link if target == "itself" else "moved")
    (warning,) = Nurse.local().triage_log(LICENCE).warnings
    assert (f"{link.name} is not used" in warning, "link" in warning.partition("not used")[2]) == (True, True)
