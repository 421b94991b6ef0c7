"""Events that another process has prepared fold as they would have without it."""

import os
import pickle
import tarfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import msgspec
import pytest

from runfall.agents import installed
from runfall.agents.claude_code.layout import ClaudeCodeLayout
from runfall.agents.codex.layout import CodexLayout
from runfall.agents.openclaw.layout import OpenClawLayout
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from runfall.events import Said
from runfall.ingest.preparing import preparer
from runfall.prepared import PreparedEvents, sessions_in
from runfall.tail import prefetch
from runfall.tail.prefetch import PrefetchPool
from runfall.tail.prefetch_worker import read_slice
from runfall.testing.pipeline import Pipeline
from runfall.timeline import fold
from runfall.timeline.shares import Splitter, unpack_shares
from tests.support.server import DEADLINE, wait_for

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(
    ("agent", "layout"),
    [("claude-code", ClaudeCodeLayout()), ("codex", CodexLayout()), ("openclaw", OpenClawLayout())],
)
def test_every_recorded_event_and_its_items_survive_the_trip(tmp_path, agent, layout):
    for archive in (FIXTURES / agent).glob("*.tar.xz"):
        with tarfile.open(archive) as packed:
            packed.extractall(tmp_path / archive.name, filter="data")
    files = [*tmp_path.rglob("*.jsonl"), *(FIXTURES / agent).rglob("*.jsonl")]
    batches = [piece.events for file in files if (piece := read_slice(layout, str(file), 3, b"", 0))]
    assert sum(map(len, batches)) > 100
    splitter = Splitter.of(installed(), agent)
    prepare = pickle.loads(pickle.dumps(preparer(installed(), agent)))
    for events in batches:
        sent = msgspec.msgpack.encode(PreparedEvents.of(events, prepare))
        received = msgspec.msgpack.decode(sent, type=PreparedEvents)
        assert list(received) == events
        assert sessions_in(received) == sessions_in(events)
        assert unpack_shares(received.prepared) == splitter.split(events)


def test_an_impossible_value_is_not_prepared():
    said = Said(session="s", key="k", ts="noon", role="user", text="")
    with pytest.raises(msgspec.ValidationError):
        PreparedEvents.of([said], preparer({}, "any"))


def test_an_agent_that_another_process_would_not_find_is_not_prepared_for():
    altered = replace(installed()["codex"], tools={})
    assert preparer({"codex": altered}, "codex") is None


def test_history_is_folded_from_what_the_process_prepared_and_to_the_same_rows(tmp_path, monkeypatch):
    writer = ClaudeCodeWriter(tmp_path / "claude")
    for number in range(12):
        writer.prompt(f"Step {number}")
        writer.result(writer.call(Shell("make test")), "x" * 100_000)
        writer.finish("Done.")
    os.utime(writer.path, (0, time.time() - 60))

    def read(folder):
        with Pipeline.of(folder, "claude-code", tmp_path / "claude") as pipeline:
            (session,) = pipeline.drain().export()
            return session, pipeline.messages(session["id"])

    def start_and_wait(pool):
        start(pool)
        wait_for(lambda: pool.is_ready)

    alone, start, unpacked = read(tmp_path / "alone"), PrefetchPool._start, Mock(wraps=unpack_shares)
    monkeypatch.setattr(prefetch, "MIN_BACKLOG_BYTES", 1)
    monkeypatch.setattr(prefetch, "TIMEOUT_SECONDS", DEADLINE)
    monkeypatch.setattr(PrefetchPool, "_start", start_and_wait)
    monkeypatch.setattr(fold, "unpack_shares", unpacked)
    assert read(tmp_path / "helped") == alone
    assert unpacked.called
