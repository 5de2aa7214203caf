"""Units that look well and are not, and units that look broken and are not, each beside its twin."""

from pathlib import Path

import pytest

from support import box
from support.box import wait_for

pytestmark = pytest.mark.systemd

IDLE = "ExecStart=/bin/sleep 999"
JOB = "Type=oneshot\nExecStart=/bin/true"
SET_UP = "Type=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true"
SYSV = "Type=forking\nGuessMainPID=no\nRemainAfterExit=yes\nExecReload=/bin/true"
DAEMON = "ExecStart=/bin/sh -c 'sleep 999 &'"
DEAF = "ExecStart=/bin/sh -c 'trap \"\" TERM; echo ready; exec sleep 999'"
NO_MODULE = 'echo "ModuleNotFoundError: No module named yamlx"; sleep 0.3; exit 1'
CHATTER = "i=0; while [ $$i -lt 3000 ]; do i=$$((i+1)); echo job $$i done; done; exec sleep 999"
WINDING_DOWN = CHATTER.replace("exec sleep 999", "sleep 0.3")
HOURLY = "OnActiveSec=0\nOnUnitActiveSec=1h"
SERVICES = {
    "sysv-lost": f"{SYSV}\n{DAEMON}",
    "sysv": f"{SYSV}\n{DAEMON}",
    "sysv-set-up": f"{SYSV}\nExecStart=/bin/true",
    "forked-lost": f"Type=forking\nRemainAfterExit=yes\n{DAEMON}",
    "oneshot-lost": f"Type=oneshot\nRemainAfterExit=yes\n{DAEMON}",
    "oneshot": f"Type=oneshot\nRemainAfterExit=yes\n{DAEMON}",
    "set-up": SET_UP,
    "stopping": f"{DEAF}\nTimeoutStopSec=300",
    "deaf": f"{DEAF}\nTimeoutStopSec=1",
    "frozen": IDLE,
    "edited": IDLE,
    "task": "Type=idle\nExecStart=/bin/true",
    "halted": "ExecStart=/bin/sh -c 'trap \"exit 0\" TERM; sleep 999 & wait'",
    "grumpy": "ExecStart=/bin/sh -c 'trap \"exit 1\" TERM; sleep 999 & wait'",
    "db": f"{SET_UP}\n[Unit]\nWants=db@main.service",
    "cache": f"{SET_UP}\n[Unit]\nWants=cache@main.service",
    "buried": f"ExecStart=/bin/sh -c '{NO_MODULE.replace('sleep 0.3', WINDING_DOWN)}'",
    "killed": f"Type=forking\n{DAEMON.replace('=', '=-')}\nExecStop=/bin/false",
    "gave-up": "ExecStart=/bin/sh -c 'echo FATAL: BOT_TOKEN is not set; sleep 0.3'",
    "noisy": f"ExecStart=/bin/sh -c 'sleep 1; {CHATTER}'",
    "refused": 'ExecStart=/bin/sh -c \'for n in 1 2 3 4 5 6; do echo "ERROR connect ECONNREFUSED 127.0.0.1:6399";'
    " done; exec sleep 999'",
    "crashed": f"Restart=on-failure\nExecStart=/bin/sh -c 'mkdir %t/ran-HOME && {{ {NO_MODULE}; }}; {CHATTER}'",
}
TIMERS = {
    "unstarted": (JOB, "OnCalendar=daily"),
    "disabled": (JOB, "OnCalendar=daily"),
    "waiting": (JOB, HOURLY),
    "once": (SET_UP, "OnActiveSec=0"),
    "busy": (f"Type=oneshot\n{IDLE}", HOURLY),
    "remains": (SET_UP, HOURLY),
    "never": (JOB, "OnUnitActiveSec=1h"),
    "overran": (f"Type=oneshot\n{IDLE}", "OnCalendar=*:*:*"),
    "rerun": (
        "Type=oneshot\nExecStart=/bin/sh -c 'mkdir %t/rerun-HOME && exit 1; sleep 999'",
        "OnActiveSec=0\nOnUnitInactiveSec=1",
    ),
    "failing": (f"Type=oneshot\nExecStart=/bin/sh -c '{NO_MODULE}'", HOURLY),
}
PROBLEMS = {
    **dict.fromkeys(("sysv-lost", "forked-lost", "oneshot-lost"), "process_lost"),
    **dict.fromkeys(("stopping", "frozen"), "hung"),
    **dict.fromkeys(("unstarted", "remains", "never", "overran", "report"), "timer_stalled"),
    **dict.fromkeys(("failing", "db@main", "buried"), "module_missing"),
    **dict.fromkeys(("db", "refused", "on-demand"), "dependency_unreachable"),
    "halted": "stopped_cleanly",
    "killed": "killed_by_signal",
    "gave-up": "missing_env",
}
OK = ("sysv", "sysv-set-up", "oneshot", "set-up", "edited", "cache", "cache@main", "noisy", "crashed", "once", "busy")
IDLE_UNITS = ("task", "grumpy", "disabled", "waiting", "pm2-me")


