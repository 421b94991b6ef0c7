"""Reads rows by id and in pages. Hidden and unreadable rows are never returned."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from msgspec.json import Decoder

from runfall.model import Alert, Call, FullCall, Message, Run, Session, Usage
from runfall.store import rows
from runfall.store.bodies import Unpacker
from runfall.store.rows import Row
from runfall.store.set_aside import decode_each

ALL = -1  # as a limit

T = TypeVar("T")

# The session `:session` and its subagents at any depth.
SUBTREE = """WITH RECURSIVE subtree(id) AS (
    SELECT :session UNION SELECT sessions.id FROM subtree CROSS JOIN sessions ON parent_id = subtree.id
)"""

SESSION_FILTERS = {
    "native_id": "id IN (SELECT id FROM session_lookup WHERE native_id = :native_id)",
    "key": "key = :key",
    "agent": "agent = :agent",
    "state": "state = :state",
    "host": "host = :host",
    "parent": "parent_id = :parent",
    "under": f"parent_id IN ({SUBTREE.replace(':session', ':under')} SELECT id FROM subtree)",
}

_TABLES = {Session: "sessions", Run: "runs", Call: "calls", Alert: "alerts"}
_DECODERS: dict[type, Callable[[bytes], Any]] = {kind: Decoder(kind).decode for kind in _TABLES}
_AMONG = "IN (SELECT value FROM json_each(:ids))"


class Key(NamedTuple):
    """A row's place in its list."""

    order: int
    id: str


def select(db: sqlite3.Connection, kind: type[Row], where: str, values: Mapping[str, object]) -> list[Row]:
    table = _TABLES[kind]

    def decode(results: list[Any]) -> Iterator[Row]:
        for row, columns in decode_each(db, table, "row", _DECODERS[kind], results):
            row.rev = columns[2]
            yield row

    query = f"SELECT id, CAST(row AS BLOB), rev FROM {table} WHERE row IS NOT NULL AND {where}"
    return _readable(db, query, values, decode)


def select_messages(
    db: sqlite3.Connection, where: str, values: Mapping[str, object], *, dialogue: bool = False
) -> list[Message]:
    """With `dialogue`, tool results are left out, and only a call's input is cut to a preview."""
    bodies = Unpacker(db)

    def decode(results: list[Any]) -> Iterator[Message]:
        for role, *columns in results:
            if message := rows.message(db, columns, bodies, full=dialogue and role != "tool_call"):
                yield message

    roles = "role != 'tool_result'" if dialogue else "role IS NOT NULL"
    query = f"SELECT role, {rows.MESSAGE_COLUMNS} FROM messages WHERE +rev > 0 AND {roles} AND {where}"
    return _readable(db, query, values, decode)


def session(db: sqlite3.Connection, id: str) -> Session | None:
    return next(iter(select(db, Session, "id = :id", {"id": id})), None)


def sessions(
    db: sqlite3.Connection, wanted: Mapping[str, str | None], after: Key | None = None, limit: int = ALL
) -> list[Session]:
    """Newest activity first. `wanted` has values for any of the `SESSION_FILTERS`."""
    terms = [SESSION_FILTERS[name] for name, value in wanted.items() if value is not None]
    where = " AND ".join([*terms, _page("last_ts", after, backwards=True)])
    return select(db, Session, where, {**wanted, **_values(after, limit)})


def descendants(db: sqlite3.Connection, session_id: str) -> list[Session]:
    """A session's subagents at any depth."""
    return sessions(db, {"under": session_id})


def lineage(db: sqlite3.Connection, start: Session) -> list[Session]:
    """A session, then its parent and so on, as far as they are stored. Another machine may send a cycle."""
    found = {start.id: start}
    parent_id = start.parent_session_id
    while parent_id and parent_id not in found and (parent := session(db, parent_id)):
        found[parent_id], parent_id = parent, parent.parent_session_id
    return list(found.values())


def subagents_of(db: sqlite3.Connection, call: Call) -> list[Session]:
    """The sessions that a call started. One that it only resumed is left out."""
    if call.child_session_id is None:
        return []
    where = "parent_id = :parent AND json_valid(row) AND json_extract(row, '$.parent_call_id') = :call"
    return select(db, Session, where, {"parent": call.session_id, "call": call.id})


def is_mirrored(db: sqlite3.Connection, id: str) -> bool:
    """Whether another machine sent the session."""
    return bool(db.execute("SELECT 1 FROM sessions WHERE id = ? AND facts IS NULL", (id,)).fetchone())


def run(db: sqlite3.Connection, id: str) -> Run | None:
    return next(iter(select(db, Run, "id = :id", {"id": id})), None)


