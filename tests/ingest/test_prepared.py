"""Events that another process has prepared fold as they would have without it."""

import os
import pickle
import tarfile
import time
from contextlib import closing
from dataclasses import replace
from itertools import chain, repeat
from unittest.mock import DEFAULT, Mock

import msgspec
import psutil
import pytest

from benchmarks import opencode_db
from runfall.agents import installed
from runfall.clock import wall_clock
from runfall.compat import zstd
from runfall.demo.writers.claude_code import ClaudeCodeWriter
from runfall.demo.writers.transcript import Shell
from runfall.events import Said
from runfall.ingest.preparing import preparer
from runfall.prepared import Prepared, PreparedEvents, sessions_in, split_unknown
from runfall.source import Context
from runfall.tail import folder, prefetch, storage_source
from runfall.tail.prefetch import PrefetchPool
from runfall.testing.pipeline import Pipeline, export_of
from runfall.timeline import fold
from runfall.timeline.bodies import Body
from runfall.timeline.parts import Splitter, unpack_parts, validated
from tests.support.server import DEADLINE, wait_for
from tests.support.slices import FIXTURES, LAYOUTS, first_slices

RUNS = 12  # in several slices


@pytest.mark.parametrize("agent", LAYOUTS)
def test_every_recorded_event_and_its_items_survive_the_trip(tmp_path, agent):
    batches = [piece.events for piece in first_slices(tmp_path, agent)]
    assert sum(map(len, batches)) > 100
    splitter = Splitter.of(installed(), agent)
    prepare = pickle.loads(pickle.dumps(preparer(installed(), agent)))
    for events in batches:
        sent = msgspec.msgpack.encode(Prepared.of(events, prepare))
        received = PreparedEvents(msgspec.msgpack.decode(sent, type=Prepared), events.copy)
        known, unknown = split_unknown(events)
        assert (list(received), len(received), received.prepared.unknown) == (known, len(known), unknown)
        assert sessions_in(received) == sessions_in(known)
        parts = {name: unframed(part) for name, part in unpack_parts(received.prepared.packed).items()}
        assert parts == splitter.split(map(validated, known))


def unframed(part):
    contents = zstd.decompress(part.frame.compressed) if part.frame else b""
    framed = {key: Body(contents[slice(*b.span)], b.words) for key, b in part.bodies.items() if b.span}
    return msgspec.structs.replace(part, bodies=part.bodies | framed, frame=None)


def test_an_impossible_value_is_not_prepared():
    said = Said(session="s", key="k", ts="noon", role="user", text="")
    with pytest.raises(msgspec.ValidationError):
        Prepared.of([said], preparer({}, "any"))


def test_an_agent_that_another_process_would_not_find_is_not_prepared_for():
    altered = replace(installed()["codex"], tools={})
    assert preparer({"codex": altered}, "codex") is None


def write_history(home):
    writer = ClaudeCodeWriter(home)
    for number in range(RUNS):
        writer.prompt(f"Step {number}")
        writer.result(writer.call(Shell("make test")), "x" * 100_000)
        writer.finish("Done.")
        time.sleep(0.002)  # so that each run has a time of its own
    os.utime(writer.path, (0, time.time() - 60))


def read(data_dir, home, forgotten_until=None):
    with Pipeline.of(data_dir, "claude-code", home) as pipeline:
        if forgotten_until:
            with pipeline.store.writing(0) as writer:
                writer.db.execute("INSERT INTO forgotten VALUES (?, ?, 0)", forgotten_until)
        (session,) = pipeline.drain().export()
        return session, [msgspec.structs.replace(row, rev=0) for row in pipeline.messages(session["id"])]


@pytest.fixture
def use_the_process(monkeypatch):
    """From its call on, history is prefetched. It returns a spy on the fold's use of what was prepared."""
    start, unpacked = PrefetchPool._start, Mock(wraps=unpack_parts)

    def start_and_wait(pool):
        start(pool)
        wait_for(lambda: pool.is_ready)

    def use():
        monkeypatch.setattr(folder, "MUCH_HISTORY_BYTES", 1)
        monkeypatch.setattr(storage_source, "MUCH_HISTORY_SESSIONS", 1)
        monkeypatch.setattr(prefetch, "TIMEOUT_SECONDS", DEADLINE)
        monkeypatch.setattr(PrefetchPool, "_start", start_and_wait)
        monkeypatch.setattr(fold, "unpack_parts", unpacked)
        return unpacked

    return use