def enable(request, systemd, target, *names):
    (wants := systemd.folder / f"{target}.target.wants").mkdir(exist_ok=True)
    for name in names:
        (wants / name).symlink_to(systemd.folder / name)
        request.addfinalizer((wants / name).unlink)


def free_at_the_end(request, systemd):
    """Even if the scene is never finished, since these two would hold up the manager's stop for minutes."""
    request.addfinalizer(lambda: systemd("kill", "-s", "KILL", "stopping", check=False))
    request.addfinalizer(lambda: systemd("thaw", "frozen", check=False))


@pytest.fixture(scope="module")
def rows(request, account):
    systemd, install = account.systemd, "\n[Install]\nWantedBy=basic.target\n"
    for name, service in SERVICES.items():
        systemd.write(name, service.replace("HOME", account.home.name) + install)
    for name, (job, timer) in TIMERS.items():
        systemd.write(name, job.replace("HOME", account.home.name))
        systemd.write_file(f"{name}.timer", f"[Timer]\nAccuracySec=1ms\n{timer}{install}")
    systemd.write("db@", f"ExecStart=/bin/sh -c '{NO_MODULE}'", "PartOf=db.service")
    systemd.write("cache@", IDLE, "PartOf=cache.service")
    systemd.write("report", JOB)
    systemd.write_file("nightly.timer", f"[Timer]\nOnCalendar=daily\nUnit=report.service{install}")
    systemd.write("on-demand", IDLE)
    systemd.write_file("on-demand.socket", "[Socket]\nListenStream=/proc/nowhere/socket")
    systemd.write("pm2-me", f"Type=forking\nPIDFile={account.pm2.home}/pm2.pid\nExecStart=/bin/true{install}")
    enable(
        request,
        systemd,
        "basic",
        "task.service",
        "gave-up.service",
        "halted.service",
        "pm2-me.service",
        "unstarted.timer",
        "nightly.timer",
    )
    systemd("daemon-reload")
    free_at_the_end(request, systemd)
    timers = [f"{name}.timer" for name in TIMERS if name not in ("unstarted", "disabled")]
    systemd("start", *SERVICES, *timers, "on-demand.socket", check=False)
    account.pm2("ping")
    # It fails, since the daemon is not its own. Root's unit, and any under a newer systemd, would adopt the daemon.
    if account.ordinary and int(systemd("--version").stdout.split()[1]) <= 252:
        assert systemd("start", "pm2-me", check=False).returncode
    wait_for(lambda: systemd.show("crashed", "NRestarts") == "1")
    systemd("stop", "--no-block", "stopping", "halted", "grumpy")
    systemd("freeze", "frozen")
    wait_for(lambda: stuck(account))
    for name in ("sysv-lost", "forked-lost", "oneshot-lost"):
        procs = Path(f"/sys/fs/cgroup{systemd.show(name, 'ControlGroup')}/cgroup.procs")
        box.sh("kill", *procs.read_text().split())
    box.sh("kill", "-KILL", systemd.show("killed", "MainPID"))
    systemd("reload", "sysv-set-up")
    systemd("daemon-reload")
    systemd.write("edited", f"{IDLE}9")
    wait_for(lambda: systemd.show("sysv-lost", "SubState") == "exited")
    # A reload makes the timer of `failing` fire again.
    wait_for(lambda: {systemd.show(name, "ActiveState") for name in ("killed", "buried", "failing")} == {"failed"})
    return {name.removesuffix(".service"): row for name, row in account.rows().items()}


