"""Reads the store from any thread, also while it is being written."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from runfall.compat import sqlite_uri
from runfall.store import corruption, set_aside
from runfall.store.errors import CorruptionError

FILE_NAME = "runfall.db"
IDLE_CONNECTIONS = 4


def read_only(path: Path) -> str:
    return f"{sqlite_uri(path.resolve())}?mode=ro"


class Reader:
    def __init__(
        self,
        path: Path,
        on_corruption: Callable[[Exception], None],
        on_unreadable: Callable[[set_aside.Unreadable], None],
        uri: str | None = None,
    ) -> None:
        self.path = path
        self._uri = uri or read_only(path)
        self._on_corruption = on_corruption
        self._on_unreadable = on_unreadable
        self._idle: list[sqlite3.Connection] = []

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A connection that sees one state of the store. Keep it short: the WAL grows while it is open."""
        try:
            db = self._idle.pop()
        except IndexError:
            db = sqlite3.connect(self._uri, uri=True, isolation_level=None, check_same_thread=False)
            set_aside.listen(db, self._on_unreadable)
        try:
            db.execute("BEGIN")
            yield db
        except (sqlite3.Error, CorruptionError) as error:
            if cause := corruption.cause_of(error):
                self._on_corruption(error)
                raise CorruptionError(cause) from None
            raise
        finally:
            db.rollback()
            if len(self._idle) < IDLE_CONNECTIONS:
                self._idle.append(db)
            else:
                db.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
