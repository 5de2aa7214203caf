"""Every public name, and every field and property of the public values."""

import importlib

import pytest
from attrs import evolve

import agent_nurse
from agent_nurse import Diagnosis, Finding, NurseError, Repair, Service, Stall, Table, ToolCall, ports
from agent_nurse.ports import Exit, HostError, Listing, Log, LogLine, Plan, Refusal, RestartRate

NAMES = {
    "agent_nurse": "Diagnosis Finding Nurse NurseError Repair SecondOpinion Service Stall StallDetector Table ToolCall",
    "agent_nurse.ports": "Approver Clock Exit Host HostError Ledger Listing Log LogLine Plan Refusal RestartRate "
    "Reviewer Service Snapshots Supervisor",
    "agent_nurse.testing": "SupervisorContract",
}
MEMBERS = {
    "Host": "caller run exchange tail listdir stat space",
    "Clock": "now monotonic utc_offset sleep",
    "Ledger": "attempts reserve settle note history",
    "Snapshots": "edit",
    "Approver": "",
    "Reviewer": "",
}
WITH_A_DEFAULT = {"peek"}

API = Service(name="api", supervisor="own", state="errored")
WORDS = {"cause": "mine", "severity": "warning", "confidence": 0.7, "explanation": "Why.", "remediation": "How."}
FINDING = Finding(**WORDS, evidence=("line",))
DIAGNOSIS = Diagnosis(service=API, up=False, findings=(FINDING,))
PLAN = Plan(service=API, action="stop", diagnosis=DIAGNOSIS)
WARNINGS = {"warnings": ((), ("careful",))}

# Each class, its required fields, and each other field with its default and another value. The order is positional.
VALUES = {
    LogLine: ({"text": "hi"}, {"at": (None, 1.0), "stream": ("", "stderr"), "run": ("unknown", "failed")}),
    Listing: ({"services": (API,)}, WARNINGS),
    Refusal: ({"reason": "No.", "next_step": "Wait."}, {}),
    Stall: ({"kind": "cycle", "tool": "shell"}, {}),
    RestartRate: ({"count": 2, "seconds": 60.0}, {"gave_up": (False, True)}),
    Exit: (
        {},
        {"code": (None, 1), "signal": (None, "SIGKILL"), "reason": (None, "memory"), "at": (None, 1.0)}
        | {"evidence": ((), ("killed",))},
    ),
    Service: (
        {"name": "api", "supervisor": "own", "state": "running"},
        {"scope": (None, "user"), "restarts": (None, 3), "rate": (None, RestartRate(count=1, seconds=9))}
        | {"lifetime": ("", "a"), "pid": (None, 7), "memory_bytes": (None, 9), "uptime_seconds": (None, 1.5)}
        | {"last_exit": (None, Exit(code=1)), "aliases": ((), ("web",)), "actions": ((), ("stop",))}
        | dict.fromkeys(("meant_to_run", "finishes", "transient"), (False, True))
        | {"instances": ((), (API,)), "handle": (None, {"id": 1})},
    ),
    Log: (
        {},
        {"lines": ((), (LogLine("hi"),)), "last_exit": (None, Exit(code=1)), "unmarked_crashes": (0, 2)}
        | {"failed_needs": ((), ("systemd:db.service",)), "blocked": (None, "Dependency failed.")}
        | {"died_before_stop": (None, Exit(code=2)), **WARNINGS},
    ),
    Finding: (
        WORDS | {"evidence": ("line",)},
        {"subject": (None, "80"), "subject_kind": (None, "port"), "restart_helps": (False, True)}
        | {"check": (None, None)},
    ),
    Diagnosis: (
        {"service": API, "up": False},
        {"findings": ((), (FINDING,)), "last_lines": ((), ("bye",)), "last_failure": (None, FINDING), **WARNINGS},
    ),
    Plan: ({"service": API, "action": "stop", "diagnosis": DIAGNOSIS}, {"takes_down": ((), (API,)), **WARNINGS}),
    Repair: (
        {"service": "api", "action": "stop", "outcome": "done", "reason": "Stopped."},
        {"next_step": (None, "Rest."), "plan": (None, PLAN), "after": (None, DIAGNOSIS), **WARNINGS},
    ),
    Table: ({"services": (API,)}, {"unread": ((), ()), **WARNINGS}),
    ToolCall: (
        {"tool": "shell"},
        {"args": ({}, {"a": 1}), "result": ("", "ok"), "failed": (False, True), "read_only": (False, True)},
    ),
}


@pytest.mark.parametrize("name", NAMES)
def test_names(name):
    module = importlib.import_module(name)
    assert set(NAMES[name].split()) <= set(module.__all__)
    assert all(isinstance(getattr(module, public), type) for public in NAMES[name].split())
    assert ports.Service is Service
    assert isinstance(agent_nurse.__version__, str)


