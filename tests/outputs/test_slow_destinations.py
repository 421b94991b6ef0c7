"""Whoever receives an output may be slow. That must hold no read transaction, and leave no file."""

import gc
import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from runfall.ingest.retention import ask_to_forget
from runfall.outputs import otlp
from runfall.outputs.export import FORMATS
from runfall.outputs.notify import Notifier
from tests.support.disk import can_empty_wal
from tests.support.served import Served
from tests.support.server import runfall_command, scratch_environment, wait_for
from tests.support.story import Story, at, named

first, second = Story(), Story("second")


def many_calls(count, result="ok"):
    calls = ((first.call(1, f"c{n}"), first.result(2, f"c{n}", result=result)) for n in range(count))
    return [first.prompt(0), *(event for call in calls for event in call)]


@contextmanager
def paused_export(home, *arguments, **variables):
    """An export of more than a pipe holds, of which only the first byte has been read."""
    command, environment = runfall_command("export", *arguments), scratch_environment(home, **variables)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, bufsize=0) as export:
        try:
            assert export.stdout.read(1) == b"{"
            yield export
        finally:
            export.kill()


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_paused_export_holds_no_transaction(pipeline, scratch_home, format_name):
    path = pipeline.tell(*many_calls(2000)).store.path
    with paused_export(scratch_home, "--data-dir", path.parent, "--format", format_name) as export:
        pipeline.tell(first.end(3))
        assert can_empty_wal(path)
        assert json.loads(b"{" + export.stdout.read())


def test_a_paused_export_gives_each_session_whole_and_leaves_out_one_forgotten_since(pipeline, scratch_home):
    data_dir = pipeline.tell(*many_calls(2000), second.prompt(5)).store.path.parent
    before = pipeline.export(revs=True)[:1]
    with paused_export(scratch_home, "--data-dir", data_dir) as export:
        ask_to_forget(data_dir, named(pipeline, "second")["id"])
        pipeline.tell(first.prompt(6), now=at(7))
        assert json.loads(b"{" + export.stdout.read())["sessions"] == before


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot handle its termination there")
def test_a_paused_export_that_is_terminated_removes_its_scratch_store(tmp_path, scratch_home):
    writer = ClaudeCodeWriter(tmp_path / "agent", cwd="/shop", title="Build")
    writer.prompt("Build it")
    writer.result(writer.call(Shell("make")), "output\n" * 100_000)
    (temporary := tmp_path / "temporary").mkdir()
    with paused_export(scratch_home, "--claude-code", tmp_path / "agent", TMPDIR=str(temporary)) as export:
        assert list(temporary.iterdir())
        export.terminate()
        export.wait()
    assert list(temporary.iterdir()) == []


def nameless_files_in(folder):
    found = []
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            found.append(os.fspath(descriptor.readlink()))
    return [name for name in found if name.startswith(str(folder)) and name.endswith("(deleted)")]


@pytest.mark.skipif(sys.platform != "linux", reason="only /proc shows a nameless file")
def test_a_stalled_download_holds_no_transaction_and_a_cancelled_one_no_file(tmp_path, request):
    gc.disable()  # the file must not wait for a collection
    request.addfinalizer(gc.enable)
    with Served(tmp_path, now=at(0)) as server:
        pipeline = server.pipeline.tell(*many_calls(100, "output\n" * 30_000))
        path, session_id = pipeline.store.path, named(pipeline)["id"]
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(
                f"GET /api/sessions/{session_id}/export HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
            )
            assert client.recv(12) == b"HTTP/1.1 200"
            pipeline.tell(first.end(3))
            assert (can_empty_wal(path), len(nameless_files_in(path.parent))) == (True, 1)
        wait_for(lambda: not nameless_files_in(path.parent), "the file to be closed")


@pytest.mark.parametrize("kind", ["notify", "otlp"])
def test_a_sink_holds_no_transaction_while_it_waits_for_an_answer(pipeline, inbox, monkeypatch, kind):
    monkeypatch.setattr(otlp, "SETTLE_SECONDS", 0)
    store, seen = pipeline.store, []
    if kind == "notify":
        sink = Notifier(f"json://{inbox.address}", store.path.parent, "http://page/")
    else:
        sink = otlp.TraceSender(f"http://{inbox.address}", {}, store.reader, bodies=True)
    pipeline.tell(first.prompt(0), first.end(1), first.prompt(2), first.call(3, "make"), now=at(400))
    inbox.before_answering = lambda: seen.append(can_empty_wal(store.path))
    while sink.deliver(store.reader):
        pass
    assert seen == [True]
