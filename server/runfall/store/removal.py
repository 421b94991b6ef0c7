"""Removes pruned and forgotten sessions, and old tombstones."""

import sqlite3
from collections.abc import Callable, Sequence

from runfall.ids import session_of
from runfall.model import Kind
from runfall.store.rows import id_range
from runfall.store.writer import Writer
from runfall.timeline.changes import Tombstone
from runfall.timeline.step import FUTURE_MS

DAY_MS = 86_400_000
TOMBSTONE_MS = 7 * DAY_MS

_TABLES_BY_ID = (
    *("runs", "calls", "messages", "alerts", "session_items", "turn_ends", "requests", "outputs"),
    *("patches", "dismissed_alerts", "mirrored_rows", "mirrored_sessions"),
)


def forget(writer: Writer, session_ids: Sequence[str], *, for_good: bool) -> None:
    """Removes sessions, listed parents first. Unless `for_good`, later activity starts one afresh."""
    db = writer.db
    for session_id in reversed(session_ids):
        for (last_ts,) in db.execute("SELECT last_ts FROM sessions WHERE id = ?", (session_id,)).fetchall():
            remove_session(writer, session_id)
            until_ts = writer.now if last_ts > writer.now + FUTURE_MS else last_ts
            db.execute("INSERT OR REPLACE INTO forgotten VALUES (?, ?, ?)", (session_id, until_ts, for_good))


def remove_session(writer: Writer, session_id: str) -> None:
    """Removes a session with all its own rows, but not its subagents."""
    remove_row(writer, "sessions", session_id)
    for table in _TABLES_BY_ID:
        writer.db.execute(f"DELETE FROM {table} WHERE id BETWEEN ? AND ?", id_range(session_id))
    for table in ("bodies", "set_aside"):
        writer.db.execute(f"DELETE FROM {table} WHERE session_id = ?", (session_id,))


def remove_row(writer: Writer, kind: Kind, row_id: str) -> None:
    session_id = session_of(row_id)
    found = writer.db.execute("SELECT agent FROM sessions WHERE id = ?", (session_id,)).fetchone()
    writer.tombstone(Tombstone(kind, row_id, found[0] if found else "", _lineage(writer, session_id)))
    writer.delete(kind, row_id)


def expired_session(writer: Writer, before_ts: int) -> str | None:
    """A top-level session in which nothing has happened since `before_ts`, nor in its subagents."""
    db = writer.db
    sql = """
        SELECT id FROM sessions
        WHERE last_ts BETWEEN 1 AND ? AND state IN ('idle', 'stale')
            AND NOT EXISTS (SELECT 1 FROM sessions up WHERE up.id = sessions.parent_id AND up.row NOT NULL)
    """
    is_recent = "SELECT 1 FROM sessions WHERE id = ? AND last_ts > ?"
    for (session_id,) in db.execute(sql, (before_ts,)):
        if not any(
            db.execute(is_recent, (each, before_ts)).fetchone() for each in writer.subtree(session_id)
        ):
            return str(session_id)
    return None


def sessions_by_key(db: sqlite3.Connection, agent: str, matches: Callable[[str], bool]) -> list[str]:
    rows = db.execute("SELECT id, key FROM sessions WHERE agent = ? AND typeof(key) = 'text'", (agent,))
    return [session_id for session_id, key in rows if matches(key)]


def drop_old_tombstones(writer: Writer) -> None:
    db = writer.db
    (horizon,) = db.execute(
        "SELECT max(rev) FROM removals WHERE ts < ?", (writer.now - TOMBSTONE_MS,)
    ).fetchone()
    if horizon is not None:
        db.execute("DELETE FROM removals WHERE rev <= ?", (horizon,))
        db.execute("UPDATE meta SET value = ? WHERE name = 'horizon'", (horizon,))


def _lineage(writer: Writer, session_id: str) -> list[str]:
    sql = """
        WITH RECURSIVE up (id) AS (VALUES (?) UNION SELECT parent_id FROM sessions JOIN up USING (id))
        SELECT id FROM up WHERE id IS NOT NULL
    """
    return [member for (member,) in writer.db.execute(sql, (session_id,))]
