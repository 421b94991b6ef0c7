"""`opencode.db`, with the tables of 1.x, those of 2.x, or both after an upgrade."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from runfall.agents.fields import as_text, epoch_ms
from runfall.agents.opencode.records import Info
from runfall.agents.opencode.rows import RowsV1, RowsV2
from runfall.agents.opencode.storage import Storage, Transcript
from runfall.tail.records import parse
from runfall.tail.sqlite import ForeignDatabase
from runfall.tail.timers import is_due
from runfall.tail.verdict import unknown_shape

# The only tables that can be read, and the columns that each must have.
_COLUMNS = {
    "session": {"id", "time_created", "time_updated"},
    "message": {"id", "session_id", "time_created", "time_updated", "data"},
    "part": {"id", "message_id", "time_created", "time_updated", "data"},
    "session_v2": {"id", "time_created", "time_updated"},
    "session_message": {"id", "session_id", "type", "seq", "time_created", "time_updated", "data"},
    "session_part": {"message_id", "ordinal", "type", "call_id", "time_updated", "data"},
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
_FASTEST_POLL_MS = 25
_SLOWEST_POLL_MS = 70
_CLOSED_POLL_MS = 400  # while no OpenCode has the database open
_LISTING_MS_PER_COUNTER = 0.5
_SLOWEST_LISTING_MS = 10_000  # under the last of `LATER_LOOKS_S`, so that a listing follows every commit


class Database(Storage):
    """On a commit, `event_sequence` tells which sessions it touched.

    Versions without that counter are followed by the times in their session table, and by taking the pulse
    of each session at work. Messages and parts are only ever reached through an index.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._file = ForeignDatabase(path, _COLUMNS)
        self._columns: dict[str, frozenset[str]] = {}
        self._usable: set[str] = set()
        self._session_tables: list[str] = []
        self._counters: dict[str, int] | None = None
        self._listed_ts = 0

    def changed(self, now: int) -> list[str] | None:
        if not self._file.changed():
            return None
        known, self._counters = self._counters, None  # so that all is compared after a failure
        with self._file.snapshot() as db:
            self._learn_tables(db)
            counters = self._read_counters(db)
            moved = [] if known is None else [each for each, _ in counters.items() - known.items()]
            sessions = [each for each in moved if self._find(db, each)]
            self.updated.update(dict.fromkeys(sessions, now))
            sessions = sessions or self._uncounted(db, counters, now, must_list=known is None)
        self._counters = counters
        return sessions

    def wait_ms(self, now: int) -> int:
        slowest_ms = _CLOSED_POLL_MS if self._file.is_closed_by_owner else _SLOWEST_POLL_MS
        wait_ms = self._paced(now, _FASTEST_POLL_MS, slowest_ms)
        return min(self._file.next_look_ms() or wait_ms, wait_ms)

    @contextmanager
    def open(self, session: str) -> Iterator[Transcript | None]:
        with self._file.snapshot() as db:
            self._learn_tables(db)
            yield self._rows(db, session)

    def distrust(self, session: str) -> None:
        super().distrust(session)
        self._counters = None  # so that the next look compares all sessions

    def close(self) -> None:
        self._file.close()

    def _uncounted(
        self, db: sqlite3.Connection, counters: dict[str, int], now: int, *, must_list: bool
    ) -> list[str]:
        """What changed though no counter moved. Where there is one: a deletion, or an older OpenCode."""
        sessions = [each for each, pulse in self._pulses_due(now, 0) if pulse != self._pulse(db, each)]
        interval_ms = min(len(counters) * _LISTING_MS_PER_COUNTER, _SLOWEST_LISTING_MS)
        if must_list or is_due(self._listed_ts, interval_ms, now):
            sessions += self._list(db, counters)
            self._listed_ts = now
        return sessions

    def _learn_tables(self, db: sqlite3.Connection) -> None:
        columns = self._file.columns(db)
        if columns == self._columns:
            return
        self._columns = columns
        self._usable = {table for table, needed in _COLUMNS.items() if needed <= columns.get(table, set())}
        self._session_tables = [
            table for table, (_, rest) in _FORMATS.items() if {table, *rest} <= self._usable
        ]
        self.formats = [_FORMATS[table][0] for table in self._session_tables]
        strange = [table for table in columns if _SESSION_TABLE.fullmatch(table)]
        # A new file gets its tables of migrations first.
        strange = strange or [table for table in columns if "migration" not in table]
        strange = sorted(set(strange) - set(self._session_tables))
        self.problems = [unknown_shape(self.path, f"It has {', '.join(strange[:8])}")] if strange else []

    def _read_counters(self, db: sqlite3.Connection) -> dict[str, int]:
        if "event_sequence" not in self._usable:
            return {}
        return dict(db.execute("SELECT aggregate_id, seq FROM event_sequence"))

    def _list(self, db: sqlite3.Connection, counters: dict[str, int]) -> list[str]:
        updated: dict[str, int] = {}
        for table in self._session_tables:
            for session, ts in db.execute(f"SELECT id, time_updated FROM {table} WHERE typeof(id) = 'text'"):
                updated[session] = max(epoch_ms(ts) or 0, updated.get(session, 0))
        self.updated = updated
        return self._differing({each: _stamp(ts, counters.get(each)) for each, ts in updated.items()})

    def _find(self, db: sqlite3.Connection, session: str) -> tuple[str, int] | None:
        """The table with its latest copy, and that copy's time. An upgrade leaves the old copy behind."""
        copies = [
            (table, epoch_ms(ts) or 0)
            for table in self._session_tables
            for (ts,) in db.execute(f"SELECT time_updated FROM {table} WHERE id = ?", (session,))
        ]
        return max(copies, key=lambda copy: copy[1], default=None)

    def _pulse(self, db: sqlite3.Connection, session: str) -> str | None:
        rows = self._rows(db, session)
        return rows.pulse if rows else None

    def _rows(self, db: sqlite3.Connection, session: str) -> Transcript | None:
        found = self._find(db, session)
        if found is None:
            return None
        table, updated_ts = found
        counter = None
        if "event_sequence" in self._usable:
            (counter,) = db.execute(_COUNTER, (session,)).fetchone()
        info, stamp = self._info(db, table, session), _stamp(updated_ts, counter)
        if table == "session" and not self._is_preview(db, session):
            return RowsV1(db, info, stamp)
        return RowsV2(db, info, stamp, has_parts="session_part" in self._usable)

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


def _stamp(updated_ts: int, counter: int | None) -> str:
    return f"{updated_ts} {counter}"
