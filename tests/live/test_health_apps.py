"""What only pm2 can show of an app's health, each case beside its healthy twin. Root has pm2 7, and the other pm2 5."""

import json
import os
import signal
from types import SimpleNamespace

import pytest

from support import box
from support.box import sh, wait_for
from support.scenes import CANARY

IDLE = "setInterval(() => {}, 1e6);\n"
READY = "console.log('ready');\n" + IDLE
CLUSTER = {"exec_mode": "cluster", "instances": 1}
TWICE = {"max_restarts": 2, "min_uptime": 60_000}
CHILD = (
    "const line = `echo Error: connect ECONNREFUSED 127.0.0.1:6379 for ${process.env.UPSTREAM} WHERE >&2; exit 1`;\n"
    "require('child_process').spawn('sh', ['-c', line], {stdio: 'inherit'}).on('exit', process.exit);\n"
)
SAVES = 4


def app(account, name, source, **options):
    folder = account.home / name
    sh(*account.run_as, "mkdir", folder)
    (folder / "index.js").write_text(source)
    return {"name": name, "script": str(folder / "index.js"), "cwd": str(folder), **options}


def starts(pm2, name):
    return sum(f"App [{name}:" in line and line.endswith(" online") for line in pm2.events().splitlines())


@pytest.fixture(scope="module")
def pm2(account):
    major = 5 if account.ordinary else 7
    account.pm2 = box.Pm2(major, account.pm2.home, run_as=account.run_as, HOME=str(account.home))
    return account.pm2


@pytest.fixture(scope="module")
def untouched(account):
    """The list on a machine where pm2 has never run."""
    return account.nurse("list")


@pytest.fixture(scope="module")
def scene(account, untouched, pm2):
    home, logs = account.home, pm2.home / "logs"
    trapping = {"exits-1": "process.exit(1)", "dies": "process.kill(process.pid, 'SIGTERM')", "lingers": "0"}
    pm2.start(
        app(account, "steady", READY, **CLUSTER),
        app(account, "edited", IDLE, watch=True),
        app(account, "muted", IDLE, out_file="/dev/null", error_file="/dev/null"),
        app(account, "disabled", IDLE, disable_logs=True),
        app(account, "quiet", IDLE, out_file="/dev/null"),
        app(account, "unlinked", IDLE),
        app(account, "no-folder", IDLE, error_file=str(home / "gone/error.log")),
        app(account, "moved", IDLE),
        app(account, "no-script", IDLE, **CLUSTER, **TWICE),
        app(account, "nightly", "process.exit(0);\n", autorestart=False, cron_restart="0 0 1 1 *"),
        app(
            account, "parent", CHILD.replace("WHERE", "in ${__filename}"), env={"UPSTREAM": CANARY}, **CLUSTER, **TWICE
        ),
        *(
            app(account, name, f"process.on('SIGINT', () => {reaction});\n{READY}", kill_timeout=300)
            for name, reaction in trapping.items()
        ),
    )
    wait_for(lambda: all("ready" in (logs / f"{name}-out.log").read_text() for name in trapping))
    wait_for(lambda: "parent/index.js had too many" in pm2.events())
    pm2("stop", *trapping)
    sh("rm", "-r", home / "gone", home / "moved", home / "no-script/index.js", *logs.glob("unlinked-*"))
    pm2("restart", "moved", "no-script", check=False)
    pm2("restart", "no-folder", check=False)
    wait_for(lambda: "no-script/index.js had too many" in pm2.events())
    pm2.start(app(account, "nameless", CHILD, **CLUSTER, **TWICE))
    wait_for(lambda: "nameless/index.js had too many" in pm2.events())
    writes = "setTimeout(() => require('fs').writeFileSync('state.json', `${Date.now()}`), 400);\n"
    pm2.start(app(account, "writer", writes + IDLE, watch=True))
    wait_for(lambda: starts(pm2, "writer") > SAVES)
    for save in range(1, SAVES + 1):
        file, before = home / "edited/settings.json", starts(pm2, "edited")
        file.write_text(str(save))
        wait_for(lambda before=before: starts(pm2, "edited") > before)
    rows = account.rows()
    recording = account.state / "recording.json"
    account.run("record", "-o", recording, "parent", "no-folder")
    triage = {name: account.nurse("triage", name) for name in ("writer", "unlinked", "parent", "nameless")}
    pm2("stop", "writer")
    pm2("start", "writer")
    return SimpleNamespace(rows=rows, triage=triage, recording=recording, cured=account.nurse("triage", "writer"))


def test_a_machine_with_no_trace_of_pm2_gets_no_warning(untouched):
    assert [warning for warning in untouched["warnings"] if "pm2" in warning] == []


