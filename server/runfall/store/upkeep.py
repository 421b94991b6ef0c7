"""Taking things out of the store: sessions that are too old or unwanted, and old tombstones."""

from msgspec.structs import replace

from runfall.ids import session_of
from runfall.model import Kind, Session
from runfall.store import queries
from runfall.store.rows import id_range
from runfall.store.writer import Writer
from runfall.timeline.records import FOR_GOOD, Gone

DAY_MS = 86_400_000
TOMBSTONE_MS = 7 * DAY_MS


def forget(writer: Writer, session_id: str, *, for_good: bool) -> list[str]:
    """Remove a session and its subagents. Unless `for_good`, later activity starts it afresh."""
    db, members = writer.db, writer.family(session_id)
    for member in reversed(members):
        found = db.execute("SELECT last_ts FROM sessions WHERE id = ?", (member,)).fetchone()
        if found is None:
            continue
        remove_session(writer, member)
        db.execute(
            "INSERT OR REPLACE INTO forgotten VALUES (?, ?)", (member, FOR_GOOD if for_good else found[0])
        )
    return members


def remove_session(writer: Writer, session_id: str) -> None:
    """With all its own rows, but not its subagents."""
    remove_row(writer, "sessions", session_id)
    for table in ("runs", "calls", "messages", "alerts", "mirrored_rows", "mirrored_sessions"):
        writer.db.execute(f"DELETE FROM {table} WHERE id BETWEEN ? AND ?", id_range(session_id))
    for table in ("turns", "tokens", "bodies"):
        writer.db.execute(f"DELETE FROM {table} WHERE session_id = ?", (session_id,))


def remove_row(writer: Writer, kind: Kind, row_id: str) -> None:
    session_id = session_of(row_id)
    found = writer.db.execute("SELECT agent FROM sessions WHERE id = ?", (session_id,)).fetchone()
    writer.remove(Gone(kind, row_id, found[0] if found else "", _lineage(writer, session_id)))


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
        if not any(db.execute(is_recent, (each, before_ts)).fetchone() for each in writer.family(session_id)):
            return str(session_id)
    return None


def drop_old_tombstones(writer: Writer) -> None:
    db = writer.db
    (horizon,) = db.execute(
        "SELECT max(rev) FROM removals WHERE ts < ?", (writer.now - TOMBSTONE_MS,)
    ).fetchone()
    if horizon is not None:
        db.execute("DELETE FROM removals WHERE rev <= ?", (horizon,))
        db.execute("UPDATE meta SET value = ? WHERE name = 'horizon'", (horizon,))


def name_own_sessions(writer: Writer, host: str | None) -> None:
    """Set `host` on the sessions that were read on this machine and stored under another name, or none."""
    where = "facts IS NOT NULL AND json_extract(row, '$.host') IS NOT :host"
    for row in queries.select(writer.db, Session, where, {"host": host}):
        (facts,) = writer.db.execute("SELECT facts FROM sessions WHERE id = ?", (row.id,)).fetchone()
        writer.session(replace(row, host=host, rev=0), facts)


def _lineage(writer: Writer, session_id: str) -> list[str]:
    sql = """
        WITH RECURSIVE up (id) AS (VALUES (?) UNION SELECT parent_id FROM sessions JOIN up USING (id))
        SELECT id FROM up WHERE id IS NOT NULL
    """
    return [member for (member,) in writer.db.execute(sql, (session_id,))]
