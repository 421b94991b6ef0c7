"""Copies the write-ahead log (WAL) into the database on a thread, so that no commit waits for the disk.

Before 3.51.3, SQLite can lose commits if one connection starts the WAL over just as another begins to copy it
(sqlite.org/wal.html#walresetbug). So a copy runs inside a reader's snapshot, which either keeps the WAL from
starting over or keeps it from being copied. A reader would block a truncation, so that excludes the writer.
"""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Literal

from runfall.worker import Worker

PAUSE_SECONDS = 0.25
MAX_PAUSES = 40
QUIET_SECONDS = 3.0
KEPT_BYTES = 8 * 2**20
RESTART_PAGES = 8192  # 32 MB. A restart holds up the writer, and indexing fills 8 MB in one transaction.

log = logging.getLogger(__name__)


class Checkpointer:
    """Runs SQLite's WAL checkpoints, which are unrelated to the checkpoints of streams."""

    def __init__(self, path: Path) -> None:
        self.write_lock = threading.RLock()  # the writer holds it whenever it writes
        self._path = path
        self._lock = threading.Lock()  # SQLite refuses a checkpoint while another one runs
        self._needs_restart = False  # the WAL is long, and all but its newest pages have been copied
        self._worker = Worker("wal", self._run)
        self._worker.start()

    def request(self) -> None:
        self._worker.wake()

    def allow_restart(self) -> None:
        """Copies the rest of a long WAL on the calling thread. The writer calls this before it begins.

        SQLite starts the WAL over only if all of it has been copied when a transaction begins. Under steady
        writes the thread alone never gets there, because more is committed while it copies.
        """
        if self._needs_restart and not self._lock.locked():
            self._needs_restart = False
            self._checkpoint("PASSIVE")

    def truncate(self) -> bool:
        """Empties the WAL on the calling thread. Returns False at once if a reader still needs it."""
        with self.write_lock:
            return self._checkpoint("TRUNCATE") is not None

    def stop(self) -> None:
        self._worker.stop()

    def _run(self) -> None:
        while self._worker.wait() and self._pause():
            self._worker.wait(0)  # this checkpoint also answers the requests made during the pause
            self._needs_restart = (self._checkpoint("PASSIVE") or 0) >= RESTART_PAGES
            # Overwriting a file is cheaper than growing it, so the WAL shrinks only once writes have stopped.
            if self._wal_bytes() > KEPT_BYTES and (self._worker.wait(QUIET_SECONDS) or not self.truncate()):
                self.request()

    def _pause(self) -> bool:
        """Lets a short WAL grow, so that a page which every commit changes is copied only once.

        Returns False if the worker is stopping.
        """
        for _ in range(MAX_PAUSES):
            if not self._worker.sleep(PAUSE_SECONDS) or self._wal_bytes() > KEPT_BYTES:
                break
        return not self._worker.is_stopping

    def _checkpoint(self, mode: Literal["PASSIVE", "TRUNCATE"]) -> int | None:
        """Returns how many of the WAL's pages are now copied, or `None` if it was blocked or failed."""
        guard = self._snapshot() if mode == "PASSIVE" else nullcontext()
        try:
            with self._lock, guard, closing(sqlite3.connect(self._path, timeout=0)) as db:
                is_blocked, _, copied = db.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        except sqlite3.Error as error:  # the WAL keeps everything, and the writer reports a full disk
            log.debug("Checkpoint failed: %s", error)
            return None
        return None if is_blocked else int(copied)

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        with closing(sqlite3.connect(self._path, timeout=0)) as db:
            db.executescript("BEGIN; PRAGMA schema_version")
            yield

    def _wal_bytes(self) -> int:
        try:
            return Path(f"{self._path}-wal").stat().st_size
        except OSError:
            return 0
