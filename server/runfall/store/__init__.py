"""The store is the log: one SQLite file, one writer, and one counter that orders every change."""

import logging
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from runfall.source import READER_VERSION
from runfall.store import schema
from runfall.store.errors import StoreError, StoreInUseError
from runfall.store.lock import take_lock
from runfall.store.past import StoredPast
from runfall.store.reader import FILE_NAME, Reader
from runfall.store.wal import Checkpointer
from runfall.store.writer import Writer

__all__ = ["Reader", "Store", "StoreError", "StoreInUseError", "is_damage", "open_reader"]

DAMAGE_MARK = "damaged"  # a file that asks the next start to set the store aside
_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = FAST;
    PRAGMA journal_size_limit = 8388608;
    PRAGMA wal_autocheckpoint = 16384;  -- only if the checkpointer never catches up
"""

log = logging.getLogger(__name__)


class Store:
    def __init__(
        self, path: Path, lock: sqlite3.Connection, db: sqlite3.Connection, notice: str | None
    ) -> None:
        self.path = path
        self.notice = notice  # what the person should know about how it was opened
        self.reader = Reader(path)
        self.past = StoredPast(db)
        meta = dict(db.execute("SELECT name, value FROM meta"))
        self.id: str = meta["store_id"]
        self.created_ts: int = meta["created_ts"]
        self.rev: int = meta["rev"]
        self._lock = lock
        self._db = db
        self._checkpointer = Checkpointer(path)

    @classmethod
    def open(cls, data_dir: Path) -> Self:
        """Open it as its one writer. A damaged store is set aside, and a new one begun."""
        path, notice = data_dir / FILE_NAME, None
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            with ExitStack() as undo:
                lock = undo.enter_context(closing(take_lock(data_dir)))
                db = _connect_unless_damaged(path)
                if db is None:
                    notice = _set_aside(path)
                    log.warning(notice)
                    db = _connect(path)
                undo.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise StoreError(
                f"Cannot open the store in {data_dir}: {error}. Check that the folder is writable and that "
                "its disk has room, or name another with --data-dir."
            ) from error
        return cls(path, lock, db, notice)

    @contextmanager
    def writing(self, now: int) -> Iterator[Writer]:
        """One transaction: all of it is stored, or none."""
        writer = Writer(self._db, self.rev, now)
        self._db.execute("BEGIN IMMEDIATE")
        try:
            yield writer
            if writer.rev != self.rev:
                self._db.execute("UPDATE meta SET value = ? WHERE name = 'rev'", (writer.rev,))
            self._db.execute("COMMIT")
        except BaseException:
            self._db.rollback()
            raise
        self.rev = writer.rev
        self._checkpointer.request()

    def checkpoints(self, source: str) -> tuple[dict[str, bytes], bool]:
        """Where a source stopped, and whether an older reader's positions were left out of that."""
        sql = "SELECT key, state, version = ? FROM checkpoints WHERE source = ?"
        found = self._db.execute(sql, (READER_VERSION, source)).fetchall()
        current = {key: state for key, state, is_current in found if is_current}
        return current, len(current) < len(found)

    def save_checkpoints(self, source: str, checkpoints: Mapping[str, bytes | None]) -> None:
        """Call this while `writing`."""
        for key, state in checkpoints.items():
            if state is None:
                self._db.execute("DELETE FROM checkpoints WHERE source = ? AND key = ?", (source, key))
            else:
                sql = "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)"
                self._db.execute(sql, (source, key, READER_VERSION, state))

    def finish_reread(self, source: str) -> None:
        """Call this while `writing`: what an older reader saw and this one did not is no longer on disk."""
        self._db.execute(
            "DELETE FROM checkpoints WHERE source = ? AND version != ?", (source, READER_VERSION)
        )

    @contextmanager
    def shredding(self) -> Iterator[None]:
        """What is deleted meanwhile is overwritten, in the log too."""
        self._db.execute("PRAGMA secure_delete = ON")
        try:
            yield
        finally:
            self._db.execute("PRAGMA secure_delete = FAST")
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def mark_damaged(self) -> None:
        (self.path.parent / DAMAGE_MARK).touch()

    def close(self) -> None:
        self._checkpointer.stop()
        self.reader.close()
        self._db.close()
        self._lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_reader(data_dir: Path) -> Reader:
    """Read a store without becoming its writer."""
    reader = Reader(data_dir / FILE_NAME)
    if not reader.path.exists():
        raise StoreError(f"There is no store in {data_dir}. Run runfall first, or name a source to read.")
    try:
        with reader.transaction() as db:
            version = schema.version_of(db, reader.path)
    except sqlite3.Error as error:
        raise StoreError(f"Cannot read {reader.path}: {error}. Start runfall to have it checked.") from error
    if version < schema.VERSION:
        Store.open(data_dir).close()
    return reader


def is_damage(error: sqlite3.Error) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _connect_unless_damaged(path: Path) -> sqlite3.Connection | None:
    if (path.parent / DAMAGE_MARK).exists():
        return None
    try:
        return _connect(path)
    except sqlite3.Error as error:
        if is_damage(error):
            return None
        raise


def _connect(path: Path) -> sqlite3.Connection:
    if not path.exists():
        path.touch(mode=0o600)
    with ExitStack() as undo:
        db = undo.enter_context(closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)))
        version = schema.version_of(db, path)
        db.executescript(_PRAGMAS)
        schema.migrate(db, version, time.time_ns() // 1_000_000)
        db.execute("SELECT * FROM meta").fetchall()
        undo.pop_all()
    return db


def _set_aside(path: Path) -> str:
    aside = path.with_name(f"{path.stem}.corrupt-{time.strftime('%Y%m%d-%H%M%S')}{path.suffix}")
    for ending in ("", "-wal", "-shm"):
        if (part := Path(f"{path}{ending}")).exists():
            part.rename(f"{aside}{ending}")
    (path.parent / DAMAGE_MARK).unlink(missing_ok=True)
    return f"The store was damaged. It is kept as {aside}, and a new one is built from the agents' files."
