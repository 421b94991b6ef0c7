"""The store's format number, and the creation of an empty store."""

import secrets
import sqlite3
from pathlib import Path

from runfall.store.errors import StoreError

VERSION = 2

# Joins the values of a JSON array to the table that follows. `IN` would first copy them to a temporary table,
# which costs more than the rest of an append's query.
LISTED = "(SELECT value AS listed FROM json_each(?)) CROSS JOIN"


def version_of(db: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise StoreError(
            f"{path} was written by a newer runfall (store format {version}; this one knows {VERSION}). "
            "Upgrade runfall, or use another folder with --data-dir."
        )
    return version


def create(db: sqlite3.Connection, now: int) -> None:
    tables = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8")
    db.executescript(f"BEGIN; {tables}; PRAGMA user_version = {VERSION};")
    meta = {"store_id": secrets.token_hex(6), "created_ts": now, "rev": 0, "horizon": 0}
    db.executemany("INSERT INTO meta VALUES (?, ?)", meta.items())
    db.execute("COMMIT")
