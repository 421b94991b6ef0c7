"""What a call's processes are doing, and what they have printed."""

import os
import shlex
import socket
import sys
import time

import psutil
import pytest

from runfall.model import OUTPUT_BYTES
from runfall.probe.source import MANY_PRINTING, ROUND_MS
from tests.probe.desk import ClaudeCode, Codex, OpenCode2, kill_group
from tests.support.server import wait_for


def python(code):
    return shlex.join([sys.executable, "-c", code])


SERVER = python("""import socket
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
server.accept()""")


def until_activity(desk, activity):
    desk.until(lambda: desk.progress("a", "activity") == activity)


@pytest.mark.parametrize("imitation", [ClaudeCode, OpenCode2])
def test_parallel_commands_each_show_their_own_output_as_it_comes(desk, imitation):
    agent = imitation(desk).prompt()
    os.mkfifo(desk.project / "go")
    agent.run("a", 'echo "it\'s one"; cat go; sleep 600')
    agent.run("b", r"printf '1%%\r99%%'; sleep 700")
    desk.until(lambda: [desk.progress(key, "last_line") for key in "ab"] == ["it's one", "99%"])
    (desk.project / "go").write_text("two\n")
    desk.until(lambda: desk.call("a")["output"] == "it's one\ntwo\n")


def test_while_many_commands_print_the_probe_looks_once_a_second(desk):
    agent = ClaudeCode(desk).prompt()
    keys = [str(number) for number in range(MANY_PRINTING)]
    for key in keys:
        agent.run(key, f"while echo {key}; do sleep 0.02; done")
    desk.until(lambda: all(desk.progress(key, "last_line") == key for key in keys))
    desk.until(lambda: desk.probe.poll(desk.now) == desk.now + 2 * ROUND_MS)


def test_only_the_end_of_a_flood_is_read(desk):
    ClaudeCode(desk).prompt().run("a", "head -c 100000000 /dev/zero | tr '\\0' x; printf '\\nend'; sleep 600")
    desk.until(lambda: desk.progress("a", "last_line") == "end")
    assert len(desk.call("a")["output"]) == OUTPUT_BYTES
    (desk.folder / "tasks/main-a.output").unlink()
    assert desk.look(2).progress("a", "last_line") == "end"


def test_a_silent_command_behind_a_pipe_is_busy_and_never_stuck(desk):
    ClaudeCode(desk).prompt().run("a", python("while True: pass") + " | tail -5")
    desk.until(lambda: time.sleep(0.1) or desk.progress("a", "activity") == "busy")
    for _ in range(8):
        time.sleep(0.1)
        desk.skip(60)
    assert desk.texts() == []


def test_a_long_command_is_not_stuck_between_its_exit_and_its_result(desk):
    pid = ClaudeCode(desk).prompt().run("a", "sleep 900 | tail")
    until_activity(desk, "sleeping")
    assert desk.skip(600).texts() == []
    kill_group(pid)
    desk.until(lambda: desk.progress("a", "activity") != "sleeping")
    assert desk.look(5).texts() == []
    assert desk.skip(300).texts()[0].startswith("No progress for over 5m: ")


def test_a_command_behind_a_lock_names_its_holder_and_is_stuck_after_a_minute(desk):
    agent = Codex(desk).prompt()
    agent.do("lock", desk.project / "db.lock")
    agent.run("a", "flock db.lock true")
    until_activity(desk, "lock")
    assert desk.progress("a", "detail").endswith(f" ({agent.pid})")
    assert desk.look(5).texts() == []
    assert desk.skip(60).texts()[0].startswith("No progress for over 1m, behind a lock (held by ")


def test_a_lock_is_seen_whichever_thread_waits_for_it(desk):
    agent = Codex(desk).prompt()
    agent.do("lock", desk.project / "db.lock")
    wait = "threading.Thread(target=fcntl.flock, args=(os.open('db.lock', 0), fcntl.LOCK_EX)).start()"
    agent.run("a", python(f"import fcntl, os, threading; {wait}"))
    until_activity(desk, "lock")


@pytest.mark.parametrize(
    ("command", "stdin"),
    [
        ("read -r answer", "terminal"),
        ("cat | tail -5", "pipe"),
        (python("import select; select.select([0], [], [])"), "terminal"),
        (python("import select; e = select.epoll(); e.register(0, select.EPOLLIN); e.poll()"), "terminal"),
    ],
    ids=["read", "pipe", "select", "epoll"],
)
def test_a_command_that_reads_its_input_waits_for_input(desk, command, stdin):
    Codex(desk).prompt().run("a", command, stdin=stdin)
    until_activity(desk, "input")
    assert "waiting for input" in desk.look(5).skip(60).texts()[0]


def test_a_pipeline_that_waits_for_its_own_first_part_is_not_waiting_for_input(desk):
    Codex(desk).prompt().run("a", "sleep 600 | tail -5", stdin="terminal")
    until_activity(desk, "sleeping")
    assert desk.look(12).progress("a", "activity") == "sleeping"


def test_a_server_shows_its_port(desk):
    ClaudeCode(desk).prompt().run("a", SERVER)
    port = desk.until(lambda: desk.progress("a", "last_line"))
    desk.until(lambda: desk.progress("a", "detail") == f"port {port}")
    assert desk.progress("a", "activity") == "listening"


def test_a_command_that_waits_for_a_reply_is_on_the_network(desk):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        Codex(desk).prompt().run(
            "a", python(f"import socket; socket.create_connection({address}).recv(1)"), stdin="terminal"
        )
        until_activity(desk, "network")
        assert desk.progress("a", "detail") == f"127.0.0.1:{address[1]}"


def start_sleep(desk, command):
    shell = psutil.Process(Codex(desk).prompt().run("a", command))
    wait_for(lambda: [(each.name(), each.status()) for each in shell.children()] == [("sleep", "sleeping")])
    until_activity(desk, "sleeping")
    return desk.look(6)


def test_a_sleep_is_stuck_only_once_it_has_overslept(desk):
    assert start_sleep(desk, "sleep 20m; make; true").skip(600).texts() == []
    assert desk.skip(700).texts()[0].startswith("No progress for over 5m, sleeping")


def test_a_command_that_does_not_change_is_not_reported_again(desk):
    start_sleep(desk, "sleep infinity; true")
    for seconds in range(1, 30):
        desk.probe.poll(desk.now + seconds * 1000)
    assert desk.probe.pending() is None
