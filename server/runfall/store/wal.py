"""Moves the write-ahead log into the database on its own thread, so that no commit waits for the disk."""

import logging
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

PAUSE_SECONDS = 0.25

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
            try:
                with closing(sqlite3.connect(self._path)) as db:
                    db.execute("PRAGMA wal_checkpoint(PASSIVE)")
            except sqlite3.Error as error:  # the log keeps everything, and the writer reports a full disk
                log.debug("Checkpoint failed: %s", error)
