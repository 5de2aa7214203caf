"""Root or an ordinary user, each with a user manager, a pm2 home and a state folder, inside the box."""

import json
import pwd
import shutil
import sys
import tempfile
from pathlib import Path

from . import box
from .box import sh, wait_for
from .hermes import attrs_only

SITE = Path("/run/site")
USER = "nobody"
UID = pwd.getpwnam(USER).pw_uid
_MANAGER = f"""[Service]
Type=notify
User={USER}
Slice=user-{UID}.slice
Delegate=yes
TimeoutStopSec=5
Environment=XDG_RUNTIME_DIR=/run/user/{UID} HOME=/run/user/{UID}
Environment=SYSTEMD_UNIT_PATH=/run/user/{UID}/systemd/transient:/run/user/{UID}/systemd/user:/run/box/user
ExecStart=/lib/systemd/systemd --user --unit=basic.target
"""


def copy_the_product():
    """The checkout and its Python may be root's alone, so others use a copy and the system's Python."""
    if not SITE.exists():
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(box.ROOT / "src", Path(folder) / "agent_nurse")
            shutil.copytree(attrs_only(Path(folder)), SITE)
        sh("python3", "-m", "compileall", "-q", SITE)
        sh("chmod", "-R", "a+rX", SITE)


def nurse_as_nobody(config, *words, groups=None):
    """The JSON that `nurse` gives a user with no other `groups`, no supervisor of their own and this config.toml."""
    copy_the_product()
    home = Path(tempfile.mkdtemp(dir="/run", prefix="home"))
    (home / "config.toml").write_text(config)
    sh("chown", "-R", USER, home)
    become = ("setpriv", f"--reuid={USER}", "--regid=nogroup", f"--groups={groups}" if groups else "--clear-groups")
    variables = {"PATH": "/usr/bin:/bin", "HOME": str(home), "NURSE_DATA_DIR": str(home), "PYTHONPATH": str(SITE)}
    command = ("/usr/bin/python3", "-m", "agent_nurse", *words, "--json")
    return json.loads(sh(*become, *command, env=variables, cwd="/", check=False).stdout)


class Account:
    """`who` is "root" or "ordinary". Without `journal`, an ordinary user may read none of the volatile journal."""

    def __init__(self, who, *, journal=True, pm2_major=7):
        self.ordinary = who == "ordinary"
        runtime = Path(f"/run/user/{UID if self.ordinary else 0}")
        self.home = Path(tempfile.mkdtemp(dir="/run", prefix="home"))
        self.home.chmod(0o755)
        self.state = self.home / "state"
        self.state.mkdir()
        self.run_as, self._nurse = ("env", f"XDG_RUNTIME_DIR={runtime}"), (sys.executable, "-m", "agent_nurse")
        box.APPS.mkdir(exist_ok=True)
        box.APPS.chmod(0o1777)
        if self.ordinary:
            groups = "--groups=systemd-journal" if journal else "--clear-groups"
            self.run_as = ("setpriv", f"--reuid={USER}", "--regid=nogroup", groups, *self.run_as)
            self._nurse = ("/usr/bin/python3", "-m", "agent_nurse")
            self._start_a_manager(runtime)
        self.systemd = box.Systemd(run_as=self.run_as, folder=runtime / "systemd/user")
        self.pm2 = box.Pm2(pm2_major, self.home / ".pm2", run_as=self.run_as, HOME=str(self.home))

    def _start_a_manager(self, runtime):
        copy_the_product()
        sh("chgrp", "-R", "systemd-journal", "/run/log/journal")  # As systemd-tmpfiles does, outside the box.
        sh("chmod", "-R", "g+rXs", "/run/log/journal")
        (runtime / "systemd/user").mkdir(parents=True)
        sh("chown", "-R", USER, runtime, self.home)
        self._system = box.Systemd("system")
        self._system.write_file(f"user@{UID}.service", _MANAGER)
        self._system("daemon-reload")
        self._system("start", f"user@{UID}")
        wait_for(lambda: not sh(*self.run_as, "systemctl", "--user", "show", "-p", "Version", check=False).returncode)

    def run(self, *words):
        """The finished `nurse` command."""
        variables = {"PATH": "/usr/bin:/bin:/usr/sbin", "HOME": str(self.home), "NURSE_DATA_DIR": str(self.state)}
        variables |= {"PYTHONPATH": str(SITE)} if self.ordinary else {}
        return sh(*self.run_as, *self._nurse, *words, env=variables, cwd="/", check=False)

    def nurse(self, *words):
        return json.loads(self.run(*words, "--json").stdout)

    def rows(self, *words):
        """The table's rows, by name."""
        return {row["name"]: row for row in self.nurse("list", *words)["services"]}

    def close(self):
        if self.pm2.home.exists():
            self.pm2.close()
        self.systemd.close()
        if self.ordinary:
            self._system.close()
            shutil.rmtree(f"/run/user/{UID}")
