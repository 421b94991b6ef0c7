from contextlib import closing

import pytest

from tests.agents.opencode.stores import DatabaseWriter, TreeWriter, watching


@pytest.fixture(params=["1.1.34", "1.2.27", "1.19.5"], ids=["files", "no counter", "counter"])
def agent(request, tmp_path):
    """A writer for each way in which changes are found."""
    home = tmp_path / "home"
    with closing(
        TreeWriter(home) if request.param == "1.1.34" else DatabaseWriter(home, request.param)
    ) as it:
        yield it


@pytest.fixture
def v1(tmp_path):
    with closing(DatabaseWriter(tmp_path / "home", "1.19.5")) as writer:
        yield writer


@pytest.fixture
def v2(tmp_path):
    with closing(DatabaseWriter(tmp_path / "home", "2.2.5")) as writer:
        yield writer


@pytest.fixture
def pipeline(tmp_path):
    with watching(tmp_path, tmp_path / "home") as pipeline:
        yield pipeline


@pytest.fixture
def look(pipeline):
    """Lets a second pass, and gives the export."""
    return lambda: pipeline.drain(pipeline.now + 1000).export()
