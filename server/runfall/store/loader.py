"""Loads what the timeline has folded before. It implements `timeline.changes.StateLoader`."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import msgspec

from runfall.ids import session_of
from runfall.model import Alert, Call, Run, Session
from runfall.store import queries
from runfall.store.rows import id_range
from runfall.store.schema import LISTED
from runfall.store.set_aside import decode_each
from runfall.timeline.changes import Forgotten, Stored
from runfall.timeline.items import CallItem, Copyable, Request, SessionItem, Text, Tokens, Turn, TurnEnd
from runfall.timeline.run import CachedRun, CallState
from runfall.timeline.session import PRELUDE, CachedSession, Extent, SessionFacts
from runfall.timeline.sorted_list import FOREVER

SAMPLES = 20

_UNSETTLED = "session_id = ? AND (end_ts IS NULL OR task IS NOT NULL)"  # as in the index `calls_unsettled`
_decode_call = msgspec.json.Decoder(Call).decode
_decode_run = msgspec.json.Decoder(Run).decode
_decode_facts = msgspec.msgpack.Decoder(SessionFacts).decode
_decode_session_item = msgspec.msgpack.Decoder(SessionItem).decode


class ItemTable(NamedTuple):
    name: str
    is_copy: str
    has_place_index: bool


ITEM_TABLES: dict[type[Copyable], ItemTable] = {
    Text: ItemTable("messages", "rev < 0", True),
    CallItem: ItemTable("calls", "rev < 0", False),
    TurnEnd: ItemTable("turn_ends", "is_copy", True),
    Request: ItemTable("requests", "is_copy", False),
}
_DECODERS = {kind: msgspec.msgpack.Decoder(kind).decode for kind in ITEM_TABLES}


class Loader:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def session(self, session_id: str) -> CachedSession | None:
        db = self._db
        sql = "SELECT id, facts FROM sessions WHERE id = ? AND facts IS NOT NULL"
        if not (found := db.execute(sql, (session_id,)).fetchall()):
            return None
        row = (stored_row := queries.session(db, session_id)) and msgspec.structs.replace(stored_row, rev=0)
        facts = next((each for each, _ in decode_each(db, "sessions", "facts", _decode_facts, found)), None)
        sql = "SELECT id, item FROM session_items WHERE id BETWEEN ? AND ? AND item IS NOT NULL"
        found = db.execute(sql, id_range(session_id)).fetchall()
        items = [each for each, _ in decode_each(db, "session_items", "item", _decode_session_item, found)]
        stored = self._select(CallItem, f"{_UNSETTLED} AND task IS NOT NULL", session_id)
        launches = [each.item for each in stored if isinstance(each.item, CallItem)]
        sql = "SELECT id FROM runs WHERE session_id = ? AND row IS NOT NULL ORDER BY idx"
        run_ids, known = self._column(sql, session_id), {session_id + PRELUDE, *(each.id for each in items)}
        items += filter(None, (self._rebuilt_turn(each) for each in run_ids if each not in known))

        session = CachedSession(session_id, facts or self._rebuilt_facts(session_id, row), items, launches)
        session.row, session.alerts, session.is_stored = row, self.alerts(session_id), True
        session.run_order = [each for each in run_ids if each in session.run_ids]
        return session

    def alerts(self, session_id: str) -> dict[str, Alert]:
        where = "session_id = :session AND end_ts IS NULL"
        alerts = queries.select(self._db, Alert, where, {"session": session_id})
        return {alert.id: msgspec.structs.replace(alert, rev=0) for alert in alerts}

    def forgotten(self, session_id: str) -> Forgotten | None:
        sql = "SELECT until_ts, for_good FROM forgotten WHERE session_id = ?"
        found = self._db.execute(sql, (session_id,)).fetchone()
        return Forgotten(found[0], bool(found[1])) if found else None

    def run(self, run_id: str) -> CachedRun:
        sql = "SELECT id, CAST(row AS BLOB), live FROM runs WHERE id = ? AND row IS NOT NULL"
        found = self._db.execute(sql, (run_id,))
        for row, (_, _, live) in decode_each(self._db, "runs", "row", _decode_run, found.fetchall()):
            return CachedRun(run_id, row, bool(live))
        return CachedRun(run_id)

    def calls(self, run_id: str) -> Iterator[tuple[Stored, CallState]]:
        sql = "SELECT id, CAST(row AS BLOB), live FROM calls WHERE run_id = ? AND row IS NOT NULL"
        found = decode_each(
            self._db, "calls", "row", _decode_call, self._db.execute(sql, (run_id,)).fetchall()
        )
        states = {row.id: CallState(row, bool(live)) for row, (_, _, live) in found}
        for stored in self._select(CallItem, "run_id = ?", run_id):
            yield stored, states.get(stored.item.id) or CallState()

    def items(self, kind: type[Copyable], item_ids: Collection[str]) -> Iterable[Stored]:
        return self._select(kind, "id = listed", msgspec.json.encode(list(item_ids)).decode(), join=LISTED)

    def items_between(self, kind: type[Copyable], session_id: str, first: int, last: int) -> Iterable[Stored]:
        if ITEM_TABLES[kind].has_place_index:
            return self._select(kind, "session_id = ? AND place BETWEEN ? AND ?", session_id, first, last)
        return self._select(
            kind, "id BETWEEN ? AND ? AND place BETWEEN ? AND ?", *id_range(session_id), first, last
        )

    def outdated(self, kind: type[Copyable], session_id: str, version: int) -> Iterable[Stored]:
        return self._select(kind, "id BETWEEN ? AND ? AND version != ?", *id_range(session_id), version)

    def linked(self, link_key: str, ending: str) -> Iterable[str]:
        sql = "SELECT id FROM session_items WHERE link_key = ? AND substr(id, ?, ?) = ?"
        return self._column(sql, link_key, -len(ending), len(ending), ending)

    def children(self, session_id: str, active_since: int) -> Iterable[str]:
        sql = "SELECT id FROM sessions WHERE parent_id = ? AND (last_ts >= ? OR state != 'idle')"
        return self._column(sql, session_id, active_since)

    def text_start(self, message_id: str, chars: int) -> str:
        sql = "SELECT substr(words, 1, ?) FROM messages WHERE id = ? AND words IS NOT NULL"
        return "".join(self._column(sql, chars, message_id))

    def unsettled_calls(self, session_id: str) -> Iterable[str]:
        return self._column(f"SELECT id FROM calls WHERE {_UNSETTLED} AND +rev > 0", session_id)

    def durations(self, signature_key: str) -> Iterable[tuple[str, int, int]]:
        sql = """
            SELECT id, start_ts, coalesce(background_end_ts, end_ts) - start_ts - waiting_ms - queued_ms
            FROM calls WHERE signature_key = ? ORDER BY place DESC LIMIT ?
        """
        return self._db.execute(sql, (signature_key, SAMPLES)).fetchall()

    def sessions_to_revisit(self, active_since: int) -> Iterable[str]:
        sql = """
            SELECT id FROM sessions
            WHERE state IN ('working', 'waiting') OR last_ts >= ? OR needs_sweep OR instr(row, '"alive":true')
            UNION SELECT session_id FROM alerts WHERE end_ts IS NULL
        """
        return self._column(sql, active_since)

    def _select(self, kind: type[Copyable], where: str, *values: object, join: str = "") -> list[Stored]:
        if kind is Request:
            return self._requests(f"{join} requests WHERE {where}", values)
        table = ITEM_TABLES[kind]
        sql = f"SELECT id, item, {table.is_copy} FROM {join} {table.name} WHERE {where} AND item IS NOT NULL"
        found = decode_each(
            self._db, table.name, "item", _DECODERS[kind], self._db.execute(sql, values).fetchall()
        )
        return [Stored(item, bool(is_copy)) for item, (_, _, is_copy) in found]

    def _requests(self, source: str, values: tuple[object, ...]) -> list[Stored]:
        sql = f"""
            SELECT is_copy, id, version, place, ts, model, output_tokens, input_tokens, cache_read_tokens,
                cache_write_tokens, coalesce(nanodollars, 0), nanodollars IS NOT NULL
            FROM {source}
        """
        return [
            Stored(Request(request_id, version, place, ts, Tokens(*tokens), model), bool(is_copy))
            for is_copy, request_id, version, place, ts, model, *tokens in self._db.execute(sql, values)
        ]

    def _rebuilt_turn(self, run_id: str) -> Turn | None:
        """Stands in for a turn that was unreadable, so that its run keeps its items."""
        row = self.run(run_id).row
        sql = "SELECT min(place) FROM messages WHERE session_id = ? AND run_id = ?"
        (place,) = self._column(sql, session_of(run_id), run_id)
        if row is None or place is None:
            return None
        return Turn(run_id, 0, place, row.start_ts, bool(row.user_prompt), prompt=row.user_prompt)

    def _rebuilt_facts(self, session_id: str, row: Session | None) -> SessionFacts:
        """Stands in for facts that were unreadable, as far as the other tables tell them."""
        sql = "SELECT agent, native_id, last_ts FROM sessions WHERE id = ?"
        agent, native_id, last_ts = self._db.execute(sql, (session_id,)).fetchone()
        requests = (each for each in self.items_between(Request, session_id, 0, FOREVER) if not each.is_copy)
        tokens = (each.item.tokens for each in requests if isinstance(each.item, Request))
        open_runs = self._column("SELECT id FROM runs WHERE session_id = ? AND status = 'open'", session_id)
        return SessionFacts(
            agent,
            native_id,
            version=0,
            extent=Extent(last_ts=last_ts, shown=last_ts > 0),
            tokens=reduce(Tokens.plus, tokens, Tokens()),
            heard_ts=last_ts,
            open_runs=set(open_runs),
            launchers={row.parent_call_id: 0} if row and row.parent_call_id else {},
        )

    def _column(self, sql: str, *values: object) -> list[Any]:
        return [value for (value,) in self._db.execute(sql, values)]
