"""The timeline on real supervisors: causes that outlast a fix, and events that outlast their record."""

from pathlib import Path

from support import box, scenes

TWO_FAULTS = """import os, time
mode = open({path!r}).read()
if mode == 'module': import yamlx
if mode == 'variable': os.environ['BOT_TOKEN']
time.sleep(999)
"""


def told(key, *words):
    events = box.nurse_json("timeline", *words)["events"]
    return [(event["kind"], event["count"], event["cause"]) for event in events if event["service"] == key]


def crashes(key, *words):
    return [(count, cause) for kind, count, cause in told(key, *words) if kind == "crashed"]


def test_units_keep_each_cause_and_a_stop_is_no_crash(systemd):
    mode = Path(box.write_app("timeline-unit.mode", "module"))
    # The journal files a line under its unit only if its writer is still there.
    linger = "import atexit, time\natexit.register(time.sleep, 0.3)\n"
    systemd.write("tl-two", scenes.python("tl-two", linger + TWO_FAULTS.format(path=str(mode))))
    systemd.write("tl-loop", "ExecStart=/bin/false\nRestart=always", "StartLimitBurst=3\nStartLimitIntervalSec=1h")
    ready = box.APPS / "tl-rude.ready"
    ready.unlink(missing_ok=True)
    systemd.start("tl-rude", f"ExecStart=/bin/sh -c 'trap \"exit 1\" TERM; touch {ready}; while :; do sleep 1; done'")
    systemd("start", "tl-two", "tl-loop")
    for following in ("variable", "fine"):
        box.wait_for(lambda: systemd.show("tl-two", "ActiveState") == "failed")
        mode.write_text(following)
        systemd("restart", "tl-two")
    box.wait_for(ready.exists)
    systemd("stop", "tl-rude")
    (systemd.folder / "tl-rude.service").unlink()
    systemd("daemon-reload")
    systemd("reset-failed", "tl-rude", check=False)

    box.wait_for(lambda: crashes("systemd:tl-two.service") == [(1, "module_missing"), (1, "missing_env")])
    box.wait_for(lambda: ("gave_up", 1, "unknown") in told("systemd:tl-loop.service"))
    assert crashes("systemd:tl-loop.service") == [(3, "unknown")]
    box.wait_for(lambda: told("systemd:tl-rude.service", "tl-rude") == [("started", 1, None), ("stopped", 1, None)])
    assert box.nurse_json("triage", "tl-two")["last_failure"]["cause"] == "missing_env"


def test_what_a_check_saw_of_pm2_is_told_once_and_outlives_a_flush(pm2):
    mode = Path(box.write_app("timeline-app.mode", "module"))
    # pm2 loses the output of an app that exits as it writes.
    linger = "import atexit, time\natexit.register(time.sleep, 0.5)\n"
    script = box.write_app("tl-app.py", linger + TWO_FAULTS.format(path=str(mode)))
    pm2.start({"name": "two", "script": script, "interpreter": "python3", "autorestart": False})
    for deaths, following in enumerate(("variable", "fine"), 1):
        box.wait_for(lambda deaths=deaths: pm2.events().count("exited with code [1]") == deaths)
        mode.write_text(following)
        pm2("restart", "two")
    expected = [(1, "module_missing"), (1, "missing_env")]

    assert crashes("pm2:two", "two") == expected
    assert box.nurse_json("triage", "two")["last_failure"]["cause"] == "missing_env"
    box.nurse_json("check")
    assert crashes("pm2:two", "two") == expected
    pm2("flush")
    assert crashes("pm2:two", "two") == expected
    assert "record of pm2" in [one["what"] for one in box.nurse_json("timeline", "two")["unseen"]]


def test_a_recording_tells_the_timeline_and_holds_nothing_of_a_deleted_app(pm2, systemd, tmp_path):
    source = "import os, time\nprint('refused', os.environ['DB_PASSWORD'], flush=True)\ntime.sleep(0.5)\nimport yamlx"
    app = {"script": box.write_app("tl-gone.py", source), "interpreter": "python3", "autorestart": False}
    pm2.start({"name": "gone", "env": {"DB_PASSWORD": "Zk3vQ9xLm2"}, **app})
    systemd.start(
        "tl-kept", scenes.python("tl-kept", "import atexit, time\natexit.register(time.sleep, 0.3)\nimport yamlx")
    )
    box.wait_for(lambda: crashes("pm2:gone") == crashes("systemd:tl-kept.service") == [(1, "module_missing")])
    pm2("delete", "gone")
    box.nurse_json("record", "-o", recording := tmp_path / "recording.json")
    assert "Zk3vQ9xLm2" not in recording.read_text()
    assert crashes("pm2:gone", "--replay", recording) == [(1, "unknown")]
    key = "systemd:tl-kept.service"
    assert told(key, "--replay", recording) == told(key)
    assert crashes(key, "--replay", recording) == [(1, "module_missing")]
