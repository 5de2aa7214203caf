import json
import os

import pytest
from hypothesis import settings

# No test, and no program that one runs, reaches this machine's own Docker or supervisord.
os.environ.update(DOCKER_HOST="unix:///run/no-docker.sock", SUPERVISORD_CONFIG="/run/no-supervisord.conf")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support", "agent_nurse.testing")


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """No test touches the real state folder."""
    folder = tmp_path / "state"
    monkeypatch.setenv("NURSE_DATA_DIR", str(folder))
    return folder


@pytest.fixture(autouse=True)
def _empty_home(request, tmp_path_factory, monkeypatch):
    """Nor does one outside the box find this user's pm2, Hermes or user units."""
    if request.path.parent.name != "live":
        for name in [name for name in os.environ if name.startswith(("PM2_", "HERMES_", "XDG_", "DBUS_"))]:
            monkeypatch.delenv(name)
        for name in ("HOME", "XDG_RUNTIME_DIR"):
            monkeypatch.setenv(name, str(tmp_path_factory.getbasetemp()))


@pytest.fixture
def limits(state):
    """Repair limits that keep a test short, and a function that changes them."""

    def configure(**values):
        values = {"settle_seconds": 1, "cooldown_seconds": 0, "max_per_hour": 99} | values
        lines = (f"{key} = {json.dumps(value)}" for key, value in values.items())
        (state / "config.toml").write_text("\n".join(["[repair]", *lines]))

    state.mkdir()
    configure()
    return configure
