"""Literal search in titles, prompts, replies, commands and paths. It scans, so ingestion keeps no index.

SQLite ignores case in ASCII only, and a function of our own would hold the interpreter's lock for the whole
scan. So the text becomes a GLOB pattern that lists each letter's cases, which SQLite matches by itself.
"""

import re
import sqlite3
import unicodedata
from typing import Any, Literal

from msgspec import Struct

from runfall.store.queries import Key

RECENT_SESSIONS = 30
_CHARS_BEFORE = 40
_CHARS_AFTER = 120
_SAME_LETTER = ("σςΣ", "iIİı")  # noqa: RUF001

_NEWEST = Key(2**63 - 1, "")

_HITS = """
SELECT m.ts AS ts, m.id AS id, m.session_id, m.call_id, m.role, m.tool_name, m.words
FROM {messages} AND +m.rev > 0 AND m.role IN ('user', 'assistant', 'tool_call')
AND (m.ts, m.id) < (:ts, :id)
AND EXISTS (SELECT 1 FROM sessions WHERE id = m.session_id AND row IS NOT NULL)
UNION ALL
SELECT last_ts, id, id, NULL, 'title', NULL, title
FROM {sessions}
WHERE ({title_matches}) AND (last_ts, id) < (:ts, :id)
ORDER BY ts DESC, id DESC LIMIT :limit
"""
_RECENT = f"(SELECT * FROM sessions ORDER BY last_ts DESC, id DESC LIMIT {RECENT_SESSIONS})"


class Hit(Struct, kw_only=True):
    """A match in a message, in a call (which is a message too), or in a session's title."""

    session_id: str
    call_id: str | None
    message_id: str | None
    snippet: str
    match: tuple[int, int]  # where in the snippet, in code points
    role: Literal["title", "user", "assistant", "tool_call"]
    tool_name: str | None
    ts: int
    session_title: str | None
    agent: str

    @property
    def key(self) -> Key:
        return Key(self.ts, self.message_id or self.session_id)


def search(db: sqlite3.Connection, text: str, limit: int, after: Key | None = None) -> list[Hit]:
    """The newest `limit` hits that are older than `after`."""
    forms = sorted({text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))})
    patterns = {f"p{nth}": p for nth, p in enumerate(p for form in forms for p in _patterns(form))}
    ts, id_ = after or _NEWEST
    values = {**patterns, "ts": ts, "id": id_, "limit": limit}

    def matches(column: str) -> str:
        return " OR ".join(f"{column} GLOB :{name}" for name in patterns)

    def scan(sessions: str, messages: str) -> list[Any]:
        messages = f"{messages} m.words IS NOT NULL AND ({matches('m.words')})"
        query = _HITS.format(sessions=sessions, messages=messages, title_matches=matches("title"))
        return db.execute(query, values).fetchall()

    # A common word fills the page from the latest sessions; only a rare one needs a pass over everything.
    rows = scan(_RECENT, f"{_RECENT} AS s CROSS JOIN messages AS m WHERE m.session_id = s.id AND")
    others = _last_activity_of_the_rest(db)
    if others is not None and (len(rows) < limit or rows[-1][0] <= others):
        rows = scan("sessions", "messages AS m WHERE")
    wanted = re.compile("|".join("".join(f"[{re.escape(_cases(c))}]" for c in form) for form in forms))
    return [_hit(db, row, wanted) for row in rows]


def _last_activity_of_the_rest(db: sqlite3.Connection) -> int | None:
    query = "SELECT last_ts FROM sessions ORDER BY last_ts DESC, id DESC LIMIT 1 OFFSET ?"
    row = db.execute(query, (RECENT_SESSIONS,)).fetchone()
    return int(row[0]) if row else None


def _patterns(text: str) -> list[str]:
    """GLOB patterns, one for each case of the first letter: SQLite scans fast for a letter, not a set."""
    rest = "".join(_one_of(_cases(char)) for char in text[1:])
    return [f"*{_one_of(first)}{rest}*" for first in _cases(text[0])]


def _one_of(chars: str) -> str:
    return f"[{chars}]" if len(chars) > 1 or chars in "*?[" else chars


def _cases(char: str) -> str:
    cases = {char, char.lower(), char.upper(), char.title(), char.casefold()}
    cases.update(*(letters for letters in _SAME_LETTER if char in letters))
    return "".join(sorted(case for case in cases if len(case) == 1))


def _hit(db: sqlite3.Connection, row: Any, wanted: re.Pattern[str]) -> Hit:
    ts, id_, session_id, call_id, role, tool_name, words = row
    query = "SELECT title, agent FROM sessions WHERE id = ?"
    title, agent = db.execute(query, (session_id,)).fetchone()
    start, end = match.span() if (match := wanted.search(words)) else (0, 0)
    before = _one_line(words[max(0, start - _CHARS_BEFORE) : start]).lstrip()
    before = f"…{before}" if start > _CHARS_BEFORE else before
    after = _one_line(words[end : end + _CHARS_AFTER]).rstrip()
    after = f"{after}…" if end + _CHARS_AFTER < len(words) else after
    return Hit(
        session_id=session_id,
        call_id=call_id,
        message_id=None if role == "title" else id_,
        snippet=before + words[start:end] + after,
        match=(len(before), len(before) + end - start),
        role=role,
        tool_name=tool_name,
        ts=ts,
        session_title=title,
        agent=agent,
    )


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text)
