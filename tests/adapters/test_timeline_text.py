"""The timeline as a tool's result and on a terminal."""

import pytest

from agent_nurse.domain import Event, Timeline
from agent_nurse.presentation.results import RESULT_LIMIT, dumps
from agent_nurse.presentation.style import Style
from agent_nurse.presentation.timeline import render_timeline, timeline_json

NOW = 1_800_000_000


def test_a_cut_result_keeps_each_services_first_crash_and_says_what_is_missing():
    noise = [Event(at=NOW + at, service="pm2:noisy", kind=("crashed", "started")[at % 2]) for at in range(600)]
    rare = Event(at=NOW + 700, service="pm2:rare", kind="crashed", cause="disk_full")
    result = timeline_json(Timeline(since=NOW, until=NOW + 800, events=(*noise, rare)), fit=True)
    assert len(dumps(result)) <= RESULT_LIMIT
    assert (result["truncated"], result["events"][-1]["cause"]) == (True, "disk_full")
    assert f"{601 - len(result['events'])} events" in result["warnings"][-1]


@pytest.mark.parametrize("seconds", [0, 90, 12 * 3600, 3 * 86400, 400 * 86400])
def test_what_fell_together_is_in_one_column_of_eighty(seconds):
    keys = ("pm2:api", f"systemd:{'long' * 12}.service")
    events = tuple(Event(at=NOW - seconds / 2, service=key, kind="crashed", detail="Why. " * 30) for key in keys)
    lines = render_timeline(Timeline(since=NOW - seconds, until=NOW, events=events), Style()).split("\n")
    strips = [line for line in lines if "x__" in line]
    assert (len(strips), len({line.index("x__") for line in strips})) == (2, 1)
    assert max(map(len, lines)) <= 80


def test_strips_of_other_hosts_can_be_told_apart():
    keys = ("web1.example.com/systemd:api.service", "web1.example.com/systemd:bot.service", "pm2:api")
    events = tuple(Event(at=NOW - 60, service=key, kind="crashed") for key in keys)
    lines = render_timeline(Timeline(since=NOW - 120, until=NOW, events=events), Style()).split("\n")
    assert [lines[lines.index(key) + 1].index("x__") for key in keys[:2]] == [
        line.index("x__") for line in lines if line.startswith("pm2:api")
    ] * 2
    assert max(map(len, lines)) <= 80
