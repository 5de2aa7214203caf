"""Version 1 files give the answers they gave."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from attrs import evolve
from released.answers import HERE, RECORDINGS, answers
from released.own import OwnClock, OwnSupervisor, log_of, yes

from agent_nurse import Nurse

EXPIRED = "FATAL licence LIC-7 has expired"
GIVEN = [json.loads(line) for line in (HERE / "recordings/answers.jsonl").read_text().splitlines()]
CORRECTED = {
    # The release called an app that had failed to load no problem, because its process was alive.
    "pm2-7": {("pm2:unloaded", "problem"): (False, True)},
    # It blamed the program for a failed ExecStartPre=, and checked that the program exists.
    "systemd": {
        ("systemd:pre.service", "headline"): ("exec_failed", "prestart_failed"),
        ("systemd:pre.service", "check"): ("observed", None),
    },
}


@pytest.fixture
def folder(home):
    """The state folder of someone who repaired, checked, and wrote a config.toml and a rule."""
    state = home / "state"
    for source in (RECORDINGS["stored"].parent, HERE / "state"):
        shutil.copytree(source, state, dirs_exist_ok=True)
    with closing(sqlite3.connect(state / "ledger.sqlite3")) as ledger:
        ledger.executescript((state / "ledger.sql").read_text(encoding="utf-8"))
    return state


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_recording(recording):
    given = {answer["key"]: answer for answer in GIVEN if answer["recording"] == recording}
    now = {answer["key"]: answer for answer in map(json.loads, answers(recording))}
    corrected = CORRECTED.get(recording, {})
    moved = {key for key, _ in corrected}
    assert (now.keys(), [key for key in now if key not in moved]) == (
        given.keys(),
        [k for k in given if k not in moved],
    )
    changed = {(key, f): (was, now[key][f]) for key in given for f, was in given[key].items() if now[key][f] != was}
    assert changed.items() <= corrected.items()


def test_the_ledger_and_the_counters(folder):
    clock, pm2 = OwnClock(), OwnSupervisor("pm2").up("site").up("api", restarts=17, rate=None)
    nurse = Nurse([pm2], clock=clock, state_dir=folder)
    (folder / "config.toml").unlink()
    restart, refusal = nurse.history()
    assert (restart.service, restart.action, restart.outcome) == ("pm2:site", "restart", "recovered")
    assert (refusal.service, refusal.outcome, refusal.headline) == ("pm2:api", "refused", "port_in_use")
    clock.wall, clock.since_boot = restart.at + 90, 0
    assert nurse.triage("api").service.rate.count == 2
    assert "cooldown" in nurse.repair("site").reason
    assert nurse.history()[1:] == (restart, refusal)


def test_what_check_last_saw(folder, nurse, pm2):
    pm2.apps[1]["pm2_env"]["status"] = "online"
    assert ("recovered", "pm2:api") in [(one["change"], one["subject"]) for one in nurse("check", "--json")["changes"]]
    assert not list(folder.glob("*.damaged"))


def test_doctor_finds_no_fault(folder, nurse):
    assert [check for check in nurse("doctor", "--json")["checks"] if check["status"] == "fail"] == []


def test_the_config(folder):
    clock, pm2 = OwnClock(), OwnSupervisor("pm2").up("postgres").up("db-1").up("web").up("slow")
    nurse = Nurse([pm2], clock=clock, state_dir=folder)

    def restart(name, after=0):
        clock.sleep(after)
        began = clock.now()
        return nurse.repair(name, confirm=True, approver=yes).outcome, int(clock.now() - began + 0.01)

    assert all("protected" in nurse.repair(name).reason for name in ("postgres", "db-1"))
    made, refused = ("recovered", 2), ("refused", 0)
    assert [restart("web", after) for after in (0, 20, 10, 60)] == [made, refused, made, refused]
    pm2.comes_up = "starting"
    assert restart("slow") == ("unverified", 10)


@pytest.mark.parametrize(
    ("supervisor", "scope", "advice"),
    [
        ("systemd", "user", "systemctl --user start app. Hint for systemd."),
        ("systemd", "system", "systemctl start app. Hint for systemd."),
        ("pm2", None, "systemctl --user start app. Hint for pm2."),
    ],
)
def test_a_rules_advice(folder, supervisor, scope, advice):
    diagnosis = Nurse([OwnSupervisor(supervisor, scope).down("app", log_of(EXPIRED))], state_dir=folder).triage("app")
    finding = diagnosis.findings[0]
    assert (finding.cause, finding.subject, finding.subject_kind) == ("licence_expired", "LIC-7", "licence")
    assert (finding.explanation, finding.restart_helps) == ("The licence LIC-7 has run out.", True)
    assert (finding.remediation, diagnosis.warnings) == (f"Renew LIC-7, then run {advice}", ())


def test_a_rules_hints_for_runtimes(folder):
    programs = {"go": "main.go:1", "rust": "main.rs:1"}
    own = OwnSupervisor().down("app", log_of(EXPIRED))
    nurse, app = Nurse([own], state_dir=folder), own.rows["app"]
    for runtime in ("node", "python", "go", "java", "rust", "ruby", "php", "dotnet"):
        own.rows["app"] = evolve(app, program=evolve(app.program, path=programs.get(runtime, runtime)))
        assert nurse.triage("app").findings[0].remediation.endswith(f"Hint for {runtime}.")


def test_a_rules_patterns(folder):
    nurse = Nurse([], state_dir=folder)
    lapsed, seats = (nurse.triage_log(f"FATAL licence {end}").findings[0] for end in ("has lapsed", "no seats left"))
    assert (lapsed.explanation, lapsed.severity) == ("Its licence has run out.", "warning")
    assert lapsed.remediation == "Renew it, then run systemctl start <service>."
    assert (seats.explanation, seats.remediation) == ("Every seat is taken.", "Free a seat for <service>.")
    for text in (f"{EXPIRED}, in its grace period", "FATAL no seats left"):
        assert nurse.triage_log(text).headline != "licence_expired"
    assert nurse.triage_log(f"{EXPIRED}: EACCES: permission denied").headline == "licence_expired"
    assert nurse.triage_log(f"{EXPIRED}\n" * 9, running=True).headline == "licence_expired"


def test_where_the_state_folder_is(home, monkeypatch, nurse):
    """Each place in turn takes precedence over those before it."""
    monkeypatch.delenv("NURSE_DATA_DIR")
    places = [
        (None, ".local/state/nurse"),
        ("XDG_STATE_HOME", "XDG_STATE_HOME/nurse"),
        (None, ".hermes/plugin-data/nurse"),
        ("HERMES_PLUGIN_DATA_DIR", "HERMES_PLUGIN_DATA_DIR"),
        ("HERMES_HOME", "HERMES_HOME/plugin-data/nurse"),
        ("NURSE_DATA_DIR", "NURSE_DATA_DIR"),
    ]
    for variable, place in places:
        (home / place).mkdir(parents=True)
        if variable:
            monkeypatch.setenv(variable, str(home / variable))
        nurse("check")
        assert (home / place / "check.json").exists()
