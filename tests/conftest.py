import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.pipeline import Pipeline
from tests.support.story import START

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """However pytest was started, no test sees the real home or the variables that point into it."""
    home = tmp_path_factory.mktemp("home")
    kept = ("PATH", "LD_PRELOAD", "LANG", "SYSTEMROOT", "TMPDIR", "TEMP", "PYTEST_", "PLAYWRIGHT_")
    for name in list(os.environ):
        if not name.startswith((*kept, "RUNFALL_TEST_", "RUNFALL_FUZZ_", "RUNFALL_LIVE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    return home


@pytest.fixture
def pipeline(tmp_path):
    """An ingester with no source but what the test tells it, at the start of the stories' time."""
    with Pipeline(tmp_path / "data", now=START) as running:
        yield running
