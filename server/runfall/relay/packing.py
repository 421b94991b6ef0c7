"""Reads the rows past a cursor into a batch."""

import sqlite3
from typing import NamedTuple

from msgspec.structs import replace

from runfall.ids import session_of
from runfall.model import Alert, Call, Message, Removal, Run
from runfall.relay.rows import RowBatch, Sent
from runfall.relay.withholding import withhold_text
from runfall.store import queries, rows
from runfall.store.bodies import Unpacker
from runfall.store.changes import Change, Filter, changes_since, read_log

# A dashboard writes a batch in one go, so these bound how long other machines wait behind it.
BATCH_ROWS = 150
BODY_CHARS = 500_000


class Packed(NamedTuple):
    rev: int  # the new cursor, once the batch is acknowledged
    is_empty: bool


def pack(db: sqlite3.Connection, rev: int, batch: RowBatch, *, bodies: bool) -> Packed:
    """Adds the next rows after `rev` to `batch`, which so far names only its sender."""
    changes = changes_since(db, rev, Filter(history=True), BATCH_ROWS)
    session_ids = {session_of(row.id) for row in changes.rows}
    own = {session_id for session_id in session_ids if not _was_received(db, session_id)}
    unpacker = Unpacker(db) if bodies else None
    until, chars, packed = changes.rev, 0, set()
    for row in changes.rows:
        if session_of(row.id) in own:
            packed.add(session_of(row.id))
            chars += _add(db, batch, row, unpacker)
        if chars > BODY_CHARS:
            until = row.rev
            break
    batch.sessions = [session for each in sorted(packed) if (session := queries.session(db, each))]
    if rev < (horizon := read_log(db).horizon) <= until:
        batch.removals += _removals_without_tombstones(db, horizon)
    if not bodies:
        withhold_text(batch)
    return Packed(until, not (packed or batch.removals))


def _add(db: sqlite3.Connection, batch: RowBatch, row: Change, unpacker: Unpacker | None) -> int:
    """Adds `row` to `batch`, and returns the length of its body."""
    match row:
        case Run():
            batch.runs.append(Sent(row, _is_live(db, "runs", row.rev)))
        case Call():
            output = rows.output(db, row) if unpacker else None
            patch = rows.patch(db, row) if unpacker else None
            batch.calls.append(Sent(row, _is_live(db, "calls", row.rev), output, patch=patch))
            return len(output or "") + len(patch or "")
        case Message():
            batch.messages.append(sent := _sent_message(db, row, unpacker))
            return len(sent.content or "")
        case Alert():
            batch.alerts.append(row)
        case Removal():
            batch.removals.append(row)
    return 0


def _sent_message(db: sqlite3.Connection, row: Message, unpacker: Unpacker | None) -> Sent[Message]:
    sql = "SELECT live, body_id, body_start, body_end, words FROM messages WHERE rev = ?"
    live, frame, start, end, words = db.execute(sql, (row.rev,)).fetchone()
    bare = replace(row, text=None, tool_input=None, truncated=False)
    if unpacker is None:
        return Sent(bare, bool(live))
    if frame is None:
        return Sent(bare, bool(live), words)
    content = unpacker.read(frame, start, end)
    return Sent(bare, bool(live), None if content is None else content.decode(errors="ignore"), words)


def _is_live(db: sqlite3.Connection, table: str, rev: int) -> bool:
    return bool(db.execute(f"SELECT live FROM {table} WHERE rev = ?", (rev,)).fetchone()[0])


def _was_received(db: sqlite3.Connection, session_id: str) -> bool:
    """Whether another machine sent the session, even if it is removed by now.

    A forwarder's store holds such sessions if a dashboard once used it.
    """
    sql = "SELECT 1 FROM mirrored_sessions LEFT JOIN sessions USING (id) WHERE id = ? AND facts IS NULL"
    return db.execute(sql, (session_id,)).fetchone() is not None


def _removals_without_tombstones(db: sqlite3.Connection, horizon: int) -> list[Removal]:
    sql = "SELECT session_id FROM forgotten WHERE session_id NOT IN (SELECT id FROM sessions WHERE rev > 0)"
    return [Removal(kind="sessions", id=session_id, rev=horizon) for (session_id,) in db.execute(sql)]
