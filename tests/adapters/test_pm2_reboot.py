"""What doctor says of pm2's saved list and of what starts it at boot."""

import json

import pytest

from agent_nurse.adapters.pm2.client import SavedList, encode, parse_processes, parse_saved
from agent_nurse.adapters.pm2.doctor import Startup, find_startup, save_item
from agent_nurse.ports.host import Caller, HostError, Output, Tail

HOME = "/home/deploy/.pm2"
UNIT = f"[Service]\nUser=deploy\nEnvironment=PM2_HOME={HOME}\nExecStart=/usr/lib/node_modules/pm2/bin/pm2 resurrect\n"
WANTED = "/etc/systemd/system/multi-user.target.wants/pm2-deploy.service"
SYSTEMD = {"/run/systemd/system/dbus.service": ""}


class Files:
    """A machine that has these files, and a crontab."""

    def __init__(self, files, crontab=""):
        self.files, self.crontab = files, crontab

    def caller(self):
        return Caller(uid=1000, user="deploy", pid=1, home="/home/deploy", variables={})

    def run(self, argv, **_):
        return Output(code=0, stdout=self.crontab)

    def listdir(self, path):
        inside = (name.removeprefix(f"{path}/") for name in self.files if name.startswith(f"{path}/"))
        return sorted({name.partition("/")[0] for name in inside})

    def stat(self, path):
        if not self.listdir(path):
            raise HostError("missing", path)

    def tail(self, path, **_):
        return Tail(text=self.files.get(path, ""), modified=0)


@pytest.mark.parametrize(
    ("files", "crontab", "state"),
    [
        ({WANTED: UNIT}, "", "enabled"),
        ({WANTED: "[Service]\nUser=deploy\nExecStart=/usr/bin/pm2-runtime apps.json\n"}, "", "enabled"),
        ({WANTED: "[Service]\nExecStart=/usr/bin/pm2 resurrect\n"}, "", "none"),
        ({WANTED: UNIT.replace("/home/deploy", "/root")}, "", "none"),
        ({WANTED.replace("/etc", "/run"): UNIT}, "", "until reboot"),
        ({"/etc/systemd/system/pm2-deploy.service": UNIT}, "", "disabled"),
        ({}, "@reboot /usr/bin/pm2 resurrect\n", "enabled"),
        ({}, "@reboot ~/start-everything.sh\n", "unknown"),
        ({}, "# @reboot pm2 resurrect\n0 3 * * * pm2 start backup\n", "none"),
    ],
)
def test_what_starts_pm2_at_boot(files, crontab, state):
    assert find_startup(Files(SYSTEMD | files, crontab), HOME).state == state


def test_without_systemd_only_a_launch_agent_is_certain():
    assert find_startup(Files({}), HOME).state == "unknown"
    assert find_startup(Files({"/home/deploy/Library/LaunchAgents/pm2.deploy.plist": ""}), HOME).state == "enabled"


RESURRECTS, FROM_A_FILE, NOTHING = Startup("enabled", "a", True), Startup("enabled", "a"), Startup("none")


@pytest.mark.parametrize(
    ("saved", "startup", "missing", "status", "words"),
    [
        (["api"], RESURRECTS, {}, "ok", "Every app"),
        ([], RESURRECTS, {}, "fail", "reboot: api. Run `pm2 save`."),
        ([], NOTHING, {}, "off", "reboot: api. Run `pm2 save`."),
        (["old"], FROM_A_FILE, {}, "off", "reboot: api."),
        (["api", "old"], RESURRECTS, {"deleted": ["old"]}, "off", "would start them: old."),
        (["old"], NOTHING, {"unloaded": ["old"]}, "fail", "Run `pm2 resurrect`, then `pm2 save`."),
    ],
)
def test_the_saved_list_fails_only_where_it_is_relied_on(saved, startup, missing, status, words):
    apps = {"api": {}, "pm2-logrotate": {"pmx_module": True}}
    listed = [{"pm_id": 0, "name": name, "pm2_env": {"status": "online"} | env} for name, env in apps.items()]
    dump = SavedList(parse_saved(json.dumps([{"name": name, "status": "online"} for name in saved])), 0)
    found = parse_processes(encode({"args": [listed]}))
    item = save_item(found, dump, startup, **{"deleted": (), "unloaded": ()} | missing)
    assert (item.status, words in item.detail) == (status, True)
