"""The secrets that a service gets from a wrapper script, or holds as part of a URL, are masked in any log."""

import pytest

from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.application.look.secrets import Secrets
from agent_nurse.ports import HostError
from agent_nurse.ports.supervisor import Holding


class Holder:
    def __init__(self, **fields):
        self._holding = Holding(name="app", **fields)

    def holdings(self):
        return [self._holding]


def masked(text, **fields):
    return Secrets([Holder(**fields)], LocalHost()).mask_for()(text)


@pytest.mark.parametrize(
    "script",
    [
        "cd HERE/app\nset -a; . ./.env",
        'APP=HERE/app\nsource "$APP/.env"',
        'APP="HERE/app"\nsource ${APP}/.env',
        '. "$(dirname "$0")/../app/.env"',
        "export API_TOKEN=$(cat HERE/token)",
        'API_TOKEN="$(<HERE/token)"',
        "PGPASSWORD=plum-tree psql -c 1",
        'export DB_PASSWORD="${DB_PASSWORD:-plum-tree}"',
        ': "${API_KEY:=plum-tree}"',
        "export DB_PASSWORD='plum-tree'  # live",
    ],
)
def test_a_wrapper_scripts_secret(tmp_path, script):
    for name, text in {"bin/run.sh": script, "app/.env": "API_KEY=plum-tree", "token": "plum-tree"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text.replace("HERE", str(tmp_path)))
    shown = masked("refused plum-tree", command=[f"{tmp_path}/bin/run.sh"])
    assert shown.startswith("refused [env:")


def test_a_wrapper_need_not_be_named_as_a_script(tmp_path):
    (script := tmp_path / "run").write_text("#!/bin/sh\nexport DB_PASSWORD=plum-tree\n")
    assert masked("refused plum-tree", command=[str(script)]) == "refused [env:DB_PASSWORD]"


def test_a_scripts_other_variables_are_its_own_workings(tmp_path):
    (script := tmp_path / "run.sh").write_text("MODE=fast-lane-only\nDB_PASSWORD=$1\n")
    assert masked("in fast-lane-only with $1", command=[str(script)]) == "in fast-lane-only with $1"


@pytest.mark.parametrize("token", ["q8ZrW2mKd71LxPe4Tn0s", "3f2a91c7-7be0-42aa-9c1d-5e6f7a8b9c0d"])
def test_a_webhooks_token_without_its_host(token):
    variables = [("PING_URL", f"https://hooks.example.org/services/{token}")]
    assert masked(f"with url: /services/{token}", variables=variables) == "with url: /services/[env:PING_URL]"


def test_a_mount_that_hangs_is_waited_for_once(mocker):
    hangs = mocker.patch.object(LocalHost, "listdir", side_effect=HostError("timeout", "it hangs"))
    holders = [Holder(directory=f"/mnt/dead/app{n}", variables=[("DB_PASSWORD", f"plum-{n}")]) for n in range(9)]
    assert Secrets(holders, LocalHost()).mask_for()("refused plum-8") == "refused [env:DB_PASSWORD]"
    assert sum("/mnt/dead" in call.args[0] for call in hangs.call_args_list) == 1
