import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import click
import pytest
from click.testing import CliRunner
from websockets.sync.client import connect

from runfall.cli import main
from runfall.cli.serve_options import ServeOptions
from runfall.cli.site import access_for
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from runfall.store import Store
from tests.support.server import DEADLINE, Server, runfall_command, scratch_environment, wait_for


def refusal(*arguments):
    result = CliRunner().invoke(main, ["serve", "--no-open", *map(str, arguments)])
    assert result.exit_code != 0
    assert isinstance(result.exception, SystemExit)
    return result.output


@pytest.fixture(autouse=True)
def _keep_switch_interval():
    before = sys.getswitchinterval()
    yield
    sys.setswitchinterval(before)


def test_a_file_that_grows_is_pushed_and_a_kill_loses_nothing(tmp_path):
    writer = ClaudeCodeWriter(tmp_path / "claude")
    writer.prompt("build it")
    with Server(tmp_path, "--claude-code", writer.home, token="given") as server:
        with server.wait_indexed().subscribe() as subscriber:
            subscriber.catch_up()
            call = writer.call(Shell("make"))
            subscriber.until(lambda: subscriber.rows["calls"])
            server.kill()
            writer.result(call, "built")
            server.start()
            subscriber.close()
            subscriber.connect().until(lambda: [c for c in subscriber.rows["calls"].values() if c["end_ts"]])
        assert [frame["type"] for frame in subscriber.frames].count("snapshot") == 1
        assert server.request("/api/sessions", headers={}, token="given").is_success
        assert "given" not in server.output


def test_sigterm_ends_it_cleanly_though_a_subscriber_has_stopped_reading(tmp_path):
    writer = ClaudeCodeWriter(tmp_path / "claude")
    writer.prompt("talk")
    for _ in range(800):
        writer.say("\x01" * 2000)  # 12 KB in a frame, so all of it is more than a socket holds
    with Server(tmp_path, "--claude-code", writer.home) as server:
        (session,) = server.wait_indexed().get("/api/sessions")["sessions"]
        url = f"ws://127.0.0.1:{server.port}/ws?session={session['id']}"
        with (
            connect(url, proxy=None, max_queue=1, close_timeout=0),
            server.subscribe(session=session["id"]) as other,
        ):
            other.catch_up()
            assert server.stop() == 0
        assert not list(server.data_dir.glob("*-wal")), "it closed the store, so it was not cut short"
        assert server.output == f"runfall is at {server.url}/\n"


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for a browser is a shell script")
def test_bare_runfall_takes_its_variables_prints_its_url_and_opens_it(tmp_path):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o700)
    env = scratch_environment(tmp_path / "home", RUNFALL_PORT="0", RUNFALL_TOKEN="a+b", BROWSER=str(browser))
    with subprocess.Popen(runfall_command(), env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[3]
            assert wait_for(lambda: opened.exists() and opened.read_text()) == f"{url}?token=a%2Bb\n"
        finally:
            process.terminate()
        assert process.wait(DEADLINE) == 0


def test_off_loopback_a_token_is_made_and_kept(tmp_path):
    options = ServeOptions(host="0.0.0.0")
    first = access_for(options, "0.0.0.0", tmp_path)
    assert len(first.token) >= 32
    assert access_for(options, "0.0.0.0", tmp_path).token == first.token
    assert sys.platform == "win32" or (tmp_path / "token").stat().st_mode & 0o777 == 0o600
    assert access_for(ServeOptions(), "127.0.0.1", tmp_path).token is None


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refusal("--port", port, "--data-dir", tmp_path)


def test_a_second_runfall_on_one_data_folder_is_refused(tmp_path):
    with Store.open(tmp_path):
        assert "Another runfall is using" in refusal("--port", 0, "--data-dir", tmp_path)


def test_a_store_from_a_newer_runfall_is_refused(tmp_path):
    with Store.open(tmp_path) as store, closing(sqlite3.connect(store.path)) as db:
        db.execute("PRAGMA user_version = 999")
    assert "newer runfall" in refusal("--port", 0, "--data-dir", tmp_path)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--port", "70000"),
        ("--token", "two words"),
        ("--token", ""),
        ("--public-url", "example.com/runfall"),
        ("--public-url", "https://example.com:port/"),
        ("--allow-host", "*"),
    ],
)
def test_a_bad_option_is_named(option, value):
    assert option in refusal("--port", 0, option, value)


@pytest.mark.parametrize("name", ["serve", "tail"])
def test_every_option_has_a_variable(name):
    for parameter in main.get_command(click.Context(main), name).params:
        assert "RUNFALL_" + parameter.opts[0][2:].upper().replace("-", "_") in parameter.envvar
