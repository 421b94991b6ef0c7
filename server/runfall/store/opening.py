"""Connecting to the store's file as its writer, after upgrading an old file or replacing a damaged one."""

import errno
import logging
import sqlite3
import time
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from runfall.clock import wall_clock
from runfall.source import SourceStatus
from runfall.store import corruption, format1, schema
from runfall.store.errors import CorruptionError, NoRoomError, StoreError, store_status
from runfall.store.reader import read_only

_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = FAST;
    PRAGMA cache_size = -6000;  -- a long session's ids fall all over its part of the index
    PRAGMA wal_autocheckpoint = 16384;  -- only if the checkpointer never catches up
"""
_IDENTITY = {"store_id", "created_ts", "rev"}
_PARTS = ("-wal", "-shm", "-journal", "")
# A quota or a limit on file sizes is only an I/O error to SQLite, and so is a full disk under its index.
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_SHMOPEN")

log = logging.getLogger(__name__)


def connect(path: Path) -> tuple[sqlite3.Connection, SourceStatus | None]:
    """The connection, and what the person should know if the store is a new one in a damaged one's place."""
    mark = path.parent / corruption.MARKER
    # Format 1 was marked for a single unreadable row, and the upgrade sets just that row aside.
    if not (mark.exists() and path.exists()) or _is_format1(path):
        mark.unlink(missing_ok=True)
        try:
            return _connect(path), None
        except (sqlite3.Error, CorruptionError) as error:
            if not corruption.cause_of(error):
                raise
    notice = _replace(path)
    mark.unlink(missing_ok=True)
    log.warning("%s %s", notice.detail, notice.fix)
    return _connect(path), notice


def refusal(data_dir: Path, error: OSError | sqlite3.Error) -> StoreError:
    failed = f"Cannot open the store in {data_dir}: {error}."
    if _lacks_room(error):
        return NoRoomError(f"{failed} Make room on its disk.")
    return StoreError(
        f"{failed} Check that the folder is writable and that its disk has room, "
        "or name another with --data-dir."
    )


def _lacks_room(error: Exception) -> bool:
    is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    return is_full or getattr(error, "sqlite_errorname", None) in _NO_ROOM


def _connect(path: Path) -> sqlite3.Connection:
    if not path.exists():
        path.touch(mode=0o600)
    with ExitStack() as undo:
        db = undo.enter_context(closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)))
        version = schema.version_of(db, path)
        _check_schema(db, version)
        if version != format1.VERSION:
            db.executescript(_PRAGMAS)
            if version == 0:
                schema.create(db, wall_clock())
            undo.pop_all()
            return db
    format1.upgrade(path)
    return _connect(path)


def _is_format1(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(read_only(path), uri=True)) as db:
            return bool(db.execute("PRAGMA user_version").fetchone()[0] == format1.VERSION)
    except sqlite3.Error as error:
        if corruption.cause_of(error):
            return False
        raise


def _check_schema(db: sqlite3.Connection, version: int) -> None:
    try:
        (entries,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
    except UnicodeDecodeError:  # in SQLite's complaint, which quotes the schema
        raise CorruptionError("its schema is malformed") from None
    if entries and version < 1:
        raise CorruptionError("its format number is lost")
    if version > 0 and _IDENTITY - {name for (name,) in db.execute("SELECT name FROM meta")}:
        raise CorruptionError("its identity is lost")


def _replace(path: Path) -> SourceStatus:
    """The new store is whole before the old one moves, so a full disk leaves all as it was."""
    draft, aside, forgotten = path.with_suffix(".new"), _unused_name(path), _forgotten_in(path)
    for part in _PARTS:
        Path(f"{draft}{part}").unlink(missing_ok=True)
    with closing(_connect(draft)) as db:
        db.execute("PRAGMA journal_mode = DELETE")  # so that all of it is in the one file
        db.execute("BEGIN")
        db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, ?, ?)", forgotten or ())
        db.execute("COMMIT")
    for part in _PARTS:
        if (file := Path(f"{path}{part}")).exists():
            file.rename(f"{aside}{part}")
    draft.rename(path)
    detail = f"The store was damaged. It is kept as {aside}, and a new one is built from the agents' files."
    if forgotten is None:
        detail += " Its list of forgotten sessions could not be read, so those show again."
    return store_status(path, "warning", detail, "Delete that copy when you like.")


def _unused_name(path: Path) -> Path:
    stem = f"{path.stem}.corrupt-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (path.with_stem(f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(name for name in names if not name.exists())


def _forgotten_in(path: Path) -> list[tuple[str, int, int]] | None:
    from runfall.store.format1.tables import forgotten_row

    try:
        with closing(sqlite3.connect(read_only(path), uri=True)) as db:
            db.execute("PRAGMA writable_schema = ON")  # SQLite then reads a file that was cut short
            sql = "SELECT * FROM forgotten WHERE typeof(until_ts) = 'integer'"
            rows = db.execute(sql).fetchall()
            return [row if len(row) == 3 else forgotten_row(row[0], row[1], wall_clock()) for row in rows]
    except sqlite3.Error as error:
        if _lacks_room(error):
            raise
        return None
