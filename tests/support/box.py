"""Drives real pm2 and systemd inside scripts/systemd-box, and refuses to anywhere else."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NURSE = str(Path(sys.executable).with_name("nurse"))
PM2_MAJORS = (5, 6, 7)
APPS = Path("/run/apps")
UNIT_FOLDERS = {"user": Path("/run/user/0/systemd/user"), "system": Path("/run/systemd/system")}


def in_box():
    return Path("/run/box/box.target").exists()


def sh(*argv, check=True, timeout=120, **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=timeout, check=False, **options)
    assert not (check and done.returncode), f"{argv} exited {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done


def nurse_json(*words, **options):
    return json.loads(sh(NURSE, *words, "--json", check=False, **options).stdout)


def wait_for(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.1)
    return result


def write_app(name, source):
    APPS.mkdir(exist_ok=True)
    (APPS / name).write_text(source)
    return str(APPS / name)


class Pm2:
    """A daemon of its own. It is run from /run, so that stack traces name no path of this machine."""

    def __init__(self, major, home, *, run_as=(), **env):
        assert in_box()
        self._run_as = run_as
        mount = Path(f"/run/opt/pm2-{major}")
        if not mount.exists():
            mount.mkdir(parents=True)
            sh("mount", "--bind", ROOT / ".tools" / f"pm2-{major}", mount)
        APPS.mkdir(exist_ok=True)
        self.home = Path(home)
        self.program = mount / "node_modules/pm2/bin/pm2"
        path = f"{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        self.env = {"PATH": path, "HOME": "/run/user/0", "PM2_HOME": str(home), "PM2_WORKER_INTERVAL": "1000", **env}

    def __call__(self, *words, check=True):
        return sh(*self._run_as, self.program, *words, env=self.env, cwd=APPS, check=check)

    def start(self, *apps):
        file = APPS / "ecosystem.json"
        file.write_text(json.dumps({"apps": apps}))
        self("start", file, check=False)

    def until_heard(self, *names):
        """Run each app again, alone, until its log holds something.

        pm2 closes an app's log as it reaps the app, so of several that exit at once some lose their output.
        """
        for name in names:
            for _ in range(5):
                env = self.processes(name)[0]["pm2_env"]
                paths = [Path(env[key]) for key in ("pm_out_log_path", "pm_err_log_path", "pm_log_path") if key in env]
                wait_for(lambda name=name: self.processes(name)[0]["pm2_env"]["status"] != "online")
                if any(path.stat().st_size for path in paths):
                    break
                self("restart", name)

    def processes(self, name):
        return [process for process in json.loads(self("jlist").stdout) if process["name"] == name]

    def events(self):
        return (self.home / "pm2.log").read_text()

    @property
    def pid(self):
        return int((self.home / "pm2.pid").read_text())

    def close(self):
        self("kill", check=False)


class Systemd:
    def __init__(self, scope="user", *, run_as=(), folder=None):
        assert in_box()
        self.scope = scope
        self.folder = folder or UNIT_FOLDERS[scope]
        self._run_as = run_as
        self._added = []

    def __call__(self, *words, check=True):
        return sh(*self._run_as, "systemctl", f"--{self.scope}", *words, check=check)

    def write(self, name, service, unit=""):
        self.write_file(f"{name}.service", f"[Unit]\n{unit}\n[Service]\n{service}\n")

    def write_file(self, name, text):
        (self.folder / name).write_text(text)
        self._added.append(name)

    def start(self, name, service, unit=""):
        self.write(name, service, unit)
        self("daemon-reload")
        self("start", name, check=False)

    def show(self, name, key):
        """A unit that is seen to have failed is about to be diagnosed, so the journal is made to catch up."""
        value = self("show", "--value", "-p", key, name).stdout.strip()
        if value == "failed":
            sh("journalctl", "--sync", check=False)
        return value

    def _stop_what_was_added(self):
        """Timers, sockets and paths go first: one that fires during the stop would start its service anew."""
        patterns = [name.replace("@", "@*") for name in self._added]
        triggers = [pattern for pattern in patterns if pattern.endswith((".timer", ".socket", ".path"))]
        for group in filter(None, (triggers, patterns)):
            self("stop", *group, check=False)

    def _still_up(self):
        patterns = [name.replace("@", "@*") for name in self._added if name.endswith(".service")]
        states = "--state=active,activating,reloading,deactivating"
        return patterns and self("list-units", "--plain", "--no-legend", states, *patterns).stdout

    def close(self):
        self._stop_what_was_added()
        left = self._still_up()
        for name in self._added:
            for file in self.folder.glob(f"**/{name}"):
                file.unlink()
        self("daemon-reload")
        self("reset-failed")
        assert not left, f"these would run on into the next test:\n{left}"


def use(pm2_home, state):
    """Point this process, and the commands that it runs, at one pm2 and one state folder."""
    os.environ.update(PM2_HOME=str(pm2_home), NURSE_DATA_DIR=str(state))
