"""Writes changes inside one transaction, giving each changed row the next `rev`."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count
from operator import attrgetter

import msgspec

from runfall.ids import session_of
from runfall.model import KINDS, Alert, Call, Kind, Run, Session
from runfall.store import bodies, queries
from runfall.store.loader import ITEM_TABLES
from runfall.store.rows import id_range
from runfall.timeline.bodies import BodyFrame
from runfall.timeline.changes import CallChange, Changes, MessageChange, Tombstone
from runfall.timeline.items import CallItem, Copyable, Item, Request, Text, TurnEnd
from runfall.timeline.session import CachedSession

_PROSE = ("user", "assistant")  # kept as plain text, for search
_json = msgspec.json.Encoder().encode
_pack = msgspec.msgpack.Encoder().encode

Columns = tuple[object, ...]

# sqlite3 looks for an adapter for each None or bytes that it binds, and without one raises an exception.
sqlite3.register_adapter(type(None), {None: None}.get)
sqlite3.register_adapter(bytes, bytes)
# SQLite stores this as NULL, and it needs no adapter. That saves a fifth of writing a call or a message.
# With `value or _NULL`, an empty value becomes NULL too.
_NULL = float("nan")

_PUT_MESSAGE_KEEPING_BODY = """
    INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL, NULL)
    ON CONFLICT (id) DO UPDATE SET rev = excluded.rev, run_id = excluded.run_id, place = excluded.place,
        role = excluded.role, ts = excluded.ts, tool_name = excluded.tool_name,
        parent_place = excluded.parent_place, notice = excluded.notice, live = excluded.live,
        version = coalesce(excluded.version, version), item = coalesce(excluded.item, item)
