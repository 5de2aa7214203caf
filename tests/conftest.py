import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("support", "agent_nurse.testing")


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """No test touches the real state folder."""
    folder = tmp_path / "state"
    monkeypatch.setenv("NURSE_DATA_DIR", str(folder))
    return folder
