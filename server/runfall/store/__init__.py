"""The store is the log: one SQLite file, one writer, and one counter that orders every change."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from runfall.source import SourceStatus
from runfall.store import damage, opening, schema
from runfall.store.checkpoints import Checkpoints
from runfall.store.errors import DamageError, NoRoomError, StoreError, StoreInUseError, store_status
from runfall.store.lock import take_lock
from runfall.store.past import StoredPast
from runfall.store.reader import FILE_NAME, Reader, read_only
from runfall.store.wal import Checkpointer
from runfall.store.writer import Writer

__all__ = ["DamageError", "NoRoomError", "Reader", "Store", "StoreError", "StoreInUseError", "open_reader"]

_IN_MEMORY = "file:runfall-stand-in?mode=memory&cache=shared"


class Store:
    def __init__(
        self,
        path: Path,
        uri: str,
        lock: sqlite3.Connection,
        db: sqlite3.Connection,
        notice: SourceStatus | None,
    ) -> None:
        self.path = path
        self.notice = notice  # what the person should know about how it was opened
        self.damage: str | None = None  # once some was met; the next opening sets the store aside
        self.reader = Reader(path, self.note_failure, uri)
        self.checkpoints = Checkpoints(db, self.note_failure)
        self.past = StoredPast(db)
        meta = dict(db.execute("SELECT name, value FROM meta"))
        self.id: str = meta["store_id"]
        self.created_ts: int = meta["created_ts"]
        self.rev: int = meta["rev"]
        self._lock = lock
        self._db = db
        self._checkpointer = Checkpointer(path)
        self._inspector = damage.Inspector(uri, self.note_failure)
        self._on_damage: Callable[[], None] = lambda: None

    @classmethod
    def open(cls, data_dir: Path) -> Self:
        """Open it as its one writer. A damaged store is set aside, and a new one begun."""
        path = data_dir / FILE_NAME
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            with ExitStack() as undo:
                lock = undo.enter_context(closing(take_lock(data_dir)))
                db, notice = opening.connect(path)
                undo.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise opening.refusal(data_dir, error) from error
        return cls(path, read_only(path), lock, db, notice)

    @classmethod
    def stand_in(cls, data_dir: Path, detail: str, fix: str) -> Self:
        """An empty one in memory, only to be read, whose notice says why the real one is not open."""
        path, db = data_dir / FILE_NAME, sqlite3.connect(_IN_MEMORY, uri=True, isolation_level=None)
        schema.migrate(db, 0, 0)
        return cls(path, _IN_MEMORY, db, db, store_status(path, "error", detail, fix))

    def watch_for_damage(self, on_damage: Callable[[], None]) -> None:
        """Also look where no query does. Whichever thread meets damage first calls `on_damage`."""
        self._on_damage = on_damage
        self._inspector.start()

    def note_failure(self, error: BaseException) -> None:
        if self.damage is None and (cause := damage.cause_of(error)):
            self.damage = cause
            self._on_damage()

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
        except BaseException as error:
            self._db.rollback()
            self.note_failure(error)
            raise
        self.rev = writer.rev
        self._checkpointer.request()

    @contextmanager
    def shredding(self) -> Iterator[None]:
        """What is deleted meanwhile is overwritten, in the log too."""
        self._db.execute("PRAGMA secure_delete = ON")
        try:
            yield
        finally:
            self._db.execute("PRAGMA secure_delete = FAST")
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._inspector.stop()
        self._checkpointer.stop()
        self.reader.close()
        self._db.close()
        if self.damage:
            damage.mark(self.path)
        self._lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_reader(data_dir: Path) -> Reader:
    """Read a store without becoming its writer."""
    reader = Reader(data_dir / FILE_NAME, lambda _: damage.mark(data_dir / FILE_NAME))
    if not reader.path.exists():
        raise StoreError(f"There is no store in {data_dir}. Run runfall first, or give `export` a source.")
    try:
        with reader.transaction() as db:
            version = schema.version_of(db, reader.path)
    except sqlite3.Error as error:
        raise StoreError(f"Cannot read {reader.path}: {error}. Start runfall to have it checked.") from error
    if version < schema.VERSION:
        Store.open(data_dir).close()
    return reader
