"""The session tables of `openclaw-agent.sqlite`. Its tables of credentials cannot be read."""

import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from runfall.agents.fields import as_text, epoch_ms
from runfall.agents.openclaw.sessions import describe
from runfall.compat import zstd
from runfall.events import SessionSeen
from runfall.tail.records import MAX_RECORD_BYTES

ENTRIES = "transcript_events"
STEPS = "trajectory_runtime_events"
_WINDOWS = "session_windows"
_NODES = "session_nodes"
_REWRITES = "transcript_rewrite_watermarks"
_ARCHIVES = "session_transcript_archives"

REQUIRED = {  # a table is used if it has these columns; all but the first are optional
    ENTRIES: {"session_id", "seq", "event_json", "created_at"},
    STEPS: {"session_id", "seq", "event_json"},
    _WINDOWS: {"session_id", "session_key"},
    _NODES: {"session_key", "label", "display_name"},
    _REWRITES: {"session_id", "generation"},
    _ARCHIVES: {"session_id", "session_key"},
}


class Head(NamedTuple):
    """How far a session has been written."""

    entry: int
    step: int
    generation: str  # changes when its rows are rewritten
    written_ts: int


class Tables:
    """Queries that suit the tables and columns which this release has."""

    def __init__(self, columns: Mapping[str, frozenset[str]], usable: frozenset[str]) -> None:
        self._usable = usable
        self._packed = "event_zstd" if "event_zstd" in columns.get(ENTRIES, ()) else "NULL"
        self._has_parents = {"spawned_by", "created_at"} <= columns.get(_WINDOWS, frozenset())
        self._rowids: dict[str, int] = {}

    def appended_to(self, db: sqlite3.Connection) -> set[str]:
        """The sessions that got rows since the last call. Cheap, but blind to rewrites."""
        sessions: set[str] = set()
        for table in self._usable & {ENTRIES, STEPS}:
            (newest,) = db.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()
            rows = db.execute(
                f"SELECT session_id FROM {table} WHERE rowid > ?", [self._rowids.get(table, newest)]
            )
            sessions.update(session for (session,) in rows if as_text(session))
            self._rowids[table] = newest
        return sessions

    def session_after(self, db: sqlite3.Connection, session: str) -> str | None:
        """The next session by id. Archived sessions count, since their files do not hold their keys."""
        found = [
            as_text(first)
            for table in self._usable & {ENTRIES, _ARCHIVES}
            for (first,) in db.execute(f"SELECT min(session_id) FROM {table} WHERE session_id > ?", [session])
        ]
        return min(filter(None, found), default=None)

    def head(self, db: sqlite3.Connection, session: str) -> Head:
        last = "WHERE session_id = ? ORDER BY seq DESC"
        entry, written = self._row(db, ENTRIES, "seq, created_at", last, session) or (-1, 0)
        (step,) = self._row(db, STEPS, "seq", last, session) or (-1,)
        (generation,) = self._row(db, _REWRITES, "generation", "WHERE session_id = ?", session) or ("",)
        return Head(entry, step, str(generation), epoch_ms(written) or 0)

    def facts(self, db: sqlite3.Connection, session: str) -> SessionSeen | None:
        (key,) = self._row(db, _WINDOWS, "session_key", "WHERE session_id = ?", session) or (None,)
        if not isinstance(key, str):
            (key,) = self._row(db, _ARCHIVES, "session_key", "WHERE session_id = ?", session) or (None,)
            return describe(session, as_text(key), {}) if as_text(key) else None
        names = self._row(db, _NODES, "label, display_name", "WHERE session_key = ?", key)
        label, name = names or (None, None)
        return describe(session, key, {"label": label, "displayName": name}, self._parent(db, session))

    def entries(self, db: sqlite3.Connection, session: str, after: int) -> Iterator[tuple[int, bytes]]:
        """Each entry's number and JSON, which is empty if it cannot be unpacked."""
        for seq, plain, packed in self._rows(db, ENTRIES, self._packed, session, after):
            yield seq, plain or _unpack(packed)

    def steps(self, db: sqlite3.Connection, session: str, after: int) -> Iterator[tuple[int, bytes]]:
        if STEPS in self._usable:
            for seq, plain, _ in self._rows(db, STEPS, "NULL", session, after):
                yield seq, plain or b""

    def _parent(self, db: sqlite3.Connection, session: str) -> str | None:
        query = (
            f"SELECT parent.session_id FROM {_WINDOWS} child JOIN {_WINDOWS} parent"
            " ON parent.session_key = child.spawned_by AND parent.created_at <= child.created_at"
            " WHERE child.session_id = ? ORDER BY parent.created_at DESC LIMIT 1"
        )
        found = db.execute(query, [session]).fetchone() if self._has_parents else None
        return (as_text(found[0]) or None) if found else None

    def _rows(
        self, db: sqlite3.Connection, table: str, packed: str, session: str, after: int
    ) -> sqlite3.Cursor:
        query = (
            f"SELECT seq, substr(CAST(event_json AS BLOB), 1, ?), {packed} FROM {table}"
            " WHERE session_id = ? AND seq > ? ORDER BY seq"
        )
        return db.execute(query, [MAX_RECORD_BYTES + 1, session, after])

    def _row(self, db: sqlite3.Connection, table: str, columns: str, rest: str, value: str) -> Any:
        if table not in self._usable:
            return None
        return db.execute(f"SELECT {columns} FROM {table} {rest} LIMIT 1", [value]).fetchone()


def _unpack(packed: Any) -> bytes:
    try:
        return zstd.ZstdDecompressor().decompress(packed, MAX_RECORD_BYTES + 1)
    except (zstd.ZstdError, TypeError):
        return b""