def runs(
    db: sqlite3.Connection,
    session_id: str,
    after: Key | None = None,
    limit: int = ALL,
    *,
    has_calls: bool = False,
) -> list[Run]:
    """Newest first."""
    after = after and (_key(db, "runs", "idx", session_id, after.id) or after)
    where = f"session_id = :session AND call_count >= :calls AND {_page('idx', after, backwards=True)}"
    return select(db, Run, where, {"session": session_id, "calls": has_calls, **_values(after, limit)})


def usage_of_run(db: sqlite3.Connection, run: Run) -> Usage | None:
    """The tokens of the session's requests from this run's start to the next run's, if it has any."""
    query = """
        SELECT sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens)
        FROM requests WHERE id BETWEEN ? AND ? AND NOT is_copy AND ts >= ?
        AND NOT EXISTS (SELECT 1 FROM runs WHERE session_id = ? AND idx = ? AND start_ts <= ts)
    """
    values = (*rows.id_range(run.session_id), run.start_ts, run.session_id, run.idx + 1)
    fresh, output, read, written = db.execute(query, values).fetchone()
    if fresh is None:
        return None
    return Usage(input_tokens=fresh, output_tokens=output, cache_read_tokens=read, cache_write_tokens=written)


def calls(db: sqlite3.Connection, ids: Iterable[str]) -> list[Call]:
    return select(db, Call, f"id {_AMONG} ORDER BY place, id", {"ids": json.dumps(list(ids))})


def calls_of_runs(db: sqlite3.Connection, run_ids: Iterable[str]) -> list[Call]:
    return select(db, Call, f"run_id {_AMONG} ORDER BY place, id", {"ids": json.dumps(list(run_ids))})


def full_call(db: sqlite3.Connection, id: str) -> FullCall | None:
    return next((rows.full_call(db, call) for call in calls(db, [id])), None)


def messages(
    db: sqlite3.Connection,
    session_id: str,
    after: Key | None = None,
    limit: int = ALL,
    *,
    backwards: bool = False,
    dialogue: bool = False,
) -> list[Message]:
    after = after and (message_key(db, session_id, after.id) or after)
    where = f"session_id = :session AND {_page('place', after, backwards=backwards)}"
    return select_messages(db, where, {"session": session_id, **_values(after, limit)}, dialogue=dialogue)


def message_key(db: sqlite3.Connection, session_id: str, id: str) -> Key | None:
    return _key(db, "messages", "place", session_id, id)


def alert(db: sqlite3.Connection, id: str) -> Alert | None:
    return next(iter(select(db, Alert, "id = :id", {"id": id})), None)


def alerts(db: sqlite3.Connection, after: Key | None = None, limit: int = ALL) -> list[Alert]:
    """The alerts that are in force, oldest first."""
    page = _page("start_ts", after, backwards=False)
    return select(db, Alert, f"end_ts IS NULL AND {page}", _values(after, limit))


def count_open_calls(db: sqlite3.Connection) -> list[tuple[str, str, int]]:
    """Counts by agent and family. A stale session's calls are left out, as they may have ended unseen."""
    query = """
        SELECT agent, family, count(*)
        FROM session_lookup CROSS JOIN calls ON calls.session_id = session_lookup.id
        WHERE state IN ('working', 'waiting') AND (end_ts IS NULL OR task IS NOT NULL) AND status = 'open'
        GROUP BY agent, family
    """
    return db.execute(query).fetchall()


def count_sessions(db: sqlite3.Connection) -> list[tuple[str, str, int]]:
    """Counts by agent and state."""
    return db.execute("SELECT agent, state, count FROM session_counts WHERE count > 0").fetchall()


def _readable(
    db: sqlite3.Connection, query: str, values: Mapping[str, Any], decode: Callable[[list[Any]], Iterator[T]]
) -> list[T]:
    """Runs a query. If unreadable rows leave it short of `:limit`, it asks for more, or paging would end."""
    wanted = limit = values.get("limit", ALL)
    while True:
        results = db.execute(query, {**values, "limit": limit}).fetchall()
        found = list(decode(results))
        if len(results) != limit or len(found) == wanted:
            return found
        limit += wanted - len(found)


def _key(db: sqlite3.Connection, table: str, column: str, session_id: str, id: str) -> Key | None:
    """A row's current key. Keys shift when earlier history is read, and a stale one would skip rows."""
    query = f"SELECT {column}, id FROM {table} WHERE id = ? AND session_id = ? AND +rev > 0"
    found = db.execute(query, (id, session_id)).fetchone()
    return Key(*found) if found else None


def _page(column: str, after: Key | None, *, backwards: bool) -> str:
    """The last term of a WHERE clause, and the ORDER BY and LIMIT that follow it."""
    beyond, direction = ("<", "DESC") if backwards else (">", "ASC")
    term = f"({column}, id) {beyond} (:order, :id)" if after else "1"
    return f"{term} ORDER BY {column} {direction}, id {direction} LIMIT :limit"


def _values(after: Key | None, limit: int) -> dict[str, object]:
    return {"limit": limit, **(after._asdict() if after else {})}
