"""Erases deleted text from the store's files, and gives its room back.

A DELETE leaves the text in free pages and in the WAL. `secure_delete` overwrites the rows, but not the copies
that earlier updates and page splits left behind, and an incremental vacuum misses those too. So a removal is
followed by VACUUM, which rewrites the file from the remaining rows, and then the WAL is truncated.

`erase_due` in the `meta` table names the next of these steps. It commits with the removal, so an erasure that
is cut short goes on at the next start.
"""

import shutil
import sqlite3
from pathlib import Path
from typing import Literal

from runfall.store.wal import Checkpointer

Step = Literal["vacuum", "truncate"]


def next_step(db: sqlite3.Connection) -> Step | None:
    """`None` if everything that was removed has been erased."""
    step: Step | None = db.execute("SELECT max(value) FROM meta WHERE name = 'erase_due'").fetchone()[0]
    return step


def missing_bytes(db: sqlite3.Connection, path: Path) -> int:
    """How much more room VACUUM needs. It writes the rows twice: to a temporary file, then to the WAL."""
    sql = """
        SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size
    """
    used: int = db.execute(sql).fetchone()[0]
    return max(0, 2 * used - shutil.disk_usage(path.parent).free)


class Eraser:
    """Uses the writer's connection, so only the writer's thread may call it."""

    def __init__(self, db: sqlite3.Connection, path: Path, checkpointer: Checkpointer) -> None:
        self._db = db
        self._path = path
        self._checkpointer = checkpointer

    def schedule(self) -> None:
        """Call this in a transaction, before it deletes anything that must be erased."""
        self._db.execute("PRAGMA secure_delete = ON")  # erases most of it even if VACUUM finds no room
        self._set_step("vacuum")

    def run(self) -> None:
        """Does the steps that are due. It never waits for a reader, so call it again while one is left.

        Raises `OSError` or `sqlite3.Error` if the file cannot be rewritten. The store is then unchanged.
        """
        with self._checkpointer.write_lock:
            if next_step(self._db) == "vacuum":
                try:
                    self._vacuum()
                except (OSError, sqlite3.Error):
                    self._checkpointer.truncate()  # frees the room that the attempt took
                    raise
                self._set_step("truncate")
            if next_step(self._db) == "truncate" and self._checkpointer.truncate():
                self._db.execute("DELETE FROM meta WHERE name = 'erase_due'")

    def _vacuum(self) -> None:
        # Filling the disk, even for a moment, could make an agent's own writes fail.
        if missing := missing_bytes(self._db, self._path):
            raise OSError(f"its disk needs {missing / 1e6:,.1f} MB more room")
        self._db.execute("PRAGMA secure_delete = FAST")
        self._db.execute("VACUUM")

    def _set_step(self, step: Step) -> None:
        self._db.execute("INSERT OR REPLACE INTO meta VALUES ('erase_due', ?)", (step,))
