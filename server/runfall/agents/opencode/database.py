"""`opencode.db`, with the tables of 1.x, those of 2.x, or both after an upgrade."""

import re
import sqlite3
from contextlib import suppress
from functools import partial
from pathlib import Path

from runfall.agents.fields import as_text, epoch_ms
from runfall.agents.opencode.position import read_session
from runfall.agents.opencode.records import Info
from runfall.agents.opencode.rows import RowsV1, RowsV2
from runfall.agents.opencode.transcript import ReadSession, Transcript
from runfall.tail.access import unknown_shape
from runfall.tail.records import parse
from runfall.tail.sqlite_sessions import Page, Queries, Schema, SqliteSessions
from runfall.tail.storage import SessionSlice

# The only tables that can be read, and the columns that each must have.
_COLUMNS = {
    "session": {"id", "time_created", "time_updated"},
    "message": {"id", "session_id", "time_created", "time_updated", "data"},
    "part": {"id", "message_id", "time_created", "time_updated", "data"},
    "session_v2": {"id", "time_created", "time_updated"},
    "session_message": {"id", "session_id", "type", "seq", "time_created", "time_updated", "data"},
    "session_part": {"message_id", "ordinal", "type", "call_id", "time_updated", "data"},
    "session_inbox": {"session_id", "type", "payload", "time_created"},
    "event_sequence": {"aggregate_id", "seq"},
}
_FORMATS = {  # by session table, newest first: a name, and the other tables that it needs
    "session_v2": ("SQLite (2.x)", {"session_message"}),
    "session": ("SQLite (1.x)", {"message", "part"}),
}
_OPTIONAL_INFO = ("parent_id", "fork_session_id", "title", "directory", "version", "revert")
_SESSION_TABLE = re.compile(r"session(_v\d+)?")
_COUNTER = "SELECT max(seq) FROM event_sequence WHERE aggregate_id = ?"
_HAS_ONLY_V2_MESSAGES = """
SELECT NOT EXISTS (SELECT 1 FROM message WHERE session_id = :id)
    AND EXISTS (SELECT 1 FROM session_message WHERE session_id = :id)
"""
_POLL_MS = (25, 70)
_LISTING_MS_PER_COUNTER = 0.5
_SLOWEST_LISTING_MS = 10_000


def open_database(path: Path, read: ReadSession = read_session) -> SqliteSessions:
    return SqliteSessions(path, _COLUMNS, partial(_Queries, read), _POLL_MS)


class _Queries(Queries):
    """The counters in `event_sequence` tell which sessions a commit touched.

    Releases without them are followed by the times in their session table, and by the tail hash of each
    active session. Messages and parts are only ever reached through an index.
    """

    def __init__(self, read: ReadSession, schema: Schema) -> None:
        self._read_session = read
        self._columns, self._usable = schema.columns, schema.usable
        self._session_tables = [
            table for table, (_, rest) in _FORMATS.items() if {table, *rest} <= self._usable
        ]
        self._counters: dict[str, int] | None = None  # as of the last `touched`
        self.formats = [_FORMATS[table][0] for table in self._session_tables]
        unknown = [table for table in schema.columns if _SESSION_TABLE.fullmatch(table)]
        # A new file gets its tables of migrations first.
        unknown = unknown or [table for table in schema.columns if "migration" not in table]
        unknown = sorted(set(unknown) - set(self._session_tables))
        self.problems = [unknown_shape(schema.path, f"It has {', '.join(unknown[:8])}")] if unknown else []

    def touched(self, db: sqlite3.Connection) -> list[str]:
        if "event_sequence" not in self._usable:
            return []
        known, self._counters = (
            self._counters,
            dict(db.execute("SELECT aggregate_id, seq FROM event_sequence")),
        )
        moved = () if known is None else self._counters.items() - known.items()
        return [session for session, _ in moved if self._find(db, session)]

    def listing_interval_ms(self, sessions: int) -> float:
        return min(len(self._counters or ()) * _LISTING_MS_PER_COUNTER, _SLOWEST_LISTING_MS)

    def list_sessions(self, db: sqlite3.Connection, after: str) -> Page:
        updated: dict[str, int] = {}
        for table in self._session_tables:
            for session, ts in db.execute(f"SELECT id, time_updated FROM {table} WHERE typeof(id) = 'text'"):
                updated[session] = max(epoch_ms(ts) or 0, updated.get(session, 0))
        counters = self._counters or {}
        return Page({each: _version(ts, counters.get(each)) for each, ts in updated.items()}, updated)

    def tail_hash(self, db: sqlite3.Connection, session: str, last_hash: str) -> str:
        transcript = self._open(db, session)
        return transcript.tail_hash if transcript else ""

    def read(self, db: sqlite3.Connection, session: str, saved: bytes, now: int) -> SessionSlice | None:
        transcript = self._open(db, session)
        return self._read_session(transcript, saved) if transcript else None

    def _find(self, db: sqlite3.Connection, session: str) -> tuple[str, int] | None:
        """The table and time of the session's latest copy. An upgrade leaves the old copy behind."""
        copies = [
            (table, epoch_ms(ts) or 0)
            for table in self._session_tables
            for (ts,) in db.execute(f"SELECT time_updated FROM {table} WHERE id = ?", (session,))
        ]
        return max(copies, key=lambda copy: copy[1], default=None)

    def _open(self, db: sqlite3.Connection, session: str) -> Transcript | None:
        found = self._find(db, session)
        if found is None:
            return None
        table, updated_ts = found
        counter = None
        if "event_sequence" in self._usable:
            (counter,) = db.execute(_COUNTER, (session,)).fetchone()
        info, version = self._info(db, table, session), _version(updated_ts, counter)
        if table == "session" and not self._is_preview(db, session):
            return RowsV1(db, info, version)
        return RowsV2(db, info, version, tables=self._usable)

    def _is_preview(self, db: sqlite3.Connection, session: str) -> bool:
        """Builds before 2.0 kept the messages of 2.x under the session table of 1.x."""
        if "session_message" not in self._usable:
            return False
        return bool(db.execute(_HAS_ONLY_V2_MESSAGES, {"id": session}).fetchone()[0])

    def _info(self, db: sqlite3.Connection, table: str, session: str) -> Info:
        optional = ", ".join(name if name in self._columns[table] else "NULL" for name in _OPTIONAL_INFO)
        query = f"SELECT time_created, time_updated, {optional} FROM {table} WHERE id = ?"
        created, updated, parent, origin, title, directory, version, revert = db.execute(
            query, (session,)
        ).fetchone()
        info = Info(
            id=session,
            parent=as_text(parent),
            forked_from=as_text(origin),
            title=as_text(title),
            directory=as_text(directory),
            version=as_text(version),
            created_ts=epoch_ms(created),
            updated_ts=epoch_ms(updated),
        )
        with suppress(ValueError):
            info.reverted_from = as_text(parse(as_text(revert).encode()).get("messageID")) if revert else ""
        return info


def _version(updated_ts: int, counter: int | None) -> str:
    return f"{updated_ts} {counter}"
