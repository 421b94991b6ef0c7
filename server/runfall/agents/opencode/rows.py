"""One session's rows in a snapshot of the database."""

import re
import sqlite3

from runfall.agents.fields import Json, as_text, epoch_ms
from runfall.agents.opencode import v1, v2
from runfall.agents.opencode.records import Info, Message
from runfall.agents.opencode.transcript import TAIL_MESSAGES, Transcript
from runfall.tail.records import MAX_RECORD_BYTES

_USER_ROLE = re.compile(rb'"role":\s*"user"')
_HEAD_BYTES = 4096


class _Rows(Transcript):
    def __init__(
        self, db: sqlite3.Connection, info: Info, version: str, tables: tuple[str, str | None], order: str
    ) -> None:
        messages, parts = tables
        self._db = db
        self._ids = f"SELECT id FROM {messages} WHERE session_id = ? ORDER BY {order} LIMIT ? OFFSET ?"
        part_times = f"(SELECT total(time_updated) FROM {parts} WHERE message_id = m.id)" if parts else "0"
        backwards = order.replace(",", " DESC,") + " DESC"
        tail_hash = db.execute(
            f"SELECT count(*), total(ts) FROM (SELECT time_updated + {part_times} AS ts FROM {messages} AS m"
            f" WHERE session_id = ? ORDER BY {backwards} LIMIT {TAIL_MESSAGES})",
            (info.id,),
        ).fetchone()
        super().__init__(info, messages, version, str(tail_hash))

    def ids(self, start: int, limit: int) -> list[str]:
        return [as_text(row[0]) for row in self._db.execute(self._ids, (self.info.id, limit, start))]

    def _record(self, table: str, rowid: int) -> Json | None:
        # A query would load the whole value. A blob handle tells its size first.
        with self._db.blobopen(table, "data", rowid, readonly=True) as blob:
            if len(blob) > MAX_RECORD_BYTES:
                self.skipped.append("limit")
                return None
            return self._parse(blob.read())


class RowsV1(_Rows):
    def __init__(self, db: sqlite3.Connection, info: Info, version: str) -> None:
        super().__init__(db, info, version, ("message", "part"), "time_created, id")

    def message(self, message_id: str) -> Message | None:
        row = self._db.execute(
            "SELECT rowid, time_created FROM message WHERE id = ?", (message_id,)
        ).fetchone()
        record = row and self._header(row[0])
        if record is None:
            return None
        query = "SELECT rowid, id, time_created FROM part WHERE message_id = ? ORDER BY id"
        parts = [
            part | {"id": part_id, "stored_ts": ts}
            for rowid, part_id, ts in self._db.execute(query, (message_id,)).fetchall()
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
    def __init__(self, db: sqlite3.Connection, info: Info, version: str, *, has_parts: bool) -> None:
        super().__init__(db, info, version, ("session_message", "session_part" if has_parts else None), "seq")
        self._has_parts = has_parts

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
