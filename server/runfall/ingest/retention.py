"""Removes sessions: those that are too old to keep, and those that `runfall forget` asks for."""

from pathlib import Path

from runfall.store import Store, upkeep

REQUESTS = "forget"  # a folder of empty files, named by session id: only the writer may change the store
LOOK_MS = 1_000
PRUNE_MS = 3_600_000


def ask_to_forget(data_dir: Path, session_id: str) -> Path:
    """The returned file goes away once the session has."""
    request = data_dir / REQUESTS / session_id
    request.parent.mkdir(exist_ok=True)
    request.touch()
    return request


class Retention:
    def __init__(self, store: Store, keep_days: float | None) -> None:
        self._store = store
        self._requests = store.path.parent / REQUESTS
        self._keep_ms = None if keep_days is None else round(keep_days * upkeep.DAY_MS)
        self._looked_ts = self._pruned_ts = 0

    def work(self, now: int, *, indexing: bool) -> bool:
        """Do a little of what is due. Returns whether a session was removed, and so more may be."""
        if abs(now - self._looked_ts) >= LOOK_MS:
            self._looked_ts = now
            if self._honour_requests(now):
                return True
        if not indexing and abs(now - self._pruned_ts) >= PRUNE_MS:
            if self._prune_one(now):
                return True
            self._pruned_ts = now
        return False

    def _honour_requests(self, now: int) -> bool:
        requests = list(self._requests.iterdir()) if self._requests.is_dir() else []
        for request in requests:
            with self._store.shredding(), self._store.writing(now) as writer:
                self._store.checkpoints.erase(upkeep.forget(writer, request.name, for_good=True))
            request.unlink()
        return bool(requests)

    def _prune_one(self, now: int) -> bool:
        with self._store.writing(now) as writer:
            expired = None if self._keep_ms is None else upkeep.expired_session(writer, now - self._keep_ms)
            if expired:
                self._store.checkpoints.erase(upkeep.forget(writer, expired, for_good=False))
            else:
                upkeep.drop_old_tombstones(writer)
        return expired is not None
