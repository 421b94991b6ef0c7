"""Fills the tables of an empty store from a store of format 1 that is attached as `old`.

Public rows are copied as they are, with their revs. So is one that cannot be decoded: whoever reads it next
has it set aside and derived again, as in any store.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping

import msgspec
from msgspec.structs import replace

from runfall.model import Call, Run, Session
from runfall.store.format1 import forks, itemize
from runfall.store.format1.facts import FOR_GOOD
from runfall.store.format1.old_session import OldSession, OldStore, decode_row
from runfall.store.loader import Loader
from runfall.store.rows import id_range
from runfall.store.writer import Writer
from runfall.timeline.changes import Changes
from runfall.timeline.items import CallItem, Item, Text

_pack = msgspec.msgpack.Encoder().encode

_WHOLE_TABLES = (
    "INSERT OR REPLACE INTO meta SELECT * FROM old.meta",
    "INSERT INTO removals SELECT * FROM old.removals",
    "INSERT INTO mirrored_sessions SELECT * FROM old.mirrored_sessions",
    "INSERT INTO mirrored_rows SELECT * FROM old.mirrored_rows",
    # Nothing says whose text an agent's checkpoint holds, so it is erased. Its key stays under an older
    # version, which has the stream read again. The relay has no decoder, and goes on where it was.
    """
    INSERT INTO checkpoints
    SELECT source, key, iif(source = 'nats', version, 0), iif(source = 'nats', state, NULL)
    FROM old.checkpoints
    """,
    """
    INSERT INTO runs SELECT rev, id, session_id, idx, status, start_ts, end_ts, call_count, news, row
    FROM old.runs WHERE row IS NOT NULL
    """,
    """
    INSERT INTO alerts
    SELECT rev, id, session_id, coalesce(iif(json_valid(row), json_extract(row, '$.start_ts'), NULL), 0),
        end_ts, row
    FROM old.alerts
    """,
    """
    INSERT INTO bodies SELECT id, session_id, users, frame
    FROM (SELECT body_id, count(*) AS users FROM old.messages GROUP BY body_id)
    CROSS JOIN old.bodies ON id = body_id
    """,
)
# A forwarder's rows can arrive before their session.
_SESSION_IDS = """
    SELECT id FROM (
        SELECT id, rev FROM old.sessions
        UNION ALL SELECT substr(id, 1, 16), NULL FROM old.calls GROUP BY 1
        UNION ALL SELECT substr(id, 1, 16), NULL FROM old.messages GROUP BY 1
    ) GROUP BY id ORDER BY max(rev)
"""
_COPY_SESSION = """
    INSERT INTO sessions
    SELECT rev, id, agent, native_id, parent_id, key, ?, ?, ?, state, last_ts, row, ?, 0
    FROM old.sessions WHERE id = ?
"""
_COPY_CALL = """
    INSERT INTO calls
    SELECT rev, id, session_id, run_id, position, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, likeness, news,
        coalesce(?, row), ?
    FROM old.calls WHERE rev = ?
"""
_COPY_MESSAGE = """
    INSERT INTO messages
    SELECT rev, id, session_id, run_id, ?, role, ts, call_id, tool_name, parent_position, NULL, news, ?, ?,
        body_id, body_start, body_end, words
    FROM old.messages WHERE rev = ?
