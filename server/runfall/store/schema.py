"""Creates a store and brings an older one up to date, by the numbered files in `migrations/`."""

import secrets
import sqlite3
from pathlib import Path

from runfall.store.errors import StoreError

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
VERSION = len(MIGRATIONS)


def version_of(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise StoreError(
            f"{path} was written by a newer runfall (store format {version}; this one knows {VERSION}). "
            "Upgrade runfall, or use another folder with --data-dir."
        )
    return version


def migrate(db: sqlite3.Connection, version: int, now: int) -> None:
    for number, migration in enumerate(MIGRATIONS[version:], start=version + 1):
        db.executescript(f"BEGIN; {migration.read_text(encoding='utf-8')}; PRAGMA user_version = {number};")
        if number == 1:
            meta = {"store_id": secrets.token_hex(6), "created_ts": now, "rev": 0, "horizon": 0}
            db.executemany("INSERT INTO meta VALUES (?, ?)", meta.items())
        db.execute("COMMIT")
