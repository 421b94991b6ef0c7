"""Reads a session as a transcript: pages of messages, what changed in them, and its calls in order."""

import sqlite3
from typing import Literal, NamedTuple

from msgspec import Struct

from runfall.model import Call, Message
from runfall.store import queries
from runfall.store.queries import SUBTREE, Key, select
from runfall.store.totals import FAILED

Direction = Literal["next", "previous", "failure"]

_SUBTREE_RUNS = f"{SUBTREE} SELECT runs.id FROM subtree CROSS JOIN runs ON runs.session_id = subtree.id"


class Page(NamedTuple):
    """Messages, and whether the session has others before the first of them and after the last."""

    messages: list[Message]
    has_previous: bool
    has_next: bool

    def reversed(self) -> "Page":
        return Page(self.messages[::-1], self.has_next, self.has_previous)


class Pager(Struct, frozen=True):
    """Reads pages of one session's messages. `dialogue` is as for `queries.select_messages`."""

    db: sqlite3.Connection
    session_id: str
    dialogue: bool = False

    def after(self, start: Key | None, limit: int, *, backwards: bool = False) -> Page:
        """Returns the page that follows `start`, or else the first page."""
        found = self._read(start, limit + 1, backwards)
        return Page(found[:limit], start is not None, len(found) > limit)

    def around(self, middle: Key, limit: int, *, backwards: bool = False) -> Page:
        """Returns the page that has the message at `middle` in its middle."""
        found = self._read(middle, limit // 2 + 1, not backwards)
        before = found[: limit // 2][::-1]
        rest = self.after(key_of(found[0]) if found else None, limit - len(before), backwards=backwards)
        return Page(before + rest.messages, len(found) > len(before), rest.has_next)

    def _read(self, start: Key | None, limit: int, backwards: bool) -> list[Message]:
        return queries.messages(
            self.db, self.session_id, start, limit, backwards=backwards, dialogue=self.dialogue
        )


def key_of(message: Message) -> Key:
    return Key(message.index, message.id)


def run_start(db: sqlite3.Connection, session_id: str, run_id: str) -> Key | None:
    """Returns the key of a run's first message."""
    query = """
        SELECT place, id FROM messages WHERE session_id = ? AND run_id = ? AND +rev > 0
        ORDER BY place, id LIMIT 1
    """
    found = db.execute(query, (session_id, run_id)).fetchone()
    return Key(*found) if found else None


def dialogue_keys(db: sqlite3.Connection, session_id: str, run_ids: set[str] | None) -> list[Key]:
    """Returns the keys of a session's messages other than results, or of those in some of its runs."""
    query = """
        SELECT place, id, run_id FROM messages WHERE session_id = ? AND role != 'tool_result' AND +rev > 0
        ORDER BY place, id
    """
    found = db.execute(query, (session_id,))
    return [Key(place, id) for place, id, run_id in found if run_ids is None or run_id in run_ids]


def changed_messages(db: sqlite3.Connection, session_id: str, since: int, limit: int) -> list[Message]:
    # The plus keeps SQLite off the session's index: few rows are past `since`, and a session may be long.
    where = "rev > :since AND +session_id = :session ORDER BY rev LIMIT :limit"
    values = {"session": session_id, "since": since, "limit": limit}
    return queries.select_messages(db, where, values, dialogue=True)


def removed_messages(db: sqlite3.Connection, session_id: str, since: int) -> list[str]:
    """Returns the ids of the messages that were removed after `since`, and have not come back."""
    query = """
        SELECT id FROM removals WHERE rev > ? AND kind = 'messages' AND instr(id, ?) = 1
        AND NOT EXISTS (SELECT 1 FROM messages WHERE id = removals.id AND +rev > 0)
    """
    return [id for (id,) in db.execute(query, (since, session_id))]


def subagent_calls(db: sqlite3.Connection, session_id: str) -> list[Call]:
    """Returns the calls that deal with subagents, in the session and in its subagents at any depth."""
    return select(db, Call, f"run_id IN ({_SUBTREE_RUNS}) AND family = 'subagent'", {"session": session_id})


def last_reply_to(db: sqlite3.Connection, call: Call) -> str:
    """Returns the last reply of a call's background subagent, once that has finished.

    A subagent can be given more work later, so only the runs that overlap the call's own work count.
    """
    if not (call.child_session_id and call.background and call.background.status == "ok"):
        return ""
    where = """
        session_id = :child AND role = 'assistant' AND run_id IN (
            SELECT id FROM runs WHERE session_id = :child AND end_ts >= :start AND start_ts <= :end
        )
        ORDER BY place DESC, id DESC LIMIT 1
    """
    values = {"child": call.child_session_id, "start": call.start_ts, "end": call.background.end_ts}
    return "".join(reply.text or "" for reply in queries.select_messages(db, where, values, dialogue=True))


def neighbour(db: sqlite3.Connection, session_id: str, call: Call | None, to: Direction) -> Call | None:
    """Returns the call next to `call`, or without one the first or the last.

    Failures include those of subagents, and wrap around.
    """
    runs = _SUBTREE_RUNS if to == "failure" else "SELECT id FROM runs WHERE session_id = :session"
    beyond, order = ("<", "DESC") if to == "previous" else (">", "ASC")
    where = f"""
        run_id IN ({runs}) AND +rev > 0
        AND {FAILED if to == "failure" else 1} AND {f"(place, id) {beyond} (:order, :id)" if call else 1}
        ORDER BY place {order}, id {order} LIMIT :limit
    """
    start = Key(call.index, call.id)._asdict() if call else {}
    found = select(db, Call, where, {"session": session_id, "limit": 1, **start})
    if not found and call and to == "failure":
        return neighbour(db, session_id, None, to)
    return next(iter(found), None)
