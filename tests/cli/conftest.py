import pytest
from click.testing import CliRunner

from runfall.cli import main
from tests.support.served import Served


@pytest.fixture
def served(tmp_path):
    with Served(tmp_path / "data") as server:
        server.pipeline.drain()
        yield server


@pytest.fixture
def ask(served):
    """Runs a command against the `served` runfall."""
    return lambda *arguments: CliRunner().invoke(main, [*arguments, "--url", served.url])
