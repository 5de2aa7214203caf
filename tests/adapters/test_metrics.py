"""Prometheus' text format. The live tests put it through promtool."""

import re

from agent_nurse.domain import Gap, Table, Verdict
from agent_nurse.presentation.metrics import render_metrics
from support.box import ROOT
from support.fakes import crashed, service


def samples(*services, **table):
    lines = render_metrics(Table(services=services, **table), 1_800_000_000.5).splitlines()
    pairs = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs)
    return {name.replace(',supervisor="pm2"', ""): value for name, value in pairs}


def test_health_cause_restarts_and_what_is_unseen():
    gap = Gap(what="user units", why="No bus.", next_step="Log in.")
    found = samples(crashed(restarts=7, verdict=Verdict(cause="port_in_use")), service("db"), unseen=(gap, gap))
    expected = {
        'nurse_service_health{service="pm2:api",health="down"}': "1",
        'nurse_service_health{service="pm2:api",health="ok"}': "0",
        'nurse_service_health{service="pm2:db",health="ok"}': "1",
        'nurse_service_problem{service="pm2:api",cause="port_in_use"}': "1",
        'nurse_service_restarts_total{service="pm2:api"}': "7",
        'nurse_unseen_info{what="user units"}': "1",
        "nurse_unseen": "2",
        "nurse_problems": "1",
        "nurse_supervisors": "0",
        "nurse_look_timestamp_seconds": "1800000000.5",
    }
    assert {name: found.get(name) for name in expected} == expected


def test_what_is_not_known_has_no_sample():
    names = {name.partition("{")[0] for name in samples(service(restarts=9, rate=None))}
    assert not names & {"nurse_service_recent_restarts", "nurse_service_crash_loop", "nurse_service_memory_bytes"}


def test_names_are_escaped_and_of_two_alike_the_worse_stands():
    found = samples(crashed('a"b\\c'), service('a"b\\c'), elsewhere=(crashed("other"),))
    assert (found['nurse_service_health{service="pm2:a\\"b\\\\c",health="down"}'], found["nurse_problems"]) == (
        "1",
        "2",
    )


def test_the_docs_name_every_series():
    names = set(re.findall(r"TYPE (\w+)", render_metrics(Table(services=()), 0)))
    assert names == set(re.findall(r"`(nurse_\w+)`", (ROOT / "docs/metrics.md").read_text()))
