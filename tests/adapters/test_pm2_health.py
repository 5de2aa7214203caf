"""Watch loops, saved apps and output in pm2.log, told in the lines that pm2 really writes."""

import json
from datetime import UTC, datetime

import pytest

from agent_nurse.adapters.logfiles.rotation import Piece
from agent_nurse.adapters.pm2 import dump, rpc
from agent_nurse.adapters.pm2.processes import parse_processes
from agent_nurse.adapters.pm2.saved import fate_of, past_in
from agent_nurse.adapters.pm2.strays import Strays
from agent_nurse.adapters.pm2.table import build_services

NOW = 1_800_000_000
BANNER = "--- New PM2 Daemon started ---"


def said(words, age=0, level="log"):
    return f"{datetime.fromtimestamp(NOW - age, UTC):%Y-%m-%dT%H:%M:%S}: PM2 {level}: {words}"


def processes(*names, age=0, **env):
    times = dict.fromkeys(("created_at", "pm_uptime"), (NOW - age) * 1000)
    entries = [
        {"pm_id": n, "name": name, "pid": 9, "pm2_env": {"status": "online", "pm_exec_path": f"/{name}/index.js"}}
        for n, name in enumerate(names)
    ]
    listed = [entry | {"pm2_env": entry["pm2_env"] | times | env} for entry in entries]
    return parse_processes(rpc.encode({"args": [listed]}))


def watched(files, lengths, up=0, *, then_by_hand=False, watch=True):
    """What comes of runs of these lengths, each ended by one of `files`, when the present one is `up` seconds old."""
    start = "App [api:0] starting in -fork mode-"
    restart = ("Stopping app:api id:0", "App [api:0] exited with code [0] via signal [SIGINT]", start)
    age = up + sum(lengths)
    log = [said(start, age)]
    for number, length in enumerate(lengths):
        age -= length
        change = f"Change detected on path {files.format(number)} for app api - restarting"
        log += [said(words, age) for words in (change, *restart)]
    log += [said(words, up) for words in restart if then_by_hand]
    (row,) = build_services(processes("api", age=up, watch=watch), log, now=NOW, utc_offset=0)
    return "loop" if row.symptoms else "loop if it goes on" if row.handle.suspected_loop else "fine"


@pytest.mark.parametrize(
    ("files", "lengths", "up", "verdict"),
    [
        ("state.json", [30, 31], 29, "loop"),
        ("state.json", [8, 8, 9], 5, "loop"),
        ("cache/{}.json", [1] * 30, 0, "loop"),
        ("requests.log", [3, 70, 12], 40, "loop"),
        ("dist/bundle.js", [6] * 10, 2, "loop"),
        ("state.json", [1, 1, 1], 0, "loop if it goes on"),
        ("state.json", [30], 1, "fine"),
        ("state.json", [30, 30, 30], 45, "fine"),
        ("state.json", [1] * 30, 6, "fine"),
        ("settings.json", [200, 9, 41, 16], 1, "fine"),
        ("index.js", [5] * 8, 1, "fine"),
        ("lib/db.js", [9, 60, 14, 33] * 4, 1, "fine"),
    ],
)
def test_own_writes_are_told_from_a_persons_saves(files, lengths, up, verdict):
    assert watched(files, lengths, up) == verdict


@pytest.mark.parametrize("cure", [{"then_by_hand": True}, {"watch": False}])
def test_a_watch_loop_is_over_once_somebody_has_stepped_in(cure):
    assert watched("state.json", [30] * 5, **cure) == "fine"


def test_a_log_that_cannot_be_opened_is_laid_at_the_door_of_its_own_app():
    log = [said(f"App [{name}:{number}] starting in -fork mode-") for number, name in enumerate(("api", "bot"))]
    log.append(said("Trace: [Error: EACCES: permission denied, open '/var/log/api.log'] {", level="error"))
    api, _ = processes("api", "bot", status="stopped", pm_err_log_path="/var/log/api.log")
    _, bot = processes("api", "bot", status="launching", pm_err_log_path="/var/log/bot.log")
    rows = build_services([api, bot], log, now=NOW, utc_offset=0)
    assert [(row.state, [fact.name for fact in row.symptoms]) for row in rows] == [
        ("errored", ["pm2.log_denied"]),
        ("starting", []),
    ]


BEGAN = NOW - 1000
ENDED = said("Stopping app:api id:0")
STARTED = said("App [api:0] starting in -fork mode-")


def live(*lines):
    return Piece(list(lines), NOW, rotated=False, complete=True)


def rotated(*lines, at):
    return Piece(list(lines), at, rotated=True, complete=True)


