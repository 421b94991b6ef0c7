import pytest
from click.testing import CliRunner

from runfall.cli import main
from runfall.cli.options import default_data_dir
from runfall.store import Store
from tests.support.broker import Broker
from tests.support.server import Program, runfall_command


def test_it_runs_beside_a_server_that_has_the_usual_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "program-home"))
    with Broker(tmp_path) as broker, Store.open(default_data_dir()):
        with Program(tmp_path, runfall_command("forward", "--nats", broker.url, "--name", "a")) as forwarder:
            assert forwarder.lines(1) == [f"runfall forwards to {broker.url} as a"]
        assert (default_data_dir() / "forward/runfall.db").exists()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "Missing option '--nats'"),
        (["--nats", "http://ann:SECRET@127.0.0.1"], "write it like nats://"),
        (["--nats", "nats://SECRET@127.0.0.1:1", "--name", "a\nb"], "printable characters"),
        (["--nats", "nats://SECRET@127.0.0.1:1", "--nats-key", __file__], "needs --nats-cert"),
    ],
)
def test_a_mistake_is_explained_without_the_secret(arguments, advice):
    result = CliRunner().invoke(main, ["forward", *arguments])
    assert (result.exit_code, advice in result.output, "SECRET" in result.output) == (2, True, False)
