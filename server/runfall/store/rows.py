"""Builds messages and full calls from their columns and bodies."""

import sqlite3
from collections.abc import Sequence
from typing import Any, TypeVar, get_args

import msgspec

from runfall import ids
from runfall.model import PREVIEW_CHARS, Alert, Call, FullCall, Message, Role, Run, Session
from runfall.store import set_aside
from runfall.store.bodies import Unpacker

Row = TypeVar("Row", Session, Run, Call, Alert)

MESSAGE_COLUMNS = (
    "rev, id, session_id, run_id, place, role, ts, call_id, tool_name, parent_place, notice, "
    "body_id, body_start, body_end, CAST(words AS BLOB)"
)
_LONGEST_CHAR = 4  # in bytes
_ROLES = frozenset(get_args(Role))


def id_range(session_id: str) -> tuple[str, str]:
    """For `id BETWEEN ? AND ?`: all rows of one session."""
    return session_id, session_id + "~"


def message(
    db: sqlite3.Connection, columns: Sequence[Any], bodies: Unpacker, *, full: bool
) -> Message | None:
    """Decodes one result of `SELECT MESSAGE_COLUMNS`, if it is readable. Only `full` gives the whole body."""
    rev, row_id, session_id, run_id, index, role, ts, call_id, tool, parent, notice, *body = columns
    frame, start, end, words = body
    if role not in _ROLES:
        set_aside.report(db, "messages", "role", row_id)
        return None
    text = None
    if frame is not None:
        limit = end if full else min(end, start + (PREVIEW_CHARS + 1) * _LONGEST_CHAR)
        content = bodies.read(frame, start, limit)
        text = None if content is None else content.decode(errors="ignore")
    elif words is not None and role != "tool_call":  # a call's words are only its command or path
        text = _decode_words(db, row_id, words)
    truncated = not full and text is not None and len(text) > PREVIEW_CHARS
    if text and truncated:
        text = text[:PREVIEW_CHARS]
    return Message(
        id=row_id,
        session_id=session_id,
        run_id=run_id,
        index=index,
        role=role,
        ts=ts,
        text=None if role == "tool_call" else text,
        call_id=call_id,
        tool_name=tool,
        tool_input=text if role == "tool_call" else None,
        parent_message_index=parent,
        truncated=truncated,
        notice=notice,
        rev=rev,
    )


def full_message(db: sqlite3.Connection, message_id: str, bodies: Unpacker | None = None) -> Message | None:
    query = f"SELECT {MESSAGE_COLUMNS} FROM messages WHERE id = ? AND +rev > 0 AND role IS NOT NULL"
    found = db.execute(query, (message_id,)).fetchone()
    return message(db, found, bodies or Unpacker(db), full=True) if found else None


def output(db: sqlite3.Connection, call: Call) -> str | None:
    """The end of what a running call has printed."""
    found = call.progress and db.execute("SELECT text FROM outputs WHERE id = ?", (call.id,)).fetchone()
    return str(found[0]) if isinstance(found, tuple) else None


def patch(db: sqlite3.Connection, call: Call) -> str | None:
    """The agent's own record of what a call changed."""
    found = db.execute("SELECT CAST(text AS BLOB) FROM patches WHERE id = ?", (call.id,)).fetchone()
    return found[0].decode(errors="replace") if found else None


def full_call(db: sqlite3.Connection, call: Call, bodies: Unpacker | None = None) -> FullCall:
    bodies = bodies or Unpacker(db)
    asked = full_message(db, ids.input_id(call.id), bodies)
    answered = full_message(db, ids.result_id(call.id), bodies)
    return FullCall(
        **msgspec.structs.asdict(call),
        input=msgspec.json.decode(asked.tool_input) if asked and asked.tool_input else None,
        result=answered.text if answered else None,
        output=output(db, call),
    )


def _decode_words(db: sqlite3.Connection, message_id: str, words: bytes) -> str:
    try:
        return words.decode()
    except UnicodeDecodeError:
        set_aside.report(db, "messages", "words", message_id)
        return words.decode(errors="replace")
