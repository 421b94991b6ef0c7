"""Removed text must leave the store's file and its WAL, whatever gets in the way."""

import shutil
import sqlite3
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from runfall.cli import forget
from runfall.ingest.retention import ask_to_forget
from runfall.settings import Settings
from runfall.source import Batch
from runfall.store import Store, erasure
from tests.support.pipeline import Pipeline
from tests.support.story import START, Story, at, named

DAY = 86_400
SECRET = "correct-horse-battery"
main, other = Story(), Story("other")


def files_with_secret(data_dir):
    return [path.name for path in data_dir.glob("runfall.db*") if SECRET.encode() in path.read_bytes()]


@contextmanager
def long_reader(data_dir):
    with closing(sqlite3.connect(data_dir / "runfall.db", isolation_level=None)) as db:
        db.execute("BEGIN")
        db.execute("SELECT count(*) FROM sessions").fetchone()
        yield


def fill_disk(monkeypatch):
    monkeypatch.setattr(erasure.shutil, "disk_usage", lambda _: SimpleNamespace(free=0))


def store_warnings(pipeline):
    return [each.detail for each in pipeline.ingester.status().sources if each.name == "store"]


@pytest.fixture
def data_dir(pipeline):
    return pipeline.tell(main.seen(title=SECRET), main.prompt(0, SECRET), other.prompt(1)).store.path.parent


def test_pruning_erases_the_text_and_shrinks_the_file(tmp_path):
    with Pipeline(tmp_path, now=START, settings=Settings(keep_days=3)) as pipeline:
        for story in (Story(f"old-{number}") for number in range(5)):
            pipeline.tell(*(story.prompt(turn, f"{SECRET} {turn} " * 40) for turn in range(100)))
        path = pipeline.tell(other.prompt(2 * DAY)).restart().store.path
        size = path.stat().st_size
        assert files_with_secret(path.parent)

        assert [each["native_id"] for each in pipeline.drain(at(4 * DAY)).export()] == ["other"]
        assert files_with_secret(path.parent) == []
        assert path.stat().st_size < size / 2


def test_copies_that_earlier_updates_left_in_free_pages_are_erased_too(tmp_path):
    with Store.open(tmp_path) as store:
        for state in (SECRET.encode() * 10_000, b"short"):
            with store.writing(0):
                store.checkpoints.save("source", 1, Batch(checkpoints={"file": state}))
    with Store.open(tmp_path) as store:
        assert files_with_secret(tmp_path)
        with store.writing(0):
            store.eraser.schedule()
        store.eraser.run()
        assert files_with_secret(tmp_path) == []


def test_ingestion_goes_on_past_a_reader_and_the_erasure_ends_when_it_leaves(pipeline, data_dir):
    ask_to_forget(data_dir, named(pipeline)["id"])
    with long_reader(data_dir):
        pipeline.drain(at(10)).tell(other.prompt(20))
        assert len(named(pipeline, "other")["runs"]) == 2
        assert files_with_secret(data_dir)
    pipeline.drain(at(30))
    assert files_with_secret(data_dir) == []


@pytest.mark.parametrize("step", ["vacuum", "truncate"])
def test_an_erasure_that_a_kill_cut_short_ends_at_the_next_start(
    pipeline, data_dir, tmp_path_factory, monkeypatch, step
):
    ask_to_forget(data_dir, named(pipeline)["id"])
    pipeline.survives_faults = True
    killed = tmp_path_factory.mktemp("killed")
    with long_reader(data_dir), monkeypatch.context() as patch:
        if step == "vacuum":
            fill_disk(patch)
        with pipeline.drain(at(10)).store.reader.transaction() as db:
            assert erasure.next_step(db) == step
        for name in ("runfall.db", "runfall.db-wal"):
            shutil.copy(data_dir / name, killed)
    assert files_with_secret(killed)
    with Pipeline(killed, now=at(20)) as restarted:
        assert [each["native_id"] for each in restarted.drain().export()] == ["other"]
        assert files_with_secret(killed) == []


def test_a_disk_too_full_to_erase_is_reported_and_stops_nothing(pipeline, data_dir, monkeypatch):
    ask_to_forget(data_dir, named(pipeline)["id"])
    pipeline.survives_faults = True
    with monkeypatch.context() as patch:
        fill_disk(patch)
        pipeline.drain(at(10)).tell(other.prompt(11))
        assert len(named(pipeline, "other")["runs"]) == 2
        assert "MB more room" in store_warnings(pipeline)[0]
    pipeline.drain(at(60))
    assert (store_warnings(pipeline), files_with_secret(data_dir)) == ([], [])


@pytest.fixture
def idle_store(tmp_path, monkeypatch):
    monkeypatch.setattr(forget, "TIMEOUT_SECONDS", 0)
    with Pipeline(tmp_path, now=START) as pipeline:
        return pipeline.tell(main.seen(title=SECRET), main.prompt(0, SECRET)).store.path.parent


def run_forget(data_dir):
    result = CliRunner().invoke(forget.forget, ["main", "--data-dir", str(data_dir)])
    return result.exit_code, result.output


def test_forget_says_forgot_once_the_text_is_erased(idle_store):
    code, output = run_forget(idle_store)
    assert (code, output.startswith("Forgot "), files_with_secret(idle_store)) == (0, True, [])


def test_forget_names_a_reader_that_holds_it_up(idle_store):
    with long_reader(idle_store):
        code, output = run_forget(idle_store)
    assert (code, "Forgot" in output, "another program is reading" in output) == (1, False, True)


def test_forget_names_a_full_disk_that_holds_it_up(idle_store, monkeypatch):
    fill_disk(monkeypatch)
    code, output = run_forget(idle_store)
    assert (code, "Forgot" in output, "MB more room" in output) == (1, False, True)