@pytest.mark.parametrize("name", MEMBERS)
def test_a_port_asks_for_no_more_than_it_did(name):
    port = getattr(ports, name)
    members = {*dir(port), *getattr(port, "__annotations__", ())}
    assert {member for member in members if not member.startswith("_")} - WITH_A_DEFAULT == set(MEMBERS[name].split())
    type("Mine", (port,), {member: lambda *_: None for member in [*MEMBERS[name].split(), "__call__"]})()


def test_a_supervisor_is_asked_for_no_more_than_it_was():
    assert ports.Supervisor.__abstractmethods__ == {"services", "log", "act"}


@pytest.mark.parametrize("kind", VALUES, ids=lambda kind: kind.__name__)
def test_fields_defaults_and_evolve(kind):
    required, optional = VALUES[kind]
    defaults, others = ({name: pair[side] for name, pair in optional.items()} for side in (0, 1))
    plain, full = kind(**required), kind(**required, **others)
    assert {name: getattr(plain, name) for name in required | optional} == required | defaults
    assert {name: getattr(full, name) for name in required | optional} == required | others
    assert evolve(plain, **required, **others) == full == evolve(full)
    assert evolve(full, **defaults) == plain
    assert hash(full) == hash(evolve(full))
    if kind in (LogLine, Listing, Refusal, Stall):
        assert kind(*required.values(), *others.values()) == full
    with pytest.raises(AttributeError):
        setattr(full, next(iter(required | optional)), None)


def test_a_services_program():
    fields = {"path": "/srv/a.py", "interpreter": "python", "directory": "/srv", "user": "ann"}
    assert [getattr(API.program, name) for name in (*fields, "environment_files")] == [None] * 4 + [()]
    program = evolve(API.program, **fields, environment_files=("/srv/settings",))
    assert Service(name="a", supervisor="own", state="running", program=program).program == program


@pytest.mark.parametrize(
    ("supervisor", "scope", "key"),
    [
        ("pm2", None, "pm2:api"),
        ("systemd", "user", "systemd:api"),
        ("systemd", "system", "system:api"),
        ("own", None, "own:api"),
        ("own", "user", "own:api"),
        ("own", "system", "system:api"),
    ],
)
def test_keys(supervisor, scope, key):
    assert evolve(API, supervisor=supervisor, scope=scope).key == key


def test_what_a_service_works_out():
    rate = RestartRate(count=3, seconds=60)
    looping = evolve(API, state="running", rate=rate, last_exit=Exit(code=1, signal="SIGKILL"))
    assert (rate.per_hour, looping.restarts_per_hour, looping.crash_loop, looping.problem) == (180, 180, True, True)
    assert (looping.exit_code, looping.signal) == (1, "SIGKILL")
    assert (API.exit_code, API.signal, API.restarts_per_hour, API.crash_loop) == (None, None, None, False)
    assert not evolve(looping, uptime_seconds=720).problem
    assert evolve(API, instances=(looping,)).crash_loop
    assert [evolve(API, state="stopped", meant_to_run=meant).problem for meant in (False, True)] == [False, True]
    assert evolve(API, handle=object()) == API
    assert "\n" not in evolve(API, name="a\nb").name
    exits = (Exit(), Exit(code=0), Exit(code=1, reason="stopped"), Exit(code=1), Exit(reason="memory"))
    assert [one.failed for one in exits] == [False, False, False, True, True]


def test_what_results_work_out():
    assert (DIAGNOSIS.headline, DIAGNOSIS.severity, DIAGNOSIS.summary) == ("mine", "warning", "Why.")
    bare = [Diagnosis(service=None, up=up) for up in (True, False)]
    assert [(one.headline, one.severity) for one in bare] == [("healthy", "ok"), ("unknown", "critical")]
    summary = evolve(PLAN, takes_down=(evolve(API, name="web"),), warnings=("Careful.",)).summary
    assert all(word in summary for word in ("stop own:api", "errored", "mine", "web", "Careful."))
    outcomes = ["planned", "recovered", "done", "refused", "denied", "relapsed", "unverified", "failed"]
    assert [o for o in outcomes if Repair(service="a", action="stop", outcome=o, reason="").success] == outcomes[:3]
    kinds = ("repeated_failure", "repeated_read", "recurring_failure", "cycle", "same_error", "failed_child")
    assert all(Stall(kind, "shell").reason for kind in kinds)


def test_errors():
    for error in (NurseError("No.", "Do.", ["a"]), NurseError(problem="No.", next_step="Do.", candidates=["a"])):
        assert (error.problem, error.next_step, error.candidates, str(error)) == ("No.", "Do.", ("a",), "No. Do.")
    assert NurseError("No.", "Do.").candidates == ()
    for error in (HostError("denied", "no"), HostError(kind="denied", message="no")):
        assert (error.kind, str(error)) == ("denied", "no")
