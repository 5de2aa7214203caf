"""A program that drives the library through its own ports."""

import importlib
import json
from contextlib import contextmanager

import pytest
from attrs import evolve
from released import shapes
from released.answers import RECORDINGS
from released.own import NO_MODULE, PORT_TAKEN, OwnClock, OwnHost, OwnLedger, OwnSupervisor, log_of, yes

from agent_nurse import Nurse, NurseError, SecondOpinion, Stall, StallDetector, Table, ToolCall
from agent_nurse.ports import Exit, Log, LogLine, Plan, Refusal, RestartRate, Snapshots
from agent_nurse.testing import SupervisorContract


def ward(name="own", scope=None):
    return OwnSupervisor(name, scope).up("site").down("api", log_of("starting", NO_MODULE))


def nurse_of(*supervisors, **ports):
    return Nurse(supervisors, **{"clock": OwnClock()} | ports)


def keys(table):
    return [service.key for service in table.services]


class TestUnscoped(SupervisorContract):
    def supervisor(self):
        return ward()


class TestUserScoped(SupervisorContract):
    def supervisor(self):
        return ward(scope="user")


class TestSystemScoped(SupervisorContract):
    def supervisor(self):
        return ward(scope="system")


def test_listing():
    own, silent = ward(), OwnSupervisor("silent")
    own.warnings, silent.rows = ("Half asleep.",), None
    nurse = nurse_of(own, silent, OwnSupervisor("box", "system").up("db"))
    table = nurse.list()
    assert isinstance(table, Table)
    assert (keys(table), table.warnings) == (["own:api", "own:site"], ("It does not answer. Start it.", "Half asleep."))
    (unread,) = table.unread
    assert (unread.prefix, unread.why, unread.absent) == ("silent", "It does not answer. Start it.", False)
    assert evolve(unread, prefix="other", why="Gone.", absent=True).prefix == "other"
    assert keys(nurse.list(only_problems=True, supervisor="own", include_system_units=False)) == ["own:api"]
    assert keys(nurse.list(supervisor="box", include_system_units=True)) == ["system:db"]
    with pytest.raises(NurseError):
        nurse.list(supervisor="nobody")


@pytest.mark.parametrize("name", ["systemd", "own"])
def test_names_of_scoped_services_and_where_their_repairs_go(name):
    user = OwnSupervisor(name, "user").up("api.service", aliases=("web.service",))
    system = OwnSupervisor(name, "system").up("api.service").up("db.service")
    nurse = nurse_of(user, system)
    meanings = {
        f"{name}:api.service": ("api", "api.service", "web", f"{name}:api", f"{name}:api.service", "user:api"),
        "system:api.service": ("system:api", "system:api.service"),
        "system:db.service": ("db", f"{name}:db"),
    }
    for key, spellings in meanings.items():
        assert {one: nurse.triage(one).service.key for one in spellings} == dict.fromkeys(spellings, key)
    assert nurse.repair("system:api", "stop", confirm=True, approver=yes).outcome == "done"
    assert (user.acts, system.acts) == ([], [("api.service", "stop")])
    for spelling in ("api", "system:api", "system:api.service"):
        assert [record.service for record in nurse.history(spelling)] == ["system:api.service"]


def test_ambiguous_and_unknown_names():
    nurse = nurse_of(ward("pm2"), OwnSupervisor("systemd", "user").up("api.service"))
    for name, candidates in {"api": ("pm2:api", "systemd:api.service"), "sitte": ("site",)}.items():
        with pytest.raises(NurseError) as raised:
            nurse.triage(name)
        assert raised.value.candidates == candidates
    assert nurse.triage("pm2:api").headline == "module_missing"


def test_triage():
    nurse = nurse_of(ward().down("late", log_of(NO_MODULE, "goodbye")))
    diagnosis = nurse.triage(service="api", log_lines=5)
    first = diagnosis.findings[0]
    assert (diagnosis.up, diagnosis.severity, first.subject, first.subject_kind) == (
        False,
        "critical",
        "yamlx",
        "module",
    )
    assert (first.evidence, first.restart_helps, first.check) == ((NO_MODULE,), False, None)
    every = nurse.triage_all(table=nurse.list(), log_lines=1)
    assert isinstance(every, tuple)
    assert [one.headline for one in every] == ["module_missing", "unknown", "healthy"]
    assert every[1].last_lines == ("goodbye",)
    assert nurse.triage_all(Table(services=(diagnosis.service,))) == (diagnosis,)
    saved = nurse.triage_log(text=NO_MODULE, running=False, exit_code=1, log_lines=10)
    assert (saved.service, saved.headline) == (None, "module_missing")
    assert nurse.triage_log("listening", running=True).headline == "healthy"


