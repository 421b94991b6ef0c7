"""Moves the write-ahead log into the database on its own thread, so that no commit waits for the disk."""

import logging
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from typing import Literal

PAUSE_SECONDS = 0.25
QUIET_SECONDS = 3.0
KEPT_BYTES = 8 * 2**20

log = logging.getLogger(__name__)


class Checkpointer:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._wanted = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="runfall-wal", daemon=True)
        self._thread.start()

    def request(self) -> None:
        self._wanted.set()

    def stop(self) -> None:
        self._stopping.set()
        self._wanted.set()
        self._thread.join()

    def _run(self) -> None:
        while self._wanted.wait() and not self._stopping.wait(PAUSE_SECONDS):
            self._wanted.clear()
            if self._stopping.is_set():  # its wake-up may just have been cleared
                return
            self._checkpoint("PASSIVE")
            # Writing over a file is cheaper than growing it, so the log shrinks only when the rush is over.
            if self._log_bytes() > KEPT_BYTES and not self._wanted.wait(QUIET_SECONDS):
                self._checkpoint("TRUNCATE")

    def _checkpoint(self, mode: Literal["PASSIVE", "TRUNCATE"]) -> None:
        try:
            with closing(sqlite3.connect(self._path, timeout=0)) as db:
                db.execute(f"PRAGMA wal_checkpoint({mode})")
        except sqlite3.Error as error:  # the log keeps everything, and the writer reports a full disk
            log.debug("Checkpoint failed: %s", error)

    def _log_bytes(self) -> int:
        try:
            return Path(f"{self._path}-wal").stat().st_size
        except OSError:
            return 0
