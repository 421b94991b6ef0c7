"""Checks a store for `runfall doctor`. It changes nothing, and works while a server is writing."""

import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from runfall.compat import sqlite_uri
from runfall.source import SourceStatus
from runfall.store import corruption, format1, schema, set_aside
from runfall.store.errors import CorruptionError, StoreError, store_status
from runfall.store.reader import FILE_NAME

LOW_DISK_BYTES = 50 * 2**20

_ELSEWHERE = "or name another folder with --data-dir."
_SET_ASIDE = (
    "Start runfall, or restart it. It sets this file aside and builds a new one from the agents' files."
)


def check_store(data_dir: Path) -> tuple[SourceStatus, int | None]:
    """Returns the store's status, and its number of sessions if they can be counted."""
    path = data_dir / FILE_NAME
    status = partial(store_status, path)
    damaged = status("error", "It is damaged.", _SET_ASIDE)

    try:
        if obstacle := _obstacle_to_writing(path):
            return status("error", *obstacle), None
        if not path.exists():
            return status("ok", "There is none yet. runfall makes it at its first start."), None
        version, sessions, warning = _inspect(path)
    except CorruptionError:
        return damaged, None
    except StoreError as error:
        return status("error", str(error)), None
    except (OSError, sqlite3.Error) as error:
        if not corruption.cause_of(error):
            return status(
                "error", f"It cannot be read: {error}.", f"Check its permissions, {_ELSEWHERE}"
            ), None
        return damaged, None

    sound = f"It is sound, and takes {path.stat().st_size / 1e6:,.1f} MB."
    if version == format1.VERSION:
        old = f"{sound} An older runfall wrote it, and this one upgrades it when it next opens it."
        if missing := format1.missing_bytes(path):
            return status(
                "error", old, f"Make {missing / 1e6:,.1f} MB more room on its disk for that."
            ), sessions
        return status("ok", old), sessions
    if (data_dir / corruption.MARKER).exists():
        return damaged, None
    return warning or status("ok", sound), sessions


def _obstacle_to_writing(path: Path) -> tuple[str, str] | None:
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not nearest.is_dir():
        return f"{nearest} is not a folder.", f"Move it away, {_ELSEWHERE}"
    for each in (nearest, path):
        if each.exists() and not os.access(each, os.W_OK):
            return f"You cannot write to {each}.", f"Change its owner or mode, {_ELSEWHERE}"
    if (free := shutil.disk_usage(nearest).free) < LOW_DISK_BYTES:
        return f"Its disk has only {free / 1e6:,.0f} MB left.", f"Make room, {_ELSEWHERE}"
    return None


def _inspect(path: Path) -> tuple[int, int, SourceStatus | None]:
    """Returns the format, the number of sessions and any warning, or raises if the store is corrupt."""
    # With no server running there is no WAL, and a read-only connection would leave one behind.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{sqlite_uri(path.resolve())}?{mode}", uri=True)) as db:
        version = schema.version_of(db, path)
        corruption.check_pages(db)
        count = "SELECT count(*) FROM sessions WHERE row IS NOT NULL"  # in every format
        sessions = db.execute(count).fetchone()[0] if version else 0
        return version, sessions, set_aside.warning(db, path) if version > format1.VERSION else None
