"""Allows only one writer for each data folder."""

import sqlite3
from pathlib import Path

from runfall.store.errors import StoreInUseError


def take_lock(data_dir: Path) -> sqlite3.Connection:
    """The lock lasts until the connection closes or the process dies. SQLite makes it portable."""
    lock = sqlite3.connect(data_dir / "lock", timeout=0, isolation_level=None, check_same_thread=False)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise StoreInUseError(
            f"Another runfall is using {data_dir}. Stop it, or give this one its own folder with --data-dir."
        ) from None
    return lock
