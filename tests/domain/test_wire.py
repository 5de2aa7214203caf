"""What crosses between hosts: whole enough to give the same answers, and never trusted."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_nurse import Nurse
from agent_nurse.domain import Diagnosis, Program, Service, Table, Timeline
from agent_nurse.domain.hosts import wire
from agent_nurse.domain.hosts.cleaning import Cleaner
from agent_nurse.domain.loading import LoadError
from agent_nurse.presentation.diagnosis import render_diagnosis
from agent_nurse.presentation.results import diagnosis_json, service_json
from agent_nurse.presentation.status import details
from agent_nurse.presentation.style import Style
from support.fakes import RECORDINGS, service

ROW = {"name": "api", "supervisor": "pm2", "state": "running", "health": "ok"}


def cleaner():
    return Cleaner("web1", ["pm2", "systemd", "system", "docker", "supervisord"])


def crossed(value):
    return wire.read(type(value), json.loads(json.dumps(wire.dump(value))), cleaner())


def as_if_here(result):
    text = json.dumps(result).replace('"host": "web1"', '"host": null')
    for added in ("On web1: ", "web1: ", "web1/", " --host web1"):
        text = text.replace(added, "")
    return json.loads(text)


@pytest.mark.parametrize("recording", sorted(RECORDINGS.iterdir()), ids=lambda path: path.name)
def test_real_rows_and_diagnoses_say_the_same_on_the_other_side(recording):
    nurse = Nurse.replay(recording)
    table = nurse.list(include_system_units=True)
    for here, there in zip(table.services, crossed(table).services, strict=True):
        assert (there.key, as_if_here(service_json(there))) == (f"web1/{here.key}", service_json(here))
        assert list(details(there)) == list(details(here))
    for diagnosis in nurse.triage_all(table):
        assert as_if_here(diagnosis_json(crossed(diagnosis))) == diagnosis_json(diagnosis)
    timeline = nurse.timeline()
    assert [(one.at, one.kind) for one in crossed(timeline).events] == [(one.at, one.kind) for one in timeline.events]


def test_what_is_not_shown_on_a_host_does_not_leave_it():
    secret = "ghp_" + "aB3" * 12
    one = service(
        handle={"env": secret},
        advice_words={"command": secret},
        lifetime=secret,
        aliases=(secret,),
        program=Program(path="/bin/sh", script=f"run --token {secret}", environment_files=(secret,)),
        log_paths=(f"/logs/{secret}-out.log",),
    )
    assert secret not in json.dumps(wire.dump(Diagnosis(service=one, up=True)))


def test_a_host_speaks_only_of_its_own_services():
    read = wire.read(Service, ROW | {"host": "db1", "instances": [ROW | {"host": None}], "handle": 1}, cleaner())
    assert (read.key, read.instances[0].key, read.handle) == ("web1/pm2:api", "web1/pm2:api", None)


@pytest.mark.parametrize(
    ("said", "health"), [("failing", "failing"), ("unverified", "unverified"), (None, "unverified")]
)
def test_a_newer_hosts_worse_verdict_stands(said, health):
    assert wire.read(Service, ROW | {"health": said, "new_symptom": True}, cleaner()).health == health


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"state": "zombie"}, "state must be one of"),
        ({"supervisor": "../db1/pm2"}, "supervisor must be a plain word"),
        ({"pid": "7"}, "pid must be a whole number"),
        ({"muted_until": 1e18}, "muted_until is out of range"),
        ({"uptime_seconds": float("nan")}, "must be a finite number"),
        ({"ports": [1] * 20_001}, "at most 20,000"),
        ({"instances": [ROW | {"instances": [ROW]}]}, "instances of their own"),
        ({"rate": {}}, r"rate.count is missing"),
    ],
)
def test_a_value_that_does_not_fit_is_rejected(change, fault):
    with pytest.raises(LoadError, match=fault):
        wire.read(Table, {"services": [ROW | change]}, cleaner())


def test_text_is_redacted_stripped_and_cut():
    lines = ["\x1b[2Jgone\x07\nforged row", "password=swordfish9", "x " * 10**6]
    read = wire.read(Diagnosis, {"service": None, "up": False, "last_lines": lines}, cleaner()).last_lines
    assert (*read[:2], len(read[2])) == ("gone forged row", "password=[redacted]", 1500)


def test_a_name_that_looks_random_survives_in_advice():
    name, reader = "a3f9c2e81b7d4650a3f9c2e81b7d4650a3f9c2e8", cleaner()
    assert (reader.name(name), reader.prose(f"pm2:{name} is down")) == (name, f"web1/pm2:{name} is down")


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("Run `nurse repair api restart`.", "Run `nurse repair web1/api restart`."),
        ("Run `nurse repair pm2:api stop`.", "Run `nurse repair web1/pm2:api stop`."),
        ("Run `nurse repair 'my app' stop`.", "Run `nurse repair 'web1/my app' stop`."),
        ("Run `nurse pm2:1`.", "Run `nurse web1/pm2:1`."),
        ("Run `nurse list --system`.", "Run `nurse list --host web1 --system`."),
        ("Use pm2:api or system:api.service.", "Use web1/pm2:api or web1/system:api.service."),
        ("Run `nurse doctor`.", "On web1: Run `nurse doctor`."),
        ("Run `pm2 flush`.", "On web1: Run `pm2 flush`."),
        ("It cannot reach docker:2375, says the system: no.", "It cannot reach docker:2375, says the system: no."),
    ],
)
def test_advice_never_points_at_this_machines_service(said, meant):
    assert cleaner().step(said) == meant


_KEYS = st.sampled_from(sorted({key for keys in wire.whole_format().values() for key in keys}))
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
)


@given(st.dictionaries(_KEYS, _JSON, max_size=2), st.dictionaries(_KEYS, _JSON, max_size=1))
def test_any_answer_is_rejected_or_can_be_shown(of_the_service, of_the_rest):
    try:
        diagnosis = wire.read(Diagnosis, {"service": ROW | of_the_service, "up": True} | of_the_rest, cleaner())
        wire.read(Timeline, {"since": 0, "until": 1} | of_the_rest, cleaner())
    except LoadError:
        return
    assert render_diagnosis(diagnosis, Style()).replace("\n", "").replace("\t", "").isprintable()
    assert diagnosis_json(diagnosis)["success"]


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("Restart it with `nurse repair api restart`.", "Restart it with `nurse repair web1/api restart`."),
        ("`nurse pm2:api` tells more.", "`nurse web1/pm2:api` tells more."),
        ("Free some space.", "On web1: Free some space."),
        ("See `df`, then `nurse logs api`.", "On web1: See `df`, then `nurse logs web1/api`."),
    ],
)
def test_advice_that_is_all_for_the_controller_sends_nobody_to_the_host(said, meant):
    assert cleaner().remedy(said) == meant


@pytest.mark.parametrize("host", ["a", "alerts", "nurse"])
def test_a_hosts_name_within_another_word_does_not_make_a_command_this_machines(host):
    assert Cleaner(host).step("Run `nurse alerts test`.") == f"On {host}: Run `nurse alerts test`."