"""


def convert(db: sqlite3.Connection, now: int) -> Iterator[tuple[int, int]]:
    """Converts a session at a time. After each it yields how many are done, and how many there are."""
    for sql in _WHOLE_TABLES:
        db.execute(sql)
    forgotten = (
        forgotten_row(session_id, ts, now) for session_id, ts in db.execute("SELECT * FROM old.forgotten")
    )
    db.executemany("INSERT INTO forgotten VALUES (?, ?, ?)", forgotten)
    old, groups = OldStore(db, now), forks.groups(db)
    writer = Writer(db, 0, now)  # it writes only items and hidden rows, which take no rev
    session_ids = [session_id for (session_id,) in db.execute(_SESSION_IDS)]
    for done, session_id in enumerate(session_ids, 1):
        _convert_session(writer, session_id, old.session(session_id), groups.get(session_id, []))
        yield done, len(session_ids)
    for session_id, group in groups.items():
        if fork := old.session(session_id):
            for changes in forks.copies(db, fork, group):
                writer.changes(changes)
        yield len(session_ids), len(session_ids)
    for session_id in session_ids:
        _assign_calls(db, session_id)


def forgotten_row(session_id: str, until_ts: int, now: int) -> tuple[str, int, bool]:
    return (session_id, now, True) if until_ts == FOR_GOOD else (session_id, until_ts, False)


def _convert_session(writer: Writer, session_id: str, old: OldSession | None, fork_group: list[str]) -> None:
    db = writer.db
    items = {item.id: item for item in itemize.items_of(old)} if old else {}
    _copy_calls(db, session_id, items)
    _copy_messages(db, session_id, items)
    writer.changes(
        Changes({id_: item for id_, item in items.items() if not isinstance(item, CallItem | Text)})
    )

    packed = None
    if old:
        facts = itemize.session_facts(old.facts, items.values(), writer.now)
        facts.fork_group = fork_group
        facts.open_runs, facts.delegations = _open_runs(db, old), _delegations(db, old)
        packed = _pack(facts)
    for (text,) in db.execute("SELECT row FROM old.sessions WHERE id = ?", (session_id,)).fetchall():
        row = decode_row(Session, text)
        names = (row.host, row.cwd, row.title) if row else (None, None, None)
        db.execute(_COPY_SESSION, (*names, packed, session_id))


def _copy_calls(db: sqlite3.Connection, session_id: str, items: Mapping[str, Item]) -> None:
    waiting_ms = _waiting_ms(db, session_id)
    sql = "SELECT rev, id, row FROM old.calls WHERE id BETWEEN ? AND ? ORDER BY rev"
    for rev, call_id, text in db.execute(sql, id_range(session_id)).fetchall():
        item, row = items.get(call_id), decode_row(Call, text)
        version, task = (item.version, item.task) if isinstance(item, CallItem) else (None, None)
        if row:  # these fields are new in format 2
            command = itemize.command_of(row.family, row.summary)
            row.command, row.waiting_ms = (
                command.name if command else None,
                waiting_ms[call_id] if row.end_ts else 0,
            )
            row.queued_ms = (
                max(0, row.exec_ts - row.start_ts - row.waiting_ms) if row.exec_ts and row.end_ts else 0
            )
        shown = _call_columns(row) if row else (None,) * 12
        db.execute(_COPY_CALL, (version, task, *shown, item and _pack(item), rev))


def _call_columns(row: Call) -> tuple[object, ...]:
    background = (row.background.status, row.background.end_ts) if row.background else (None, None)
    times = (row.start_ts, row.exec_ts, row.end_ts, row.waiting_ms, row.queued_ms)
    return (
        row.name,
        row.family,
        row.command,
        row.status,
        *times,
        *background,
        msgspec.json.encode(row).decode(),
    )


def _waiting_ms(db: sqlite3.Connection, session_id: str) -> Counter[str | None]:
    """By call."""
    total: Counter[str | None] = Counter()
    sql = "SELECT row FROM old.runs WHERE session_id = ? AND row IS NOT NULL"
    for (text,) in db.execute(sql, (session_id,)).fetchall():
        for wait in run.waits if (run := decode_row(Run, text)) else ():
            total[wait.call_id] += (wait.end_ts or wait.start_ts) - wait.start_ts
    return total


def _copy_messages(db: sqlite3.Connection, session_id: str, items: Mapping[str, Item]) -> None:
    """A text is loaded by its row's place. If its key was in several runs, the item may have another."""
    sql = "SELECT rev, id, position, ts FROM old.messages WHERE id BETWEEN ? AND ? ORDER BY rev"
    for rev, message_id, place, ts in db.execute(sql, id_range(session_id)).fetchall():
        if isinstance(item := items.get(message_id), Text):
            item = item if item.turn_id else replace(item, place=place, ts=ts)  # a prompt stays at its turn
            db.execute(_COPY_MESSAGE, (item.place, item.version, _pack(item), rev))
        else:
            db.execute(_COPY_MESSAGE, (place, None, None, rev))


def _assign_calls(db: sqlite3.Connection, session_id: str) -> None:
    """Files each call under the run where the timeline will look for it. Copies can change that run."""
    if session := Loader(db).session(session_id):
        sql = "SELECT id, place, run_id FROM calls WHERE id BETWEEN ? AND ? AND item IS NOT NULL"
        for call_id, place, stored_id in db.execute(sql, id_range(session_id)).fetchall():
            if (run_id := session.run_ids[session.turns[session.index_at(place)].id]) != stored_id:
                db.execute("UPDATE calls SET run_id = ? WHERE id = ?", (run_id, call_id))


def _open_runs(db: sqlite3.Connection, session: OldSession) -> set[str]:
    sql = "SELECT id FROM runs WHERE session_id = ? AND status = 'open'"
    return {run_id for (run_id,) in db.execute(sql, (session.id,)) if run_id in session.runs}


def _delegations(db: sqlite3.Connection, session: OldSession) -> set[str]:
    is_active = "SELECT 1 FROM old.sessions WHERE id = ? AND state IN ('working', 'waiting')"
    return {
        call_id
        for call_id, spawn in session.facts.spawns.items()
        if call_id in session.calls and db.execute(is_active, (spawn.named or spawn.matched,)).fetchone()
    }
