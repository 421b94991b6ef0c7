import random

import pytest

from runfall.tail import unpack
from runfall.tail.lines import SLICE_BYTES
from runfall.tail.poller import TICK_MS
from runfall.tail.records import MAX_RECORD_BYTES
from runfall.tail.unpack import zstd
from tests.tail.driver import Driver, append, records


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.jsonl"


@pytest.fixture
def driver(tmp_path):
    return Driver(tmp_path)


def test_only_new_lines_are_read_and_the_decoder_keeps_its_state_across_a_restart(file, driver):
    append(file, records(1, 2))
    assert driver.keys() == [1, 2]
    append(file, records(3))
    assert [(event.key, event.ts) for event in driver.restart().events()] == [("3", 3)]


def test_a_half_written_line_waits_and_is_taken_once_it_parses(file, driver):
    append(file, records(1) + b'{"text":"x","inner":{"n":9}')
    assert driver.keys() == [1]
    append(file, b',"n":2}')
    assert driver.keys() == [2]
    append(file, b"\r\n" + records(3))
    assert driver.keys() == [3]
    assert driver.source.status().state == "ok"


def test_a_line_that_is_never_finished_is_reported_in_the_end(file, driver):
    append(file, records(1) + b'{"n":')
    assert driver.keys() == [1]
    assert driver.source.status().skipped == 0
    driver.keys(after_ms=3000)
    driver.keys(after_ms=120_000)
    assert [problem.cause for problem in driver.source.status().problems] == [
        "The file ends in the middle of a record."
    ]


@pytest.mark.parametrize("numbers", [(7,), (7, 8), (1, 8, 9)], ids=["shorter", "as long", "longer"])
def test_a_file_rewritten_in_place_is_read_from_its_start(file, driver, numbers):
    append(file, records(1, 2), age_s=60)
    driver.keys()
    file.write_bytes(records(*numbers))
    assert [(int(event.key), event.ts - 1) for event in driver.events()] == [
        (n, nth) for nth, n in enumerate(numbers)
    ]


def test_bad_lines_cost_themselves_and_are_counted_across_a_restart(file, driver):
    append(file, records(1) + b"junk\n" + records(2, fail=True) + b"{]\n" + records(3), age_s=60)
    assert driver.keys() == [1, 3]
    driver.restart().keys()
    status = driver.source.status()
    assert (status.state, status.skipped) == ("warning", 3)
    assert [(problem.where, problem.count) for problem in status.problems] == [
        (f"{file}:2", 2),
        (f"{file}:3", 1),
    ]
    assert "damaged" in status.detail
    assert "as the agent wrote it" in status.fix


def test_history_comes_in_slices_with_its_progress(file, driver):
    append(file, records(*range(SLICE_BYTES // 400), text="x" * 1000))
    driver.poll()
    assert not driver.read().caught_up
    status = driver.source.status()
    assert SLICE_BYTES <= status.bytes_read < SLICE_BYTES + 1100
    assert (status.state, status.bytes_total) == ("indexing", file.stat().st_size)
    assert [batch.caught_up for batch in driver.batches(0)] == [False, True]
    assert not driver.source.indexing()


def test_a_line_of_25_megabytes_is_read(file, driver):
    append(file, b'{"n":1,"text":"' + b"x" * 25 * 2**20 + b'"}\n' + records(2))
    assert [len(event.text) for event in driver.events()] == [25 * 2**20, 0]


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.zst"])
def test_a_line_past_the_limit_is_refused_by_its_ends_and_the_rest_is_read(tmp_path, driver, name):
    data = b'{"n":1,"text":"' + b"x" * (MAX_RECORD_BYTES + 2**20) + b'end"}\n' + records(2)
    append(tmp_path / name, zstd.compress(data) if name.endswith("zst") else data)
    driver.poll()
    assert not driver.read().events
    events = driver.restart().events()
    assert [(event.key, event.text) for event in events] == [("refused", '{"n":1,xend"}\n'), ("2", "")]
    assert "larger than 32 MB" in driver.source.status().detail


def test_a_compressed_file_resumes_after_a_restart(tmp_path, driver):
    append(tmp_path / "a.jsonl.zst", zstd.compress(records(*range(300), text="x" * (SLICE_BYTES // 200))))
    driver.poll()
    first = [int(event.key) for event in driver.read().events]
    assert 0 < len(first) < 300
    assert first + driver.restart().keys() == list(range(300))


def test_a_cut_off_compressed_file_gives_what_it_has_and_says_so(tmp_path, driver):
    append(tmp_path / "a.jsonl.zst", zstd.compress(records(1, 2)) + zstd.compress(records(3))[:-5])
    assert driver.keys() == [1, 2]
    assert "zstd --test" in driver.source.status().fix


def test_unpacking_stops_at_its_limit(tmp_path, driver, monkeypatch):
    monkeypatch.setattr(unpack, "MAX_UNPACKED_BYTES", 10_000)
    append(tmp_path / "a.jsonl.zst", zstd.compress(records(*range(50_000))))
    assert 0 < len(driver.keys()) < 25_000
    assert "unpacks to more" in driver.source.status().detail


@pytest.mark.parametrize("seed", range(25))
def test_random_writes_rotations_truncations_and_deletions_match_a_model(tmp_path, driver, seed):
    chance = random.Random(seed)
    numbers = iter(range(1000, 10_000))
    unwritten = {}  # the rest of each file's half-written line
    delivered = set()  # the model: the records of each file that were given since it last started over
    for step in range(40):
        path = tmp_path / chance.choice(["a.jsonl", "b.jsonl", "deep/er/c.jsonl"])
        action = chance.choice(["write"] * 5 + ["rotate", "truncate", "delete", "restart"])
        if action == "write":
            data = unwritten.pop(path, b"") + records(next(numbers), next(numbers))
            cut = chance.randint(1, len(data))
            append(path, data[:cut])
            unwritten[path] = data[cut:]
        elif action == "restart":
            driver.restart()
        elif path.exists():
            unwritten.pop(path, None)
            delivered -= whole_records(path)
            if action == "rotate":
                path.rename(path.with_name(f"old-{step}.jsonl"))
            elif action == "truncate":
                path.write_bytes(b"")
            else:
                path.unlink()
        if chance.random() < 0.6:
            on_disk = {n for each in tmp_path.rglob("*.jsonl") for n in whole_records(each)}
            assert sorted(driver.keys(after_ms=3000) + driver.keys()) == sorted(on_disk - delivered)
            delivered = on_disk
            driver.now -= 3000 + TICK_MS


def whole_records(path):
    return {int(line[6:-1]) for line in path.read_bytes().split(b"\n") if line.endswith(b"}")}
