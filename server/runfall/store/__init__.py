"""The store: one SQLite file with one writer. A counter, `rev`, orders every change in it."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from runfall.source import SourceStatus
from runfall.store import corruption, opening, schema, set_aside
from runfall.store.checkpoints import Checkpoints
from runfall.store.erasure import Eraser
from runfall.store.errors import CorruptionError, NoRoomError, StoreError, StoreInUseError, store_status
from runfall.store.loader import Loader
from runfall.store.lock import take_lock
from runfall.store.reader import FILE_NAME, Reader, read_only
from runfall.store.wal import Checkpointer
from runfall.store.writer import Writer

__all__ = [
    "CorruptionError",
    "NoRoomError",
    "Reader",
    "Store",
    "StoreError",
    "StoreInUseError",
    "open_reader",
]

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
        self.notice = notice  # a warning or error from opening the store
        self.corruption: str | None = None  # its cause; the next opening sets the store aside
        self.unreadable: set[set_aside.Unreadable] = set()  # any thread adds; the writer sets them aside
        set_aside.listen(db, self.unreadable.add)
        self.set_aside_warning = set_aside.warning(db, path)
        self.reader = Reader(path, self.note_failure, self.unreadable.add, uri)
        self.checkpoints = Checkpoints(db, self.note_failure)
        self.loader = Loader(db)
        meta = dict(db.execute("SELECT name, value FROM meta"))
        self.id: str = meta["store_id"]
        self.created_ts: int = meta["created_ts"]
        self.rev: int = meta["rev"]
        self._lock = lock
        self._db = db
        self._checkpointer = Checkpointer(path)
        self.eraser = Eraser(db, path, self._checkpointer)
        self._page_checker = corruption.PageChecker(uri, self.note_failure)
        self._on_corruption: Callable[[], None] = lambda: None

    @classmethod
    def open(cls, data_dir: Path) -> Self:
        """Opens the store as its only writer. A corrupt store is renamed, and a new one created."""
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
        """An empty, read-only store in memory. Its notice says why the real store could not be opened."""
        path, db = data_dir / FILE_NAME, sqlite3.connect(_IN_MEMORY, uri=True, isolation_level=None)
        schema.create(db, 0)
        return cls(path, _IN_MEMORY, db, db, store_status(path, "error", detail, fix))

    def watch_for_corruption(self, on_corruption: Callable[[], None]) -> None:
        """Starts the daily page check. The first thread to find any corruption calls `on_corruption`."""
        self._on_corruption = on_corruption
        self._page_checker.start()

    def count_set_aside(self) -> None:
        """Updates `set_aside_warning`, after rows were set aside or removed."""
        self.set_aside_warning = set_aside.warning(self._db, self.path)

    def drop_cache(self) -> None:
        """Frees the pages that the writer has in memory. Indexing fills its cache, and appends need few."""
        self._db.execute("PRAGMA shrink_memory")

    def note_failure(self, error: BaseException) -> None:
        if self.corruption is None and (cause := corruption.cause_of(error)):
            self.corruption = cause
            self._on_corruption()

    @contextmanager
    def writing(self, now: int) -> Iterator[Writer]:
        """One transaction: all of it is stored, or none."""
        writer = Writer(self._db, self.rev, now)
        self._checkpointer.allow_restart()
        with self._checkpointer.write_lock:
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

    def close(self) -> None:
        self._page_checker.stop()
        if not self.corruption:
            with suppress(OSError, sqlite3.Error):  # the next start tries again, and reports a failure
                self.eraser.run()
        self._checkpointer.stop()
        self.reader.close()
        self._db.close()
        if self.corruption:
            corruption.mark(self.path)
        self._lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_reader(data_dir: Path) -> Reader:
    """Read a store without becoming its writer."""
    path = data_dir / FILE_NAME
    reader = Reader(path, lambda _: corruption.mark(path), set_aside.log_once())
    if not reader.path.exists():
        raise StoreError(f"There is no store in {data_dir}. Run runfall first, or give `export` a source.")
    try:
        with reader.transaction() as db:
            version = schema.version_of(db, reader.path)
    except sqlite3.Error as error:
        raise StoreError(f"Cannot read {reader.path}: {error}. Start runfall to have it checked.") from error
    if version == 0:
        Store.open(data_dir).close()
    elif version < schema.VERSION:
        reader.close()  # the upgrade replaces the file that it has open
        _upgrade(data_dir)
    return reader


def _upgrade(data_dir: Path) -> None:
    try:
        Store.open(data_dir).close()
    except StoreInUseError:
        raise StoreInUseError(
            f"The store in {data_dir} is of an older runfall, and cannot be upgraded while another program "
            "uses it. Stop that program, or wait if it is doing the upgrade."
        ) from None
