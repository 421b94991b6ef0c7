"""Reading history in a second process: it is used, and nothing depends on it."""

import json
import os
import signal
from pathlib import Path

import msgspec
import psutil
import pytest

from runfall.events import Said
from runfall.tail import folder, prefetch, prefetching
from runfall.tail.lines import SLICE_BYTES, line_reader
from runfall.tail.reader import Decoder, Slice
from tests.support.server import DEADLINE, wait_for
from tests.support.slices import LAYOUTS, first_slices
from tests.tail.driver import Driver, Layout, append, records

ROOT = Path(__file__).parents[2]
TEXT = "x" * 10_000
PER_SLICE = SLICE_BYTES // len(TEXT) + 1
COUNT = 6 * PER_SLICE


class Signed(Decoder):
    """Says each record's `n`, how many it has seen, and which process read it."""

    seen: int = 0

    def decode(self, record):
        self.seen += 1
        ts = record.get("ts", self.seen)
        yield Said(session="s", key=str(record["n"]), ts=ts, role="user", text=str(os.getpid()))


class SignedLayout(Layout):
    def reader(self, file, depth):
        return line_reader(file, Signed)


@pytest.fixture
def begin(tmp_path, monkeypatch):
    """Reads the first slice of a long file, by when the worker has been started, and waits for the worker."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(folder, "MUCH_HISTORY_BYTES", SLICE_BYTES)
    drivers = []

    def begin(ending=b""):
        append(tmp_path / "long.jsonl", records(*range(COUNT), text=TEXT) + ending, age_s=10)
        drivers.append(driver := Driver(tmp_path, SignedLayout()))
        driver.poll()
        events = list(driver.read().events)
        wait_for(lambda: driver.source._prefetch.is_ready)
        return driver, [*events, *driver.read().events]

    yield begin
    for driver in drivers:
        driver.source.close()


def workers():
    return [
        child for child in psutil.Process().children() if "runfall.tail.prefetch_worker" in child.cmdline()
    ]


def is_whole(events):
    return [(int(event.key), event.ts) for event in events] == [(n, n + 1) for n in range(COUNT)]


def test_the_rest_of_history_is_read_by_a_process_that_ends_with_it(begin):
    driver, first = begin()
    (process,) = workers()
    rest = driver.events()
    assert is_whole(first + rest)
    assert {event.text for event in rest} == {str(process.pid)}
    driver.poll()
    assert not process.is_running()
    assert driver.restart().events() == []


def test_a_little_history_starts_no_process(tmp_path):
    append(tmp_path / "long.jsonl", records(*range(COUNT), text=TEXT), age_s=10)
    driver = Driver(tmp_path)
    driver.poll()
    driver.read()
    assert workers() == []


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_nothing_is_lost_or_repeated_when_the_process_dies_or_hangs(begin, monkeypatch, blow):
    monkeypatch.setattr(prefetch, "TIMEOUT_SECONDS", 0.1)
    driver, first = begin()
    workers()[0].send_signal(blow)
    rest = driver.events()
    assert is_whole(first + rest)
    assert rest[-1].text == str(os.getpid())


def test_what_was_read_ahead_of_a_rewrite_is_not_used(begin, tmp_path):
    driver, _ = begin()
    wait_for(lambda: not driver.source._prefetch._running)
    (tmp_path / "long.jsonl").write_bytes(records(-1))
    assert driver.keys() == [-1]


def test_an_impossible_value_is_left_for_the_fold_to_refuse(begin):
    driver, first = begin(records(COUNT, ts="noon"))
    *rest, last = driver.events()
    assert is_whole(first + rest)
    assert last.ts == "noon"


def test_damage_and_an_unfinished_end_are_reported_all_the_same(begin):
    driver, first = begin(b'}{\n{"n": ')
    assert is_whole(first + driver.events())
    driver.events(after_ms=120_000)
    causes = json.dumps([problem.cause for problem in driver.source.status().problems])
    assert "is damaged" in causes
    assert "ends in the middle" in causes


@pytest.mark.parametrize("agent", LAYOUTS)
def test_every_recorded_event_survives_the_trip(tmp_path, agent):
    pieces = first_slices(tmp_path, agent)
    assert sum(len(piece.events) for piece in pieces) > 100
    for piece in pieces:
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(piece), type=Slice) == piece


@pytest.mark.parametrize(("timeout", "second"), [(DEADLINE, "older.jsonl"), (0, "long.jsonl")])
def test_other_history_is_read_while_the_process_is_busy_but_not_overdue(
    tmp_path, monkeypatch, timeout, second
):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(folder, "MUCH_HISTORY_BYTES", SLICE_BYTES)
    monkeypatch.setattr(prefetch, "TIMEOUT_SECONDS", timeout)
    monkeypatch.setattr(prefetching, "STREAMS_AHEAD", 1)
    append(tmp_path / "long.jsonl", records(*range(COUNT), text=TEXT), age_s=10)
    append(tmp_path / "older.jsonl", records(-1), age_s=20)
    driver = Driver(tmp_path, SignedLayout())
    try:
        driver.poll()
        driver.read()
        wait_for(lambda: driver.source._prefetch.is_ready)
        workers()[0].send_signal(signal.SIGSTOP)
        assert [driver.read().stream for _ in range(2)] == ["long.jsonl", second]
    finally:
        driver.source.close()
