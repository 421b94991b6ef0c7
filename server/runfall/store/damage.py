"""Telling damage from other failures, and looking for it where no query would."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from runfall.store.errors import DamageError

MARK = "damaged"  # a file that asks the next opening to set the store aside
INSPECT_SECONDS = 86_400

# SQLite has no code for these. The rest of such a message may quote a transcript.
_SIGNS = ("Could not decode to UTF-8", "malformed JSON", "unsupported file format")

T = TypeVar("T")


def cause_of(error: BaseException) -> str | None:
    """What is damaged, if that is what `error` means."""
    if isinstance(error, DamageError):
        return error.cause
    if not isinstance(error, sqlite3.Error):
        return None
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return "SQLite finds it malformed"
    return next((sign for sign in _SIGNS if str(error).startswith(sign)), None)


def stored(decode: Callable[[bytes], T]) -> Callable[[bytes], T]:
    """`decode` for what we encoded ourselves, so that any failure is damage."""

    def decode_stored(data: bytes) -> T:
        try:
            return decode(data)
        except (ValueError, TypeError) as error:
            raise DamageError("a row cannot be decoded") from error

    return decode_stored


def mark(path: Path) -> None:
    with suppress(OSError):  # then it is found again
        (path.parent / MARK).touch()


def check_pages(db: sqlite3.Connection) -> None:
    if db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise DamageError("some of its pages are malformed")


class Inspector:
    """Checks every page on a thread of its own, at once and then daily."""

    def __init__(self, uri: str, notice: Callable[[Exception], None]) -> None:
        self._uri = uri
        self._notice = notice
        self._stopping = threading.Event()
        self._db: sqlite3.Connection | None = None
        self._thread = threading.Thread(target=self._run, name="runfall-inspector", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        while self._thread.is_alive():
            if db := self._db:
                with suppress(sqlite3.ProgrammingError):  # it has just closed
                    db.interrupt()
            self._thread.join(0.01)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with closing(sqlite3.connect(self._uri, uri=True)) as self._db:
                    check_pages(self._db)
            except (sqlite3.Error, DamageError) as error:
                self._notice(error)
            self._stopping.wait(INSPECT_SECONDS)