@pytest.mark.parametrize(
    ("ending", "headline"),
    [
        (Exit(reason="memory"), "out_of_memory"),
        (Exit(reason="start_timeout"), "start_timeout"),
        (Exit(reason="watchdog"), "watchdog_timeout"),
        (Exit(reason="exec"), "exec_failed"),
        (Exit(reason="bad_definition"), "config_invalid"),
        (Exit(signal="SIGSEGV"), "killed_by_signal"),
    ],
)
def test_an_exit_tells_from_the_row_or_the_log(ending, headline):
    nurse = nurse_of(OwnSupervisor().down("row", last_exit=ending).down("log", Log(last_exit=ending)))
    assert (nurse.triage("row").headline, nurse.triage("log").headline) == (headline, headline)


def test_a_logs_warnings():
    diagnosis = nurse_of(OwnSupervisor().down("a", log_of(NO_MODULE, warnings=("Cut.",)))).triage("a")
    assert (diagnosis.headline, diagnosis.warnings) == ("module_missing", ("Cut.",))


def test_a_logs_failed_needs():
    needs = {"failed_needs": ("own:db.service",)}
    own = OwnSupervisor(scope="user").down("db.service", log_of(NO_MODULE))
    own.down("blocked", Log(blocked="Dependency failed.", **needs)).down("freed", Log(blocked="Dependency failed."))
    own.down("client", log_of("Error: connect ECONNREFUSED 127.0.0.1:5432", **needs))
    blocked, freed, client = (nurse_of(own).triage(name).findings[0] for name in ("blocked", "freed", "client"))
    assert {blocked.cause, freed.cause, client.cause} == {"dependency_unreachable"}
    assert (blocked.subject, blocked.check.status, freed.check.status) == ("db.service", "confirmed", "cleared")
    assert blocked.evidence[0] == "Dependency failed."
    assert all("module_missing" in finding.explanation for finding in (blocked, client))


def test_a_logs_runs():
    died = (LogLine(PORT_TAKEN, 1.0, "stderr", "earlier"), LogLine(NO_MODULE, 2.0, "stderr", "failed"))
    own = OwnSupervisor().down("down", Log(lines=died))
    own.up("stopped", Log(lines=died, died_before_stop=Exit(code=1)), state="stopped", last_exit=Exit(reason="stopped"))
    own.up("back", log_of(NO_MODULE, "listening", unmarked_crashes=1), restarts=1, last_exit=Exit(code=1))
    down, stopped, back = map(nurse_of(own).triage, ("down", "stopped", "back"))
    assert [finding.cause for finding in down.findings] == ["module_missing"]
    assert (stopped.headline, stopped.last_failure.cause) == ("stopped_cleanly", "module_missing")
    assert back.headline == "healthy"


@pytest.mark.parametrize("values", [None, "agent_nurse.ports.host"], ids=["own values", "the port's values"])
@pytest.mark.parametrize(
    ("line", "detail"),
    [
        (PORT_TAKEN, "own:holder"),
        ("OSError: [Errno 28] No space left on device: '/srv/out'", "/srv"),
        ("FileNotFoundError: [Errno 2] No such file or directory: '/srv/data.csv'", "/srv/data.csv"),
        ("Error: pid file /srv/app.pid already exists", "4242"),
    ],
    ids=["port", "disk", "file", "lock"],
)
def test_findings_are_checked_on_an_own_host(values, line, detail):
    own = OwnSupervisor().up("holder", pid=77).down("api", log_of(line))
    check = nurse_of(own, host=OwnHost(values and importlib.import_module(values))).triage("api").findings[0].check
    assert (check.status, detail in check.detail) == ("confirmed", True)
    assert evolve(check, status="observed", detail="Seen.").detail == "Seen."


