import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from runfall.source import Batch
from runfall.store import Store, wal
from tests.support.server import wait_for


def test_the_log_shrinks_once_a_rush_of_writes_is_over(tmp_path, monkeypatch):
    monkeypatch.setattr(wal, "QUIET_SECONDS", 0.01)
    log = tmp_path / "runfall.db-wal"
    state = bytes(2 * wal.KEPT_BYTES)
    with Store.open(tmp_path) as store:
        with store.writing(0):
            store.checkpoints.save("source", 1, Batch(checkpoints={"file": state}))
            assert log.stat().st_size > wal.KEPT_BYTES
        wait_for(lambda: log.stat().st_size == 0)
        assert store.checkpoints.load("source", 1)[0] == {"file": state}


def test_a_long_log_starts_over_though_more_is_committed_during_each_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(wal, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(wal, "RESTART_PAGES", 10)
    log, checkpoint = tmp_path / "runfall.db-wal", wal.Checkpointer._checkpoint
    may_copy, has_copied, may_return = (threading.Event() for _ in range(3))

    def slow_checkpoint(self, mode):
        if threading.current_thread().name != "runfall-wal":
            return checkpoint(self, mode)
        if has_copied.is_set():
            return self._needs_restart and wal.RESTART_PAGES  # the thread gets no second chance
        may_copy.wait()
        copied = checkpoint(self, mode)
        has_copied.set()
        may_return.wait()
        return copied

    def restarts():
        return log.read_bytes()[12:16]  # the checkpoint sequence number in the WAL's header

    def save(key):
        store.checkpoints.save("source", 1, Batch(checkpoints={key: bytes(100_000)}))

    monkeypatch.setattr(wal.Checkpointer, "_checkpoint", slow_checkpoint)
    with Store.open(tmp_path) as store:
        with store.writing(0):
            save("before")
        with store.writing(0):
            may_copy.set()
            has_copied.wait()
            save("meanwhile")
        before = restarts()
        may_return.set()
        wait_for(lambda: store._checkpointer._needs_restart)
        with store.writing(0):
            save("after")
        assert restarts() != before


def test_a_log_that_starts_over_during_a_checkpoint_is_not_copied(tmp_path, monkeypatch):
    """SQLite before 3.51.3 may copy it by the old log's length, and skip commits that follow."""
    monkeypatch.setattr(wal, "PAUSE_SECONDS", 60)
    connect = sqlite3.connect

    class CommitsBeforeCheckpoint(sqlite3.Connection):
        def execute(self, sql):
            with store.writing(0):
                store.checkpoints.save("source", 1, Batch(checkpoints={"file": b"committed meanwhile"}))
            return super().execute(sql)

    with Store.open(tmp_path) as store, monkeypatch.context() as patch:
        assert store._checkpointer._checkpoint("PASSIVE") > 0
        patch.setattr(sqlite3, "connect", partial(connect, factory=CommitsBeforeCheckpoint))
        assert store._checkpointer._checkpoint("PASSIVE") == 0
        patch.undo()
        assert store._checkpointer._checkpoint("PASSIVE") > 0


def test_a_truncation_waits_for_the_transaction_under_way(tmp_path):
    with Store.open(tmp_path) as store, ThreadPoolExecutor() as pool:
        with store.writing(0):
            truncated = pool.submit(store._checkpointer.truncate)
            assert not wait([truncated], 0.1).done
        assert truncated.result()
