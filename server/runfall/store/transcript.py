"""What the Chat view reads: a session's messages without results, its subagents, and a call's neighbours."""

import sqlite3
from collections.abc import Mapping
from typing import Literal

from runfall.model import Call, Message
from runfall.store import rows
from runfall.store.bodies import Unpacker
from runfall.store.queries import FAMILY, Key, select

Step = Literal["next", "previous", "failure"]

_SHOWN = "session_id = :session AND role != 'tool_result'"
_FAILED = "'error' IN (json_extract(row, '$.status'), json_extract(row, '$.background.status'))"


def messages_past(
    db: sqlite3.Connection, session_id: str, start: Key | None, limit: int, *, backwards: bool
) -> tuple[list[Message], bool]:
    """The nearest messages beyond `start` (or from one end), oldest first, and whether there are more."""
    where = f"{_SHOWN} AND {_beyond(start, backwards=backwards)} LIMIT :limit"
    values = {"session": session_id, "limit": limit + 1, **(start._asdict() if start else {})}
    found = _whole_messages(db, where, values)
    return found[:limit][:: -1 if backwards else 1], len(found) > limit


def place_before(db: sqlite3.Connection, session_id: str, id: str) -> Key | None:
    """The place just before a message, or before a run's first."""
    query = """
        SELECT coalesce(
            (SELECT position FROM messages WHERE id = :id AND session_id = :session),
            (SELECT position FROM messages WHERE run_id = :id AND session_id = :session ORDER BY position)
        )
    """
    (position,) = db.execute(query, {"session": session_id, "id": id}).fetchone()
    return None if position is None else Key(position, "")


def changed_messages(db: sqlite3.Connection, session_id: str, since: int, limit: int) -> list[Message]:
    # The plus keeps SQLite off the session's index: few rows are past `since`, and a session may be long.
    where = f"rev > :since AND +{_SHOWN} ORDER BY rev LIMIT :limit"
    return _whole_messages(db, where, {"session": session_id, "since": since, "limit": limit})


def removed_messages(db: sqlite3.Connection, session_id: str, since: int) -> list[str]:
    """A tombstone stays when its row comes back."""
    query = """
        SELECT id FROM removals WHERE rev > ? AND kind = 'messages' AND instr(id, ?) = 1
        AND NOT EXISTS (SELECT 1 FROM messages WHERE id = removals.id)
    """
    return [id for (id,) in db.execute(query, (since, session_id))]


def latest_rev(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT value FROM meta WHERE name = 'rev'").fetchone()[0])


def subagent_calls(db: sqlite3.Connection, session_id: str) -> list[Call]:
    """Those of the session and of its subagents at any depth."""
    where = f"""
        run_id IN ({FAMILY} SELECT runs.id FROM family CROSS JOIN runs ON runs.session_id = family.id)
        AND (json_extract(row, '$.family') = 'subagent' OR json_extract(row, '$.child_session_id') NOTNULL)
    """
    return select(db, Call, where, {"session": session_id})


def neighbour(db: sqlite3.Connection, session_id: str, call: Call | None, to: Step) -> Call | None:
    """Without a `call`, the first or the last. After the last failure comes the first again."""
    start = Key(call.index, call.id) if call else None
    where = f"""
        run_id IN (SELECT id FROM runs WHERE session_id = :session) AND {_FAILED if to == "failure" else 1}
        AND {_beyond(start, backwards=to == "previous")} LIMIT 1
    """
    found = select(db, Call, where, {"session": session_id, **(start._asdict() if start else {})})
    if not found and call and to == "failure":
        return neighbour(db, session_id, None, to)
    return next(iter(found), None)


def _whole_messages(db: sqlite3.Connection, where: str, values: Mapping[str, object]) -> list[Message]:
    """But for a call's input, which its badge does not need."""
    found = db.execute(f"SELECT role, {rows.MESSAGE_COLUMNS} FROM messages WHERE {where}", values)
    bodies = Unpacker(db)
    return [rows.message(row[1:], bodies, full=row[0] != "tool_call") for row in found]


def _beyond(start: Key | None, *, backwards: bool) -> str:
    beyond, direction = ("<", "DESC") if backwards else (">", "ASC")
    term = f"(position, id) {beyond} (:order, :id)" if start else "1"
    return f"{term} ORDER BY position {direction}, id {direction}"
