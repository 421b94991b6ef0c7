"""What the probe needs to know: which sessions may have a process, and which of their calls are open."""

import sqlite3
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from runfall import ids
from runfall.model import Call, Session
from runfall.store import queries, rows
from runfall.store.loader import Loader
from runfall.store.set_aside import decode_each
from runfall.timeline.items import Approval, CallItem
from runfall.timeline.session import SessionFacts

_decode_facts = msgspec.msgpack.Decoder(SessionFacts).decode
_decode_approval = msgspec.msgpack.Decoder(Approval).decode

_CHANGED = """
    WITH RECURSIVE above(id, parent_id, agent, may_run) AS (
        SELECT id, parent_id, agent,
            state != 'idle' OR last_ts >= :since OR instr(row, '"alive":true') OR instr(row, '"alive":null')
        FROM sessions
        WHERE facts IS NOT NULL AND rev > 0 AND id IN (
            SELECT id FROM sessions WHERE rev > :rev
            UNION SELECT session_id FROM calls WHERE :rev > 0 AND rev > :rev
                AND NOT (status = 'open' AND instr(row, '"progress":{')) -- only its progress is new
        )
        UNION SELECT s.id, s.parent_id, s.agent, may_run FROM above JOIN sessions s ON s.id = above.parent_id
    )
    SELECT id, agent, max(may_run) FROM above WHERE parent_id IS NULL GROUP BY id
    UNION ALL SELECT id, agent, 0 FROM removals WHERE rev > :rev AND kind = 'sessions'
"""
_MEMBERS = f"""{queries.SUBTREE}
    SELECT id, native_id, state != 'idle', last_ts, json_extract(row, '$.waiting_for')
    FROM sessions JOIN subtree USING (id)
"""
_OPEN_CALLS = """
    session_id = :session AND (end_ts IS NULL OR task IS NOT NULL)
    AND (status = 'open' OR (background_status = 'open' AND family != 'subagent'))
"""


class OpenCall(msgspec.Struct, frozen=True):
    """A call that has no result yet, or whose work goes on in the background."""

    row: Call
    session: str  # as events name it
    key: str
    native_sessions: tuple[str, str]  # the agent's own ids of its session and of the top-level one
    task: str | None
    input: Any
    approval: Approval | None


class Work(msgspec.Struct, frozen=True):
    """A top-level session, with what is open in it and in its subagents."""

    row: Session
    session: str  # as events name it
    last_ts: int
    has_open_run: bool
    calls: list[OpenCall]
    waiting_for: dict[str, str | None]  # of itself and of each subagent, by the agent's own id

    @property
    def is_open(self) -> bool:
        return self.has_open_run or bool(self.calls)


def changed_sessions(
    db: sqlite3.Connection, rev: int, agents: Collection[str], active_since: int
) -> dict[str, bool]:
    """The top-level sessions in which anything changed after `rev`, and whether each may have a process."""
    found = db.execute(_CHANGED, {"rev": rev, "since": active_since})
    return {session_id: bool(may_run) for session_id, agent, may_run in found if agent in agents}


def load_work(db: sqlite3.Connection, session_id: str, before: Work | None) -> Work | None:
    """`before` is the last answer for this session. It spares unpacking the same inputs again."""
    row, name = queries.session(db, session_id), _event_name(db, session_id)
    if row is None or name is None:
        return None
    inputs = {call.row.id: call.input for call in before.calls} if before else {}
    subtree = db.execute(_MEMBERS, {"session": session_id}).fetchall()
    calls = [
        call
        for member_id, native_id, *_ in subtree
        for call in _open_calls(db, member_id, (native_id, row.native_id), inputs)
    ]
    _, native_ids, are_open, last_times, reasons = zip(*subtree, strict=True)
    return Work(row, name, max(last_times), any(are_open), calls, dict(zip(native_ids, reasons, strict=True)))


def _open_calls(
    db: sqlite3.Connection, session_id: str, native_sessions: tuple[str, str], inputs: dict[str, Any]
) -> Iterator[OpenCall]:
    calls = {call.id: call for call in queries.select(db, Call, _OPEN_CALLS, {"session": session_id})}
    if not calls or (name := _event_name(db, session_id)) is None:
        return
    for stored in Loader(db).items(CallItem, calls):
        item = stored.item
        assert isinstance(item, CallItem)
        row = calls[item.id]
        tool_input = inputs.get(row.id) or rows.full_call(db, row).input
        yield OpenCall(row, name, item.key, native_sessions, item.task, tool_input, _approval(db, row.id))


def _event_name(db: sqlite3.Connection, session_id: str) -> str | None:
    """The `session` field of this session's events."""
    found = db.execute("SELECT id, facts FROM sessions WHERE id = ? AND facts IS NOT NULL", (session_id,))
    decoded = decode_each(db, "sessions", "facts", _decode_facts, found.fetchall())
    return next((facts.native_id for facts, _ in decoded), None)


def _approval(db: sqlite3.Connection, call_id: str) -> Approval | None:
    sql = "SELECT id, item FROM session_items WHERE id = ? AND item IS NOT NULL"
    found = db.execute(sql, (ids.approval_id(call_id),)).fetchall()
    return next((item for item, _ in decode_each(db, "session_items", "item", _decode_approval, found)), None)
