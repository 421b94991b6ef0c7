"""Simulates a full disk with a limit on a process's file size, and checks the store's WAL."""

import sqlite3
from contextlib import closing

NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}  # under the limit, Python would cache half a module


def leave_room(pid, room):
    import resource

    resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY if room else 4096, -1))


def can_empty_wal(store_path):
    """Whether the WAL can be truncated. That waits up to 10 s for open read transactions to end."""
    with closing(sqlite3.connect(store_path, timeout=10)) as db:
        is_busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_busy