def test_each_app_has_its_health_and_cause(scene):
    expected = {
        **dict.fromkeys(("steady", "edited", "quiet"), ("ok", None)),
        **dict.fromkeys(("nightly", "exits-1", "dies", "lingers"), ("idle", None)),
        **dict.fromkeys(("muted", "disabled", "unlinked"), ("unverified", None)),
        "writer": ("failing", "watch_loop"),
        "no-folder": ("down", "file_missing"),
        "moved": ("down", "exec_failed"),
        "no-script": ("down", "exec_failed"),
        "parent": ("down", "dependency_unreachable"),
    }
    assert {name: (scene.rows[name]["health"], scene.rows[name]["cause"]) for name in expected} == expected


def test_a_watch_loop_names_the_file_and_ends_as_advised(scene):
    advice = scene.triage["writer"]["findings"][0]["remediation"]
    assert "'state.json' to `ignore_watch`" in advice
    assert "`pm2 stop writer && pm2 start writer`" in advice
    assert scene.cured["headline"] == "healthy"


def test_a_deleted_log_is_named_with_its_cure(scene):
    assert "`pm2 reloadLogs`" in scene.triage["unlinked"]["warnings"][0]


def test_output_that_may_be_another_cluster_apps_is_only_pointed_to(scene):
    triage = scene.triage["nameless"]
    assert (triage["status"]["health"], "ECONNREFUSED" in json.dumps(triage["findings"])) == ("down", False)
    assert "may be its or another cluster app's" in triage["warnings"][0]


def test_output_in_the_daemons_log_is_masked_and_replays(scene, account):
    replayed = account.nurse("--replay", scene.recording, "triage", "parent")
    assert "[env:UPSTREAM]" in replayed["findings"][0]["evidence"][0]
    assert replayed["findings"][0]["evidence"] == scene.triage["parent"]["findings"][0]["evidence"]
    assert account.nurse("--replay", scene.recording, "triage", "no-folder")["headline"] == "file_missing"
    assert CANARY not in scene.recording.read_text()


@pytest.fixture(scope="module")
def reboot(account, scene, pm2):
    """Looks at the saved list: before a reboot, after it, and once the apps are back and one is deleted."""

    def doctor():
        return {item["name"]: item for item in account.nurse("doctor")["checks"]}

    pm2("kill")
    kept = [app(account, name, IDLE, env={"UPSTREAM": CANARY}) for name in ("shop", "retired")]
    pm2.start(*kept, app(account, "paused", IDLE, autostart=False))
    pm2("save")
    pm2.start(app(account, "unsaved", IDLE))
    seen = SimpleNamespace(doctor=doctor(), recording=account.state / "rebooted.json")
    pm2("kill")
    pm2("flush")
    seen.empty, seen.repair = account.rows(), account.nurse("repair", "shop", "start", "--yes")
    account.run("record", "-o", seen.recording)
    pm2("resurrect")
    pm2("delete", "retired")
    pm2("flush")
    seen.back = account.nurse("list")
    return seen


def test_saved_apps_that_were_never_loaded_are_down(reboot, account):
    apps = {name: (row["health"], row["cause"]) for name, row in reboot.empty.items() if row["supervisor"] == "pm2"}
    assert apps == dict.fromkeys(("shop", "retired"), ("down", "not_started"))
    assert (reboot.repair["outcome"], "`pm2 resurrect`" in reboot.repair["next_step"]) == ("refused", True)
    assert account.nurse("--replay", reboot.recording, "triage", "shop")["headline"] == "not_started"
    assert CANARY not in reboot.recording.read_text()


def test_an_app_deleted_on_purpose_is_not_missed(reboot):
    apps = {row["name"]: row["problem"] for row in reboot.back["services"] if row["supervisor"] == "pm2"}
    assert apps == {"shop": False, "paused": False}
    assert "saved" not in json.dumps(reboot.back["unseen"])


def test_doctor_says_what_a_reboot_would_lose(reboot):
    save, startup = reboot.doctor["pm2 save"], reboot.doctor["pm2 startup"]
    assert (save["status"], "reboot: unsaved." in save["detail"]) == ("fail", True)
    assert (startup["status"], "`pm2 startup`" in startup["detail"]) == ("fail", True)


def test_a_restart_replaces_an_app_that_is_frozen(reboot, account, pm2):
    (account.state / "config.toml").write_text("[repair]\nsettle_seconds = 1\n")
    frozen = pm2.processes("shop")[0]["pid"]
    os.kill(frozen, signal.SIGSTOP)
    assert account.nurse("repair", "shop", "restart", "--yes")["outcome"] == "recovered"
    assert not os.path.exists(f"/proc/{frozen}")
