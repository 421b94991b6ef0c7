"""Tells corruption from other failures, and checks the pages that no query reads."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from runfall.store.errors import CorruptionError
from runfall.worker import Worker

MARKER = "damaged"  # a file that asks the next opening to set the store aside
CHECK_SECONDS = 86_400


def cause_of(error: BaseException) -> str | None:
    """Describes the corruption that `error` reports. `None` if it is another kind of failure."""
    if isinstance(error, CorruptionError):
        return error.cause
    if not isinstance(error, sqlite3.Error):
        return None
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return "SQLite finds it malformed"
    # This error has no code of its own.
    return "its format is unsupported" if str(error).startswith("unsupported file format") else None


def mark(path: Path) -> None:
    with suppress(OSError):  # without the marker, the corruption is simply found again
        (path.parent / MARKER).touch()


def check_pages(db: sqlite3.Connection) -> None:
    if db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise CorruptionError("some of its pages are malformed")


class PageChecker:
    """Checks every page on a thread of its own, at the start and then daily."""

    def __init__(self, uri: str, on_failure: Callable[[Exception], None]) -> None:
        self._uri = uri
        self._on_failure = on_failure
        self._db: sqlite3.Connection | None = None
        self._worker = Worker("page-check", self._run)

    def start(self) -> None:
        self._worker.start()

    def stop(self) -> None:
        while self._worker.is_alive:  # an interrupt is lost if it comes just before the query starts
            if db := self._db:
                with suppress(sqlite3.ProgrammingError):  # the connection has just closed
                    db.interrupt()
            self._worker.stop(timeout=0.01)

    def _run(self) -> None:
        while not self._worker.is_stopping:
            try:
                with closing(sqlite3.connect(self._uri, uri=True)) as self._db:
                    check_pages(self._db)
            except (sqlite3.Error, CorruptionError) as error:
                self._on_failure(error)
            self._worker.sleep(CHECK_SECONDS)
