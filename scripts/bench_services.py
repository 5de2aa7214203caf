"""Times whole `nurse` processes against `pm2 jlist` plus one `systemctl show`. Run it with `make bench`."""

import compileall
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import box, scenes

RUNS = 11
SHOWN = "Id,ActiveState,SubState,NRestarts,MainPID,MemoryCurrent,ExecMainCode,ExecMainStatus"


def measure(**contenders):
    """Median seconds and peak megabytes of each list of commands, taking turns so that noise is shared."""
    seconds, peaks = {name: [] for name in contenders}, dict.fromkeys(contenders, 0)
    for _ in range(RUNS):
        for name, commands in contenders.items():
            began = time.perf_counter()
            for argv in commands:
                process = subprocess.Popen(list(map(str, argv)), stdout=subprocess.DEVNULL)
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode = status
                assert status == 0, argv
                peaks[name] = max(peaks[name], usage.ru_maxrss / 1024)
            seconds[name].append(time.perf_counter() - began)
    return {name: (statistics.median(times), peaks[name]) for name, times in seconds.items()}


def grow(pm2, systemd, units, apps):
    """One unit and one app have failed; the rest run."""
    for number in units:
        systemd.write(f"u{number}", "ExecStart=/bin/sleep 9999" if number else scenes.python("u0", "import yamlx"))
    systemd("daemon-reload")
    systemd("start", *(f"u{number}" for number in units))
    idle, lost = box.write_app("idle.js", scenes.IDLE), box.write_app("lost.js", "require('left-pad')")
    pm2.start(*({"name": f"a{number}", "script": idle if number else lost} for number in apps))
    box.wait_for(lambda: "too many unstable" in pm2.events())
    time.sleep(3)


def main():
    compileall.compile_dir(box.ROOT / "src", quiet=1)  # as pip does on installing
    pm2, systemd = box.Pm2(7, "/run/pm2", PM2_WORKER_INTERVAL="30000"), box.Systemd()
    box.use(pm2.home, "/run/state")
    grow(pm2, systemd, range(20), range(2))
    small = measure(list=[[box.NURSE, "list"]])["list"][0]
    grow(pm2, systemd, range(20, 200), range(2, 20))
    show = ["systemctl", "--user", "show", "-p", SHOWN, *(f"u{number}.service" for number in range(200))]
    triage = [[box.NURSE, "triage", "a0"]]
    results = measure(
        baseline=[[pm2.program, "jlist"], show],
        list=[[box.NURSE, "list"]],
        triage_pm2=triage,
        triage_systemd=[[box.NURSE, "triage", "u0"]],
    )
    log = Path("/var/tmp") / f"nurse-bench-{os.getpid()}.log"
    link = pm2.home / "logs/a0-error.log"
    text = link.read_bytes()
    link.unlink()
    link.symlink_to(log)
    try:
        for name, block in (("triage_1gb_log", text), ("triage_endless_line", b"x" * len(text))):
            with log.open("wb") as file:
                for _ in range((1 << 30) // len(block)):
                    file.write(block)
                os.fsync(file.fileno())
            results |= measure(**{name: triage})
    finally:
        log.unlink()
    for name, (seconds, peak) in results.items():
        print(f"{name:20} {seconds:6.3f} s  {seconds / results['baseline'][0]:5.2f} x baseline  {peak:4.0f} MB")
    print(f"list of 220 services takes {results['list'][0] / small:.1f} times as long as of 22")


if __name__ == "__main__":
    main()
