"""Hermes' own `.env` is never opened, by whatever path it is named."""

import pytest

from agent_nurse.adapters.machine.local import LocalHost
from agent_nurse.ports import HostError


@pytest.mark.parametrize("folder", [".hermes", "named", "others", "src/hermes-agent"])
@pytest.mark.parametrize("way", ["{folder}/.env", "linked/.env", "alias.conf"])
def test_it_is_refused(tmp_path, monkeypatch, folder, way):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "named"))
    (home := tmp_path / folder).mkdir(parents=True)
    (home / ".env").write_text("OPENAI_API_KEY=x")
    if folder == "others":
        (home / "SOUL.md").touch()
    (tmp_path / "linked").symlink_to(home)
    (tmp_path / "alias.conf").symlink_to(home / ".env")
    path = str(tmp_path / way.format(folder=folder))
    for read in (lambda: LocalHost().tail(path, limit=99), lambda: LocalHost().part(path, start=0, limit=99)):
        with pytest.raises(HostError, match="Hermes' own secrets"):
            read()


def test_a_services_own_is_read_even_below_the_home(tmp_path):
    (folder := tmp_path / ".hermes/workspace/bot").mkdir(parents=True)
    (folder / ".env").write_text("TOKEN=x")
    assert LocalHost().tail(str(folder / ".env"), limit=99).text == "TOKEN=x"
