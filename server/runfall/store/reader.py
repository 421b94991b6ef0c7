"""Reading the store, from any thread and while it is being written."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FILE_NAME = "runfall.db"
IDLE_CONNECTIONS = 4


class Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[sqlite3.Connection] = []

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A connection that sees one state of the store. Keep it short: it holds back the WAL's clean-up."""
        try:
            db = self._idle.pop()
        except IndexError:
            uri = f"{self.path.resolve().as_uri()}?mode=ro"
            db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        db.execute("BEGIN")
        try:
            yield db
        finally:
            db.rollback()
            if len(self._idle) < IDLE_CONNECTIONS:
                self._idle.append(db)
            else:
                db.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
