"""Answers the timeline's questions about what it has folded before."""

import sqlite3
from collections.abc import Iterable
from typing import Any

import msgspec

from runfall.model import Alert, Call, Run, Session
from runfall.store.bodies import Unpacker
from runfall.store.corruption import stored
from runfall.timeline.call_rows import sample
from runfall.timeline.facts import CallFacts, RunFacts, SessionFacts, Turn
from runfall.timeline.records import Body, CallRecord, RunRecord, Sample, SessionRecord

SAMPLES = 20

_session = stored(msgspec.json.Decoder(Session).decode)
_run = stored(msgspec.json.Decoder(Run).decode)
_call = stored(msgspec.json.Decoder(Call).decode)
_alert = stored(msgspec.json.Decoder(Alert).decode)
_session_facts = stored(msgspec.msgpack.Decoder(SessionFacts).decode)
_run_facts = stored(msgspec.msgpack.Decoder(RunFacts).decode)
_call_facts = stored(msgspec.msgpack.Decoder(CallFacts).decode)
_turn = stored(msgspec.msgpack.Decoder(Turn).decode)


class StoredPast:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def session(self, session_id: str) -> SessionRecord | None:
        sql = "SELECT row, facts FROM sessions WHERE id = ? AND facts IS NOT NULL"
        found = self._db.execute(sql, (session_id,)).fetchone()
        if found is None:
            return None
        row, facts = found
        turns = self._column("SELECT facts FROM turns WHERE session_id = ?", session_id)
        shown = "SELECT id FROM runs WHERE session_id = ? AND idx > 0 ORDER BY idx"
        return SessionRecord(
            session_id,
            _session_facts(facts),
            row=_session(row) if row else None,
            turns=list(map(_turn, turns)),
            run_order=self._column(shown, session_id),
            alerts=self.alerts(session_id),
        )

    def run(self, run_id: str) -> RunRecord | None:
        sql = "SELECT row, facts, news FROM runs WHERE id = ? AND facts IS NOT NULL"
        found = self._db.execute(sql, (run_id,)).fetchone()
        if found is None:
            return None
        run = RunRecord(run_id, _run_facts(found[1]), _run(found[0]) if found[0] else None, bool(found[2]))
        sql = "SELECT id, facts, row, news, likeness FROM calls WHERE run_id = ? AND facts IS NOT NULL"
        for call_id, facts, row, news, likeness in self._db.execute(sql, (run_id,)):
            run.calls[call_id] = CallRecord(call_id, _call_facts(facts), _call(row), bool(news), likeness)
        return run

    def alerts(self, session_id: str) -> dict[str, Alert]:
        in_force = self._column("SELECT row FROM alerts WHERE session_id = ? AND end_ts IS NULL", session_id)
        return {alert.id: alert for alert in map(_alert, in_force)}

    def run_of_call(self, call_id: str) -> str | None:
        sql = "SELECT run_id FROM calls WHERE id = ? AND facts IS NOT NULL"
        found = self._db.execute(sql, (call_id,)).fetchone()
        return found[0] if found else None

    def body(self, message_id: str) -> Body | None:
        sql = "SELECT body_id, body_start, body_end, words FROM messages WHERE id = ?"
        found = self._db.execute(sql, (message_id,)).fetchone()
        if found is None:
            return None
        frame, start, end, words = found
        if frame is not None:
            return Body(Unpacker(self._db).read(frame, start, end), words)
        return None if words is None else Body(words.encode())

    def children(self, session_id: str, *, unfinished: bool) -> Iterable[str]:
        sql = "SELECT id FROM sessions WHERE parent_id = ? AND (NOT ? OR state != 'idle')"
        return self._column(sql, session_id, unfinished)

    def runs_started_at(self, ts: int) -> Iterable[str]:
        return self._column("SELECT id FROM runs WHERE start_ts = ?", ts)

    def sessions_with_token(self, token: str) -> Iterable[str]:
        return self._column("SELECT session_id FROM tokens WHERE token = ?", token)

    def samples(self, likeness: str) -> Iterable[Sample]:
        sql = "SELECT row FROM calls WHERE likeness = ? ORDER BY position DESC LIMIT ?"
        return filter(None, (sample(_call(row)) for row in self._column(sql, likeness, SAMPLES)))

    def forgotten_until(self, session_id: str) -> int | None:
        return next(
            iter(self._column("SELECT until_ts FROM forgotten WHERE session_id = ?", session_id)), None
        )

    def unfinished_sessions(self, stale_before: int) -> Iterable[str]:
        sql = "SELECT id FROM sessions WHERE state IN ('working', 'waiting') OR last_ts >= ?"
        return self._column(sql, stale_before)

    def _column(self, sql: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self._db.execute(sql, parameters)]
