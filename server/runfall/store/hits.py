"""Looks for a phrase in one message or title, and describes the match."""

import re
import sqlite3
from collections.abc import Iterator
from typing import Literal

import msgspec

from runfall.store import queries, rows
from runfall.store.bodies import Unpacker
from runfall.store.phrase import Phrase
from runfall.text import without_escapes

_CHARS_BEFORE = 40
_CHARS_AFTER = 120

Kind = Literal["title", "prompt", "reply", "input", "result", "command", "output", "error"]
HitRole = Literal["title", "user", "assistant", "tool_call"]

# By a message's notice, or else by its role.
_KINDS: dict[str, tuple[Kind, HitRole]] = {
    "user": ("prompt", "user"),
    "command": ("command", "user"),
    "output": ("output", "user"),
    "assistant": ("reply", "assistant"),
    "error": ("error", "assistant"),
    "tool_call": ("input", "tool_call"),
    "tool_result": ("result", "tool_call"),
}


class Hit(msgspec.Struct, kw_only=True):
    """A match in a message, in a call's input or result (which are messages too), or in a session's title."""

    session_id: str
    call_id: str | None
    message_id: str | None
    snippet: str
    match: tuple[int, int]  # where in the snippet, in code points
    role: HitRole
    tool_name: str | None
    ts: int
    session_title: str | None
    agent: str
    kind: Kind
    cwd: str | None = None
    line: int | None = None  # of a result, from 1
    first_prompt_id: str | None = None  # for a title


def in_title(db: sqlite3.Connection, session_id: str, phrase: Phrase) -> Hit | None:
    session = queries.session(db, session_id)
    match = phrase.find(session.title or "") if session else None
    if not session or not match:
        return None
    query = "SELECT id FROM messages WHERE session_id = ? AND role = 'user' AND +rev > 0 ORDER BY place, id"
    first_prompt = db.execute(f"{query} LIMIT 1", (session_id,)).fetchone()
    snippet, span = _snippet(match)
    return Hit(
        session_id=session_id,
        call_id=None,
        message_id=None,
        snippet=snippet,
        match=span,
        role="title",
        tool_name=None,
        ts=session.last_ts,
        session_title=session.title,
        agent=session.agent,
        kind="title",
        cwd=session.cwd,
        first_prompt_id=first_prompt[0] if first_prompt else None,
    )


def in_message(
    db: sqlite3.Connection, message_id: str, subject: str, phrase: Phrase, bodies: Unpacker
) -> Hit | None:
    """`subject` is a call's command or path, which makes a better snippet than the rest of its input."""
    message = rows.full_message(db, message_id, bodies)
    if not message or (message.notice or message.role) not in _KINDS:
        return None
    kind, role = _KINDS[message.notice or message.role]
    if kind == "input":
        texts = [subject, *_values(msgspec.json.decode(message.tool_input or "null")), message.tool_name]
    else:
        texts = [message.text]
    match = next(filter(None, (phrase.find(without_escapes(text)) for text in texts if text)), None)
    if not match or not (session := queries.session(db, message.session_id)):
        return None
    snippet, span = _snippet(match)
    return Hit(
        session_id=session.id,
        call_id=message.call_id,
        message_id=message.id,
        snippet=snippet,
        match=span,
        role=role,
        tool_name=message.tool_name,
        ts=message.ts,
        session_title=session.title,
        agent=session.agent,
        kind=kind,
        cwd=session.cwd,
        line=match.string.count("\n", 0, match.start()) + 1 if kind == "result" else None,
    )


def _values(decoded: object) -> Iterator[str]:
    """Yields the strings and numbers in JSON, at any depth."""
    pending = [decoded]
    while pending:
        match pending.pop():
            case dict(fields):
                pending += reversed(fields.values())
            case list(items):
                pending += reversed(items)
            case None | bool():
                pass
            case value:
                yield str(value)


def _snippet(match: re.Match[str]) -> tuple[str, tuple[int, int]]:
    text, (start, end) = match.string, match.span()
    before = _one_line(text[max(0, start - _CHARS_BEFORE) : start]).lstrip()
    before = f"…{before}" if start > _CHARS_BEFORE else before
    after = _one_line(text[end : end + _CHARS_AFTER]).rstrip()
    after = f"{after}…" if end + _CHARS_AFTER < len(text) else after
    found = _one_line(match[0])
    return before + found + after, (len(before), len(before) + len(found))


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text)
