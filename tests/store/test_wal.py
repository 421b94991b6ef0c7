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
