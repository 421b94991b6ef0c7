"""One session's rows in a snapshot of the database."""

import re
import sqlite3
from collections.abc import Container

import msgspec

from runfall.agents.fields import Json, as_text, epoch_ms
from runfall.agents.opencode import v1, v2
from runfall.agents.opencode.records import Info, Message, Note
from runfall.agents.opencode.transcript import TAIL_MESSAGES, Transcript
from runfall.tail.records import MAX_RECORD_BYTES

_USER_ROLE = re.compile(rb'"role":\s*"user"')
_HEAD_BYTES = 4096
_RELEASE = re.compile(r"(\d{1,9})\.(\d{1,9})\.")
_FIRST_WITH_DATABASE = (1, 2)
_QUEUED = "SELECT rowid, time_created FROM session_inbox WHERE session_id = ? AND type = 'synthetic'"


class _Rows(Transcript):
    def __init__(
        self,
        db: sqlite3.Connection,
        info: Info,
        version: str,
        tables: tuple[str, str | None],
        rowids: list[int],
    ) -> None:
        messages, parts = tables
        self._db, self._messages, self._rowids = db, messages, rowids
        part_times = f"(SELECT total(time_updated) FROM {parts} WHERE message_id = m.id)" if parts else "0"
        tail = rowids[-TAIL_MESSAGES:]
        tail_hash = db.execute(
            f"SELECT count(*), total(time_updated + {part_times}) FROM {messages} AS m"
            f" WHERE rowid IN ({', '.join('?' * len(tail))})",
            tail,
        ).fetchone()
        super().__init__(info, messages, version, str(tail_hash))

    def ids(self, start: int, limit: int) -> list[str]:
        query = f"SELECT id FROM {self._messages} WHERE rowid = ?"
        rows = (self._db.execute(query, (rowid,)).fetchone() for rowid in self._rowids[start : start + limit])
        return [as_text(message_id) for (message_id,) in rows]

    def _record(self, table: str, rowid: int, column: str = "data") -> Json | None:
        # A query would load the whole value. A blob handle tells its size first.
        with self._db.blobopen(table, column, rowid, readonly=True) as blob:
            if len(blob) > MAX_RECORD_BYTES:
                self.skipped.append("limit")
                return None
            return self._parse(blob.read())


class RowsV1(_Rows):
    def __init__(self, db: sqlite3.Connection, info: Info, version: str) -> None:
        rowids = _list_rowids(db, "message", info.id, "time_created, id")
        # Times and ids follow the clock, and rowids do not. But files were imported in no particular order.
        if _began_in_database(info):
            rowids.sort()
        super().__init__(db, info, version, ("message", "part"), rowids)

    def message(self, message_id: str) -> Message | None:
        row = self._db.execute(
            "SELECT rowid, time_created FROM message WHERE id = ?", (message_id,)
        ).fetchone()
        record = row and self._header(row[0])
        if record is None:
            return None
        query = "SELECT rowid, id, time_created, time_updated FROM part WHERE message_id = ? ORDER BY id"
        parts = [
            part | {"id": part_id, "stored_ts": ts, "updated_ts": updated_ts}
            for rowid, part_id, ts, updated_ts in self._db.execute(query, (message_id,)).fetchall()
            if (part := self._record("part", rowid))
        ]
        return v1.from_v1(record, parts, self.info, epoch_ms(row[1]))

    def _header(self, rowid: int) -> Json | None:
        """A user's message can carry hundreds of megabytes of diffs, and only its role is needed."""
        with self._db.blobopen("message", "data", rowid, readonly=True) as blob:
            if len(blob) > _HEAD_BYTES and _USER_ROLE.search(blob.read(_HEAD_BYTES)):
                return {"role": "user"}
        return self._record("message", rowid)


class RowsV2(_Rows):
    def __init__(self, db: sqlite3.Connection, info: Info, version: str, *, tables: Container[str]) -> None:
        self._has_parts, self._has_inbox = "session_part" in tables, "session_inbox" in tables
        own = ("session_message", "session_part" if self._has_parts else None)
        super().__init__(db, info, version, own, _list_rowids(db, "session_message", info.id, "seq"))

    def queued_notes(self) -> list[Note]:
        rows = self._db.execute(_QUEUED, (self.info.id,)).fetchall() if self._has_inbox else []
        return [
            v2.note(ts, record)
            for rowid, created in rows
            if (ts := epoch_ms(created)) and (record := self._record("session_inbox", rowid, "payload"))
        ]

    def message(self, message_id: str) -> Message | None:
        query = "SELECT rowid, type, time_created FROM session_message WHERE id = ?"
        row = self._db.execute(query, (message_id,)).fetchone()
        record = row and self._record("session_message", row[0])
        if record is None:
            return None
        if row[1] == "assistant" and self._has_parts and (content := self._content(message_id)):
            record["content"] = content
        return v2.from_v2(as_text(row[1]), record, epoch_ms(row[2]), self.info)

    def _content(self, message_id: str) -> list[Json]:
        query = "SELECT rowid, type, call_id FROM session_part WHERE message_id = ? ORDER BY ordinal"
        return [
            {"type": kind, "id": call_id} | part
            for rowid, kind, call_id in self._db.execute(query, (message_id,)).fetchall()
            if (part := self._record("session_part", rowid))
        ]


def _list_rowids(db: sqlite3.Connection, table: str, session: str, order: str) -> list[int]:
    """Reads only the index. One JSON array is faster to fetch than a row for each message."""
    rowids = f"SELECT rowid AS number FROM {table} WHERE session_id = ? ORDER BY {order}"
    (array,) = db.execute(f"SELECT json_group_array(number) FROM ({rowids})", (session,)).fetchone()
    return msgspec.json.decode(array, type=list[int])


def _began_in_database(info: Info) -> bool:
    release = _RELEASE.match(info.version)
    return release is not None and (int(release[1]), int(release[2])) >= _FIRST_WITH_DATABASE
