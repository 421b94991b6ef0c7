"""Writes changes inside one transaction, giving each changed row the next `rev`."""

import sqlite3
from collections.abc import Collection, Iterable

import msgspec

from runfall.ids import session_of
from runfall.model import KINDS, Alert, Call, Run, Session
from runfall.store import bodies
from runfall.store.rows import id_range
from runfall.timeline.records import Changes, Gone, MessageChange

_PROSE = ("user", "assistant")  # kept as plain text, for search
_json = msgspec.json.Encoder().encode
_pack = msgspec.msgpack.Encoder().encode

Columns = tuple[object, ...]

# Without an adapter, sqlite3 raises and swallows an exception for each such value that it binds.
sqlite3.register_adapter(type(None), lambda _: None)
sqlite3.register_adapter(bytes, bytes)

_PUT_CALL = "INSERT OR REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_PUT_MESSAGE = "INSERT OR REPLACE INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_PUT_MESSAGE_KEEPING_BODY = """
    INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL, NULL)
    ON CONFLICT (id) DO UPDATE SET rev = excluded.rev, run_id = excluded.run_id, position = excluded.position,
        ts = excluded.ts, tool_name = excluded.tool_name, parent_position = excluded.parent_position,
        news = excluded.news
"""


class Writer:
    def __init__(self, db: sqlite3.Connection, rev: int, now: int) -> None:
        self.db = db
        self.rev = rev
        self.now = now

    def next_rev(self) -> int:
        self.rev += 1
        return self.rev

    def _unshown_rev(self, table: str) -> int:
        """Below every cursor: there is no row to send."""
        (lowest,) = self.db.execute(f"SELECT min(rev) FROM {table}").fetchone()
        return int(min(lowest or 0, 0)) - 1

    def changes(self, changes: Changes) -> None:
        db = self.db
        for gone in changes.gone:
            self.remove(gone)
        for session_id in changes.relinked:
            self.send_again(session_id)
        for session, changed in changes.sessions.items():
            facts = _pack(session.facts)
            if session.row and changed:
                self.session(session.row, facts)
            elif session.row:
                db.execute("UPDATE sessions SET facts = ? WHERE id = ?", (facts, session.id))
            else:
                known = (session.id, session.facts.agent, session.facts.native_id, session.parent_id, facts)
                sql = "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, NULL, ?, 'idle', 0, NULL, ?)"
                db.execute(sql, (self._unshown_rev("sessions"), *known))
        self._runs(changes)
        self._calls(changes)
        self.messages(changes.messages.values())
        for alert in changes.alerts.values():
            self.alert(alert)
        self._execute_each("INSERT OR IGNORE INTO tokens VALUES (?, ?)", changes.tokens)

    def _runs(self, changes: Changes) -> None:
        for run, changed in changes.runs.items():
            facts = _pack(run.facts)
            if run.row and changed:
                self.run(run.row, run.news, facts)
            elif run.row:
                self.db.execute("UPDATE runs SET facts = ? WHERE id = ?", (facts, run.id))
            else:  # a fork finds the run that it shares by the time of its prompt
                ts = run.facts.prompt_ts
                sql = "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, 0, 'ok', ?, ?, 0, 0, NULL, ?)"
                self.db.execute(sql, (self._unshown_rev("runs"), run.id, session_of(run.id), ts, ts, facts))
        turns = [(session_of(turn.id), turn.id, _pack(turn)) for turn in changes.turns.values()]
        self._execute_each("INSERT OR REPLACE INTO turns VALUES (?, ?, ?)", turns)

    def _calls(self, changes: Changes) -> None:
        rows, facts = [], []
        for call, changed in changes.calls.items():
            if call.row and changed:
                rows.append(self._call_columns(call.row, call.news, call.likeness, _pack(call.facts)))
            else:
                facts.append((_pack(call.facts), call.id))
        self._execute_each(_PUT_CALL, rows)
        self._execute_each("UPDATE calls SET facts = ? WHERE id = ?", facts)

    def _call_columns(self, row: Call, news: bool, likeness: str | None, facts: bytes | None) -> Columns:
        columns = (row.id, row.session_id, row.run_id, row.index, likeness, int(news))
        return self.next_rev(), *columns, _json(row).decode(), facts

    def _execute_each(self, sql: str, rows: Collection[Columns]) -> None:
        if rows:  # even with none, a statement lets another thread take the interpreter
            self.db.executemany(sql, rows)

    def session(self, row: Session, facts: bytes | None = None) -> None:
        columns = (row.id, row.agent, row.native_id, row.key, row.parent_session_id, row.state, row.last_ts)
        sql = "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.db.execute(sql, (self.next_rev(), *columns, _json(row).decode(), facts))

    def run(self, row: Run, news: bool, facts: bytes | None = None) -> None:
        columns = (
            row.id,
            row.session_id,
            row.idx,
            row.status,
            row.start_ts,
            row.end_ts,
            row.call_count,
            news,
        )
        sql = "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.db.execute(sql, (self.next_rev(), *columns, _json(row).decode(), facts))

    def call(self, row: Call, news: bool, likeness: str | None = None, facts: bytes | None = None) -> None:
        self.db.execute(_PUT_CALL, self._call_columns(row, news, likeness, facts))

    def alert(self, row: Alert) -> None:
        sql = "INSERT OR REPLACE INTO alerts VALUES (?, ?, ?, ?, ?)"
        self.db.execute(sql, (self.next_rev(), row.id, row.session_id, row.end_ts, _json(row).decode()))

    def messages(self, changes: Iterable[MessageChange]) -> None:
        ordered = sorted(changes, key=lambda change: change.row.index)
        contents: dict[str, dict[str, bytes]] = {}
        for change in ordered:
            row, body = change.row, change.body
            if body and row.role not in _PROSE:
                contents.setdefault(row.session_id, {})[row.id] = body.content
        slices = {session_id: bodies.pack(self.db, session_id, each) for session_id, each in contents.items()}
        with_body: list[Columns] = []
        without = []
        for change in ordered:
            row, body = change.row, change.body
            columns = (self.next_rev(), row.id, row.session_id, row.run_id, row.index, row.role, row.ts)
            links = (row.call_id, row.tool_name, row.parent_message_index, int(change.news))
            if body is None:
                without.append((*columns, *links))
            elif row.role in _PROSE:
                with_body.append((*columns, *links, None, None, None, body.content.decode()))
            else:
                with_body.append((*columns, *links, *slices[row.session_id][row.id], body.words))
        self._execute_each(_PUT_MESSAGE, with_body)
        self._execute_each(_PUT_MESSAGE_KEEPING_BODY, without)

    def remove(self, gone: Gone) -> None:
        """Leaves a tombstone, unless the row never got here. A row that comes back outranks it."""
        if self.db.execute(f"DELETE FROM {gone.kind} WHERE id = ?", (gone.id,)).rowcount:
            tombstone = (self.next_rev(), gone.kind, gone.id, gone.agent, " ".join(gone.lineage), self.now)
            self.db.execute("INSERT OR REPLACE INTO removals VALUES (?, ?, ?, ?, ?, ?)", tombstone)

    def send_again(self, session_id: str) -> None:
        """Put a subagent's rows past every cursor: those who watch its new parent have not had them."""
        for member in self.family(session_id):
            for table in KINDS:
                sql = f"SELECT rev FROM {table} WHERE id BETWEEN ? AND ? AND +rev > 0 ORDER BY rev"
                moves = [
                    (self.next_rev(), rev) for (rev,) in self.db.execute(sql, id_range(member)).fetchall()
                ]
                self.db.executemany(f"UPDATE {table} SET rev = ? WHERE rev = ?", moves)

    def family(self, session_id: str) -> list[str]:
        """A session and all below it."""
        sql = """
            WITH RECURSIVE family (id) AS (
                VALUES (?) UNION SELECT sessions.id FROM family CROSS JOIN sessions ON parent_id = family.id
            ) SELECT id FROM family
        """
        return [member for (member,) in self.db.execute(sql, (session_id,))]