@pytest.mark.parametrize(
    ("pieces", "saved", "resurrected", "fate"),
    [
        pytest.param([live(ENDED, said(BANNER))], BEGAN - 9, False, "not loaded", id="rebooted"),
        pytest.param([live(said(BANNER), STARTED)], BEGAN - 9, True, "not loaded", id="failed to load"),
        pytest.param([live(said(BANNER), STARTED, ENDED)], BEGAN - 9, False, "deleted", id="deleted"),
        pytest.param([live()], BEGAN + 9, False, "deleted", id="saved by this daemon, flushed"),
        pytest.param([live()], BEGAN - 9, True, "deleted", id="resurrected, flushed"),
        pytest.param([live(), rotated(ENDED, at=BEGAN + 9)], BEGAN - 9, False, "deleted", id="rotated"),
        pytest.param([live(), rotated(ENDED, at=BEGAN - 5)], BEGAN - 9, False, "unknown", id="an older daemon's"),
        pytest.param([live(), rotated(said(BANNER), at=NOW)], BEGAN - 9, False, "unknown", id="perhaps flushed"),
    ],
)
def test_the_fate_of_a_saved_app_that_is_not_listed(pieces, saved, resurrected, fate):
    app = dump.parse_dump(json.dumps([{"name": "api", "status": "online", "pm_uptime": saved * 1000}]))["api"]
    assert fate_of(app, saved, past_in(pieces, BEGAN)._replace(resurrected=resurrected)) == fate


def test_only_an_app_that_was_stopped_for_good_is_not_meant_to_run():
    saved = [("paused", "stopped", None), ("job", "stopped", "0 3 * * *"), ("web", "online", 0), ("web", "stopped", 0)]
    text = json.dumps([{"name": name, "status": status, "cron_restart": cron} for name, status, cron in saved])
    meant = {name: app.meant_to_run for name, app in dump.parse_dump(text).items()}
    assert meant == {"paused": False, "job": True, "web": True}


def test_a_recorded_list_holds_no_environment():
    entry = {"name": "api", "status": "online", "TOKEN": "hunter2", "env": {"A": "hunter2"}, "pm_cwd": ["hunter2"]}
    assert json.loads(dump.scrub(json.dumps([entry]))) == [{"name": "api", "status": "online"}]


@pytest.mark.parametrize("text", ["", '[{"name": "api", "TOKEN": "hunter2', "{}", "[1]", "[" * 100_000], ids=range(5))
def test_a_damaged_list_is_rejected_and_not_recorded(text):
    assert dump.scrub(text) == ""
    with pytest.raises(ValueError, match=r"no saved list|Expecting|Unterminated"):
        dump.parse_dump(text)


def run(*output, signal="SIGINT"):
    """One run of the cluster app `web`."""
    exited = said(f"App [web:0] exited with code [1] via signal [{signal}]")
    return [said("App [web:0] starting in -cluster mode-"), *output, said("App name:web id:0 disconnected"), exited]


def strays(lines, *names):
    found = processes(*names, exec_mode="cluster_mode")
    read = Strays(lines, found, NOW, 0)
    return read, {process.name: [(line.text, line.run) for line in read.of(process)] for process in found}


@pytest.mark.parametrize(
    ("lines", "owned"),
    [
        pytest.param(run("no redis") * 2, "no redis", id="before each death"),
        pytest.param(run("/web/index.js:3"), "/web/index.js:3", id="names its script"),
        pytest.param(run("FATAL ERROR: heap", signal="SIGABRT"), "FATAL ERROR: heap", id="aborted"),
        pytest.param(run("no redis"), None, id="only once"),
        pytest.param(["tick 1", *run("tick 2"), *run("tick 3")], None, id="also while it was not running"),
    ],
)
def test_output_beside_another_cluster_app_is_claimed_only_on_evidence(lines, owned):
    read, found = strays(lines, "web", "shop")
    assert found["web"] == ([(owned, "failed")] if owned else [])
    assert read.unclaimed_in_last_failure(processes("web")[0]) == (owned is None)


def test_the_only_cluster_app_owns_all_output_but_pm2s_own_stack_traces():
    trace = [said("TypeError: One of the pids provided is invalid", level="error"), "    at get (stats.js:78:23)"]
    lines = [*run("last words"), said("App [web:0] starting in -cluster mode-"), *trace, "still here"]
    assert strays(lines, "web")[1] == {"web": [("last words", "failed"), ("still here", "current")]}


def test_a_recording_keeps_only_the_apps_own_output_and_masks_it():
    read, _ = strays(["from shop: opensesame", *run("stray words"), *run("/web/index.js: hunter2")], "web", "shop")
    kept = read.scrubbed("web", lambda text: text.replace("hunter2", "[env:KEY]"))
    assert [word for word in ("opensesame", "stray words", "hunter2") if word in kept] == []
    assert strays(kept.splitlines(), "web", "shop")[1]["web"] == [("/web/index.js: [env:KEY]", "failed")]