def stuck(account):
    return account.nurse("triage", "stopping")["status"]["health"] == "failing"


def test_each_fault_is_a_problem_with_its_cause_and_no_twin_is(rows):
    assert {name: row["cause"] for name, row in rows.items() if row["health"] in ("failing", "down")} == PROBLEMS
    assert {name: rows[name]["health"] for name in OK} == dict.fromkeys(OK, "ok")
    assert {name: rows[name]["health"] for name in IDLE_UNITS} == dict.fromkeys(IDLE_UNITS, "idle")
    assert "last run failed" in rows["rerun"]["why_unverified"]
    assert rows["waiting"]["last_run"] < rows["waiting"]["next_run"]


def test_triage_follows_timers_umbrellas_and_a_crash_long_scrolled_away(account, rows):
    for name in ("nightly.timer", "report"):
        report = account.nurse("triage", name)
        assert report["service"] == "report.service"
        assert "systemctl --user start nightly.timer" in report["findings"][0]["remediation"]
    assert "db@main.service, which has failed with module_missing" in account.nurse("triage", "db")["summary"]
    assert account.nurse("triage", "crashed")["last_failure"]["cause"] == "module_missing"
    grumpy, halted = (account.nurse("triage", name) for name in ("grumpy", "halted"))
    assert (grumpy["summary"], grumpy["last_failure"]) == (halted["summary"], None)
    assert "daemon-reload" in str(account.nurse("triage", "edited")["warnings"])


def test_a_hung_unit_and_a_stopped_timer_can_be_repaired(account, rows):
    (account.state / "config.toml").write_text("format = 1\n[repair]\nsettle_seconds = 0.5\n")
    account.systemd("kill", "-s", "STOP", "deaf")
    for name, action in (("deaf", "restart"), ("frozen", "restart"), ("unstarted.timer", "start")):
        repair = account.nurse("repair", name, action, "--yes")
        assert repair["outcome"] == "recovered", repair
    assert account.systemd.show("unstarted.timer", "SubState") == "waiting"


def test_doctor_names_what_a_logout_or_a_reboot_would_end(account, rows):
    checks = {item["name"]: item for item in account.nurse("doctor")["checks"]}
    assert (checks["linger"]["status"], checks["user at boot"]["status"]) == ("fail", "fail")
    assert "crashed.service" in checks["user at boot"]["detail"]
    assert "cache@main" not in checks["user at boot"]["detail"]
    assert checks["system at boot"]["status"] == "ok"


def test_system_units_in_trouble_are_told_unasked(request, account, system):
    system.write("dead", "ExecStart=/bin/false")
    system.write("well", IDLE)
    system.write("sweep", JOB)
    system.write_file("sweep.timer", "[Timer]\nOnCalendar=daily\n[Install]\nWantedBy=timers.target")
    enable(request, system, "timers", "sweep.timer")
    system("daemon-reload")
    system("start", "dead", "well")
    wait_for(lambda: system.show("dead", "ActiveState") == "failed")
    told = {row["name"] for row in account.nurse("list")["elsewhere"]}
    assert told & {"dead.service", "well.service", "sweep.service"} == {"dead.service", "sweep.service"}


def test_pm2s_unit_is_down_once_no_daemon_runs(account, rows):
    account.pm2("kill")
    assert account.nurse("triage", "pm2-me")["status"]["health"] == "down"
