"""Upgrades a store of format 1.

The old file is converted into a draft beside it, which takes its place in one rename. Until then the old
store stays whole, so a kill or a full disk loses nothing.
"""

import logging
import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

from runfall.clock import wall_clock
from runfall.compat import sqlite_uri
from runfall.store import schema, set_aside
from runfall.store.errors import NoRoomError, StoreInUseError
from runfall.store.reader import read_only

VERSION = 1
GROWTH = 1.5  # the room that the draft is expected to take, as a multiple of the old store
PROGRESS_SECONDS = 2

log = logging.getLogger(__name__)


def upgrade(path: Path) -> None:
    """The caller must hold the writer's lock, and no connection to the store."""
    draft = _draft_of(path)
    draft.unlink(missing_ok=True)
    if missing := missing_bytes(path):
        raise NoRoomError(
            f"Cannot upgrade the store in {path.parent}: its disk needs {missing / 1e6:,.1f} MB more room. "
            "Make room on it."
        )
    _merge_wal(path)
    log.info("Upgrading the store in %s (%.1f MB). This happens once.", path.parent, _size(path) / 1e6)
    try:
        _convert(path, draft)
        _sync(draft)
        for suffix in ("-wal", "-shm"):  # SQLite would take them for the new file's
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if sys.platform != "win32":  # Windows cannot open a folder
        _sync(path.parent, os.O_RDONLY)
    log.info("The store is upgraded.")


def missing_bytes(path: Path) -> int:
    """How much more room the upgrade needs. Filling the disk could make an agent's own writes fail."""
    free = shutil.disk_usage(path.parent).free + _size(_draft_of(path))
    return max(0, round(GROWTH * (_size(path) + _size(Path(f"{path}-wal")))) - free)


def _draft_of(path: Path) -> Path:
    return path.with_suffix(".upgrade")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _merge_wal(path: Path) -> None:
    """Moves every commit into the main file, so that the WAL can be deleted."""
    with closing(sqlite3.connect(path)) as db:
        _, written, merged = db.execute("PRAGMA wal_checkpoint(FULL)").fetchone()
    if merged < written:
        raise StoreInUseError(
            f"Cannot upgrade the store in {path.parent} while another program, such as `runfall export`, "
            "is reading it. Stop that program, then try again."
        )


def _convert(path: Path, draft: Path) -> None:
    from runfall.store.format1 import tables

    draft.touch(mode=0o600)
    with closing(sqlite3.connect(sqlite_uri(draft.resolve()), uri=True, isolation_level=None)) as db:
        # A draft that fails is deleted, so it needs no journal.
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16000")
        set_aside.listen(db, lambda _: None)  # the value is copied as it is, and reported when next read
        now = wall_clock()
        schema.create(db, now)
        db.execute("ATTACH ? AS old", (read_only(path),))
        db.execute("BEGIN")
        logged_at = time.monotonic()
        for done, total in tables.convert(db, now):
            if time.monotonic() - logged_at >= PROGRESS_SECONDS:
                logged_at = time.monotonic()
                log.info("Upgrading the store: %d of %d sessions.", done, total)
        db.execute("COMMIT")


def _sync(path: Path, flags: int = os.O_RDWR) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