@pytest.mark.parametrize("kept_in", ["memory", "state_dir", "ledger"])
def test_a_repair_from_plan_to_history(kept_in, tmp_path):
    own, clock, asked, said = ward().up("web"), OwnClock(), [], []
    own.needed_by["site"] = ["web"]
    ledger, folder = OwnLedger() if kept_in == "ledger" else None, tmp_path if kept_in == "state_dir" else None
    nurse = Nurse(supervisors=[own], host=OwnHost(), clock=clock, ledger=ledger, state_dir=folder)
    planned = nurse.repair("site", approver=yes)
    assert (planned.outcome, planned.action, planned.plan.takes_down) == ("planned", "restart", (own.rows["web"],))
    assert (nurse.history(), own.acts) == ((), [])

    def approver(plan, /):
        asked.append(plan)
        return True

    made = nurse.repair(
        service="site", action="restart", confirm=True, approver=approver, asked_by="me", progress=said.append
    )
    assert (made.outcome, made.service, own.acts) == ("recovered", "site", [("site", "restart")])
    assert [(type(plan), plan.summary) for plan in asked] == [(Plan, planned.plan.summary)]
    assert {type(message) for message in said} == {str}
    assert "cooldown" in nurse.repair("site", confirm=True, approver=yes).reason
    assert nurse.repair("api", "start", confirm=True, approver=lambda plan: False).outcome == "denied"
    assert [record.outcome for record in nurse.history()] == ["denied", "refused", "recovered"]
    assert [record.outcome for record in nurse.history(service="site", limit=1)] == ["refused"]
    denial, _, restart = nurse.history()
    fields = {name: getattr(denial, name) for name in shapes.RECORD}
    assert shapes.conforms(fields | {"evidence": list(denial.evidence)}, shapes.RECORD)
    assert (denial.service, denial.action, denial.headline) == ("own:api", "start", "module_missing")
    assert (denial.evidence, evolve(restart, **fields).summary) == ((NO_MODULE,), denial.summary)
    assert [record.asked_by.rpartition(", ")[2] for record in (denial, restart)] == ["library", "me"]
    assert ledger is None or list(ledger.stamps) == ["own:site"]
    clock.sleep(120)
    assert nurse.repair("site", confirm=True, approver=yes).outcome == "recovered"


@pytest.mark.parametrize("approver", [None, lambda plan: "yes", lambda plan: 1 / 0, lambda plan: Refusal("No.", "Go.")])
def test_only_true_is_a_yes(approver):
    own = ward()
    assert (nurse_of(own).repair("site", confirm=True, approver=approver).outcome, own.acts) == ("denied", [])


@pytest.mark.parametrize(
    ("action", "answer", "comes_up", "outcome"),
    [
        ("reload", True, "running", "recovered"),
        ("reset-failed", True, "running", "done"),
        ("restart", True, "errored", "relapsed"),
        ("stop", False, "running", "unverified"),
        ("stop", NurseError("No.", "Look."), "running", "failed"),
        ("delete", True, "running", "refused"),
    ],
)
def test_outcomes(action, answer, comes_up, outcome):
    own = ward()
    own.answer, own.comes_up = answer, comes_up
    repair = nurse_of(own).repair("site", action, confirm=True, approver=yes)
    assert (repair.outcome, repair.after is not None) == (outcome, outcome == "relapsed")


@pytest.mark.parametrize("name", ["ssh", "parent", "looping", "fixed"])
def test_guards_hold_for_an_own_supervisor(name):
    units = OwnSupervisor("systemd", "system").up("ssh.service", essential=True)
    own = OwnSupervisor().up("parent", pid=77).up("fixed", actions=("stop",))
    own.down("looping", rate=RestartRate(count=9, seconds=60))
    repair = nurse_of(units, own, host=OwnHost()).repair(name, confirm=True, approver=yes)
    assert (repair.outcome, repair.plan is not None, units.acts, own.acts) == ("refused", True, [], [])


def test_own_snapshots():
    class Mine(Snapshots):
        @contextmanager
        def edit(self, name):
            yield {"name": name}

    with Mine().edit("counters") as document:
        assert document == {"name": "counters"}


def test_this_machine_and_a_recording(pm2, tmp_path):
    assert keys(Nurse.local().list()) == ["pm2:api", "pm2:site"]
    table = Nurse.local(state_dir=str(tmp_path)).list(include_system_units=True)
    assert [(one.prefix, one.absent) for one in table.unread] == [("systemd", True), ("system", True)]
    assert (tmp_path / "counters.json").exists()
    replay = Nurse.replay(path=str(RECORDINGS["incident"]))
    assert replay.list() == Nurse.replay(RECORDINGS["incident"]).list()
    result = replay.call_tool("service_repair", {"service": "site", "confirm": True}, approver=yes)
    assert not json.loads(result)["success"]
    with pytest.raises(NurseError):
        Nurse.replay(tmp_path / "absent")


def test_stalls_and_second_opinions():
    call = ToolCall(tool="shell", args={"command": "make"}, result="make: no rule", failed=True)
    detector, prompts = StallDetector(), []
    assert [detector.observe(call=call) for _ in range(3)] == [None, None, Stall("repeated_failure", "shell")]

    def reviewer(prompt, /):
        prompts.append(prompt)
        return "Add the rule."

    opinion = SecondOpinion(reviewer=reviewer, task="Build it.")
    assert ["Add the rule." in opinion.observe(call=call) for _ in range(4)] == [False, False, True, False]
    assert ["Build it." in prompt for prompt in prompts] == [True]
    child = {"goal": "Build it.", "status": "failed", "summary": '{"error": "no rule"}'}
    assert "peer_review" in json.loads(SecondOpinion(reviewer, task="").observe_child(**child))
    assert SecondOpinion(lambda prompt: None, task="").observe_child(**child) == child["summary"]