def test_history_is_folded_from_what_the_process_prepared_and_to_the_same_rows(tmp_path, use_the_process):
    write_history(home := tmp_path / "claude")
    alone, unpacked = read(tmp_path / "alone", home), use_the_process()
    assert read(tmp_path / "helped", home) == alone
    assert unpacked.called


def test_a_prepared_slice_brings_back_only_what_followed_a_sessions_removal(tmp_path, use_the_process):
    write_history(home := tmp_path / "claude")
    whole, _ = read(tmp_path / "whole", home)
    removal = whole["id"], whole["runs"][-3]["end_ts"]
    alone, unpacked = read(tmp_path / "alone", home, removal), use_the_process()
    assert 0 < alone[0]["run_count"] < RUNS
    assert read(tmp_path / "helped", home, removal) == alone
    assert unpacked.called


def test_a_prepared_slice_that_breaks_the_fold_is_taken_in_parts(tmp_path, use_the_process, monkeypatch):
    write_history(home := tmp_path / "claude")
    alone, unpacked = read(tmp_path / "alone", home), use_the_process()
    unpacked.side_effect = RuntimeError
    monkeypatch.setattr(Pipeline, "survives_faults", True)
    assert read(tmp_path / "helped", home) == alone
    assert unpacked.called


@pytest.mark.parametrize("needed_by", ["a removal", "a fault"])
def test_a_slice_that_cannot_be_decoded_again_is_read_anew(tmp_path, use_the_process, monkeypatch, needed_by):
    write_history(home := tmp_path / "claude")
    whole, _ = read(tmp_path / "whole", home)
    removal = (whole["id"], whole["runs"][0]["end_ts"]) if needed_by == "a removal" else None
    alone, unpacked = read(tmp_path / "alone", home, removal), use_the_process()
    if needed_by == "a fault":
        unpacked.side_effect = RuntimeError
        monkeypatch.setattr(Pipeline, "survives_faults", True)
    decode = Mock(wraps=prefetch._decode_again, side_effect=chain([OSError], repeat(DEFAULT)))
    monkeypatch.setattr(prefetch, "_decode_again", decode)
    assert read(tmp_path / "helped", home, removal) == alone
    assert decode.called


def test_the_process_keeps_no_database_open_between_slices(tmp_path, use_the_process):
    opencode_db.build(database := tmp_path / "opencode.db", 3 * 2**20)
    use_the_process()
    with closing(installed()["opencode"].open_home(tmp_path)) as source:
        source.start(Context(checkpoints={}, reread=False, wake=lambda: None, follow=True))
        source.poll(wall_clock())
        source.read()
        assert source._prefetch._jobs
        wait_for(lambda: not source._prefetch._running)
        process = psutil.Process(source._prefetch._process.pid)
        assert str(database) not in {file.path for file in process.open_files()}


def test_only_the_newest_database_is_prefetched_also_if_it_comes_later(tmp_path):
    def prefetched():
        source.poll(wall_clock())
        return {storage.path.name for storage in source.storages.values() if storage.reopen}

    with closing(installed()["opencode"].open_home(tmp_path)) as source:
        opencode_db.build(tmp_path / "opencode-dev.db", 1)
        assert prefetched() == {"opencode-dev.db"}
        opencode_db.build(tmp_path / "opencode.db", 1)
        assert prefetched() == {"opencode.db"}


@pytest.mark.parametrize("agent", ["opencode", "openclaw"])
def test_a_databases_sessions_are_prefetched_to_the_same_rows(tmp_path, use_the_process, agent):
    home = tmp_path / "state"
    if agent == "opencode":
        opencode_db.build(home / "opencode.db", 3 * 2**20)
    else:
        with tarfile.open(FIXTURES / "openclaw/2026.9.6.tar.xz") as packed:
            packed.extractall(tmp_path, filter="data")
    now = wall_clock()
    alone, unpacked = export_of(agent, home, now=now), use_the_process()
    assert len(alone) > 1
    assert export_of(agent, home, now=now) == alone
    assert unpacked.called