"""


class Writer:
    def __init__(self, db: sqlite3.Connection, rev: int, now: int) -> None:
        self.db = db
        self.rev = rev
        self.now = now

    def next_rev(self) -> int:
        self.rev += 1
        return self.rev

    def changes(self, changes: Changes) -> None:
        for tombstone in changes.tombstones:
            self.tombstone(tombstone)
        for session_id in changes.relinked:
            self.send_again(session_id)
        for message_id in changes.deleted_messages:
            self.delete("messages", message_id)
        for item in changes.deleted.values():
            table = ITEM_TABLES[type(item)].name if isinstance(item, Copyable) else "session_items"
            self.db.execute(f"DELETE FROM {table} WHERE id = ?", (item.id,))
            if type(item) is CallItem:
                self.db.execute("DELETE FROM patches WHERE id = ?", (item.id,))
        self._put("forgotten", [(session_id, *each) for session_id, each in changes.forgotten.items()])

        for session, has_new_row in changes.sessions.items():
            self._session_state(session, has_new_row)
        for run in changes.runs.values():
            if run.row:
                self.run(run.row, run.live)
            else:
                self.delete("runs", run.id)
        self._calls(changes.calls.values())
        self.messages(changes.messages.values(), changes.items, changes.frames)
        self._items(changes)
        for call_id, text in changes.outputs.items():
            self.output(call_id, text)
        self.patches(changes.patches)
        for alert in changes.alerts.values():
            self.alert(alert)

    def session(self, row: Session, facts: bytes | None = None, needs_sweep: bool = False) -> None:
        names = (
            row.id,
            row.agent,
            row.native_id,
            row.parent_session_id,
            row.key,
            row.host,
            row.cwd,
            row.title,
        )
        state = (row.state, row.last_ts, _json(row).decode(), facts, needs_sweep)
        self._put("sessions", [(self.next_rev(), *names, *state)])

    def run(self, row: Run, live: bool) -> None:
        columns = (
            row.id,
            row.session_id,
            row.idx,
            row.status,
            row.start_ts,
            row.end_ts,
            row.call_count,
            live,
        )
        self._put("runs", [(self.next_rev(), *columns, _json(row).decode())])

    def call(self, row: Call, live: bool) -> None:
        """Writes a call that another machine sent, and that therefore has no item."""
        where = (row.id, row.session_id, row.run_id, row.index, None, None)
        self._put("calls", [(self.next_rev(), *where, *_shown_columns(row, None, live), None)])

    def output(self, call_id: str, text: str | None) -> None:
        if text is None:
            self.db.execute("DELETE FROM outputs WHERE id = ?", (call_id,))
        else:
            self._put("outputs", [(call_id, text)])

    def patches(self, by_call: Mapping[str, str]) -> None:
        self._put("patches", list(by_call.items()))

    def alert(self, row: Alert) -> None:
        if self.db.execute("SELECT 1 FROM dismissed_alerts WHERE id = ?", (row.id,)).fetchone():
            return
        columns = (row.id, row.session_id, row.start_ts, row.end_ts, _json(row).decode())
        self._put("alerts", [(self.next_rev(), *columns)])

    def dismiss(self, alert_id: str) -> None:
        """Ends an alert for good, although its rule or its machine may still hold it to be in force."""
        row = queries.alert(self.db, alert_id)
        if row and row.end_ts is None:
            self.alert(msgspec.structs.replace(row, end_ts=max(row.start_ts, self.now), rev=0))
            self._put("dismissed_alerts", [(alert_id,)])

    def messages(
        self, changes: Iterable[MessageChange], items: Mapping[str, Item], frames: Mapping[str, BodyFrame]
    ) -> None:
        ordered = sorted(changes, key=attrgetter("row.index"))
        replaced = bodies.release(self.db, [each.row.id for each in ordered if each.body])
        packed = {each.row.id: each.body for each in ordered if each.body and each.row.role not in _PROSE}
        slices = bodies.put(self.db, packed, frames, replaced)
        hidden_revs = self._hidden_revs("messages")
        with_body: list[Columns] = []
        without: list[Columns] = []
        for change in ordered:
            row, body = change.row, change.body
            item = items.get(row.id)
            columns = (
                next(hidden_revs) if change.hidden else self.next_rev(),
                row.id,
                row.session_id,
                row.run_id,
                row.index,
                row.role,
                row.ts,
                row.call_id or _NULL,
                row.tool_name or _NULL,
                _NULL if row.parent_message_index is None else row.parent_message_index,
                row.notice or _NULL,
                1 if change.live else 0,
                item.version if item else _NULL,
                _pack(item) if item else _NULL,
            )
            if body is None:
                without.append(columns)
            elif row.role in _PROSE:
                with_body.append((*columns, _NULL, _NULL, _NULL, body.content.decode()))
            else:
                with_body.append((*columns, *slices[row.id], body.words or _NULL))
        self._put("messages", with_body)
        self._execute_each(_PUT_MESSAGE_KEEPING_BODY, without)

    def tombstone(self, gone: Tombstone) -> None:
        """Records a removal. Call this before the row is deleted or hidden."""
        if self.db.execute(f"SELECT 1 FROM {gone.kind} WHERE id = ? AND +rev > 0", (gone.id,)).fetchone():
            columns = (gone.kind, gone.id, gone.agent, " ".join(gone.lineage), self.now)
            self._put("removals", [(self.next_rev(), *columns)])

    def delete(self, kind: Kind, row_id: str) -> None:
        if kind == "messages":
            bodies.release(self.db, [row_id])
        self.db.execute(f"DELETE FROM {kind} WHERE id = ?", (row_id,))

    def send_again(self, session_id: str) -> None:
        """Gives a subagent's rows new revs, so that subscribers to its new parent receive them."""
        for member in self.subtree(session_id):
            for table in KINDS:
                sql = f"SELECT rev FROM {table} WHERE id BETWEEN ? AND ? AND +rev > 0 ORDER BY rev"
                revs = self.db.execute(sql, id_range(member)).fetchall()
                moves = [(self.next_rev(), rev) for (rev,) in revs]
                self._execute_each(f"UPDATE {table} SET rev = ? WHERE rev = ?", moves)

    def name_own_sessions(self, host: str | None) -> None:
        """Sets `host` on the sessions that were read here and stored under another name, or none."""
        for row in queries.select(
            self.db, Session, "facts IS NOT NULL AND host IS NOT :host", {"host": host}
        ):
            text = _json(msgspec.structs.replace(row, host=host, rev=0)).decode()
            sql = "UPDATE sessions SET rev = ?, host = ?, row = ? WHERE id = ?"
            self.db.execute(sql, (self.next_rev(), host, text, row.id))

    def subtree(self, session_id: str) -> list[str]:
        """The ids of a session and of its subagents at any depth."""
        found = self.db.execute(f"{queries.SUBTREE} SELECT id FROM subtree", {"session": session_id})
        return [member for (member,) in found]

    def _session_state(self, session: CachedSession, has_new_row: bool) -> None:
        facts = session.facts
        stored = (_pack(facts), bool(facts.reread and facts.reread.ranges))
        if session.row is None:
            names = (session.id, facts.agent, facts.native_id, session.parent_id, None, None, None, None)
            state = ("idle", facts.extent.last_ts, None)
            self._put("sessions", [(next(self._hidden_revs("sessions")), *names, *state, *stored)])
        elif has_new_row:
            self.session(session.row, *stored)
        else:
            self.db.execute(
                "UPDATE sessions SET facts = ?, needs_sweep = ? WHERE id = ?", (*stored, session.id)
            )

    def _calls(self, changes: Iterable[CallChange]) -> None:
        hidden_revs, rows = self._hidden_revs("calls"), []
        for change in changes:
            item, row = change.item, change.row
            rev = self.next_rev() if row else next(hidden_revs)
            where = (
                item.id,
                session_of(item.id),
                change.run_id,
                item.place,
                item.version,
                item.task or _NULL,
            )
            shown = _shown_columns(row, change.signature_key, change.live) if row else (None,) * 14
            rows.append((rev, *where, *shown, _pack(item)))
        self._put("calls", rows)

    def _items(self, changes: Changes) -> None:
        """Writes the items that did not go with a changed row."""
        calls: list[Columns] = []
        texts: list[Columns] = []
        ends: list[Columns] = []
        requests: list[Columns] = []
        others: list[Columns] = []
        for item in changes.items.values():
            if type(item) is CallItem:
                if item.id not in changes.calls:
                    calls.append((item.version, item.task, _pack(item), item.id))
            elif type(item) is Text:
                if item.id not in changes.messages:
                    texts.append((item.version, _pack(item), item.id))
            elif type(item) is Request:
                requests.append(_request_columns(item, item.id in changes.copies))
            elif type(item) is TurnEnd:
                is_copy = int(item.id in changes.copies)
                ends.append((item.id, session_of(item.id), item.place, is_copy, item.version, _pack(item)))
            else:
                others.append((item.id, item.link_key, _pack(item)))
        self._execute_each("UPDATE calls SET version = ?, task = ?, item = ? WHERE id = ?", calls)
        self._execute_each("UPDATE messages SET version = ?, item = ? WHERE id = ?", texts)
        self._put("turn_ends", ends)
        self._put("requests", requests)
        self._put("session_items", others)

    def _hidden_revs(self, table: str) -> Iterator[int]:
        """Unused negative revs, for rows that are not shown."""
        (lowest,) = self.db.execute(f"SELECT min(rev) FROM {table}").fetchone()
        yield from count(min(lowest or 0, 0) - 1, -1)

    def _put(self, table: str, rows: list[Columns]) -> None:
        if rows:
            self.db.executemany(
                f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows
            )

    def _execute_each(self, sql: str, rows: Collection[Columns]) -> None:
        if rows:  # even an empty `executemany` releases the GIL, and getting it back can be slow
            self.db.executemany(sql, rows)


def _shown_columns(row: Call, signature_key: str | None, live: bool) -> Columns:
    background = row.background
    return (
        row.name,
        row.family,
        row.command or _NULL,
        row.status,
        row.start_ts,
        row.exec_ts or _NULL,
        row.end_ts,
        row.waiting_ms,
        row.queued_ms,
        background.status if background else _NULL,
        background.end_ts if background else _NULL,
        signature_key or _NULL,
        1 if live else 0,
        _json(row).decode(),
    )


def _request_columns(item: Request, is_copy: bool) -> Columns:
    tokens = item.tokens
    counts = (tokens.input, tokens.output, tokens.cache_read, tokens.cache_write)
    cost = tokens.nanodollars if tokens.priced else _NULL
    return item.id, item.place, int(is_copy), item.version, item.ts, item.model, *counts, cost
