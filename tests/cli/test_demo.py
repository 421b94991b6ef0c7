import signal
import socket

import click
import pytest

from runfall.cli import demo
from tests.support.server import DEADLINE, Server, wait_for

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@pytest.fixture(autouse=True)
def no_signal_is_ignored():
    """Under `nohup`, the demo would ignore SIGHUP, as it should."""
    before = {number: signal.signal(number, signal.SIG_DFL) for number in STOP_SIGNALS}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("stop_signal", STOP_SIGNALS, ids=lambda number: number.name)
def test_it_plays_in_a_temporary_folder_and_leaves_nothing_behind(tmp_path, stop_signal):
    temporary, store = tmp_path / "temporary", tmp_path / "store"
    temporary.mkdir()
    environment = {"TMPDIR": str(temporary), "RUNFALL_DATA_DIR": str(store)}

    with Server(tmp_path, command="demo", env=environment) as server:
        server.wait_indexed()
        sources = server.get("/api/status")["sources"]
        assert {source["location"].startswith(str(temporary)) for source in sources} == {True}

        def latest():
            return server.get("/api/sessions")["sessions"][0]["last_ts"]

        at_first = latest()
        wait_for(lambda: latest() > at_first, "the day to go on")
        server.process.send_signal(stop_signal)
        assert server.process.wait(DEADLINE) == 0

    assert [*temporary.iterdir(), *server.home.iterdir()] == []
    assert not store.exists()


@pytest.mark.parametrize("is_named", [False, True])
def test_a_taken_port_is_avoided_unless_it_was_asked_for(is_named):
    with socket.create_server(("127.0.0.1", 0)) as taken, click.Context(demo.demo) as context:
        port = taken.getsockname()[1]
        source = click.core.ParameterSource
        context.set_parameter_source("port", source.COMMANDLINE if is_named else source.DEFAULT)

        assert demo._on_a_free_port(demo.ServeOptions(port=port)).port == (port if is_named else 0)
