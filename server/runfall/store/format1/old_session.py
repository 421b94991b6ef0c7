"""Reads one session's facts from the attached old store.

Facts that cannot be decoded are set aside, and the public rows stand in for them as far as they can.
"""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from runfall import ids
from runfall.events import Timing
from runfall.model import Call, Run, Session
from runfall.store import repair, set_aside
from runfall.store.format1 import facts
from runfall.store.rows import id_range
from runfall.timeline.items import Tokens
from runfall.timeline.session import PRELUDE

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class OldSession:
    id: str
    turns: list[facts.Turn]  # without the prelude
    runs: dict[str, facts.RunFacts]
    calls: dict[str, facts.CallFacts]
    facts: facts.SessionFacts


def decode_row(kind: type[T], value: Any) -> T | None:
    try:
        return msgspec.json.decode(value, type=kind)
    except (ValueError, TypeError):
        return None


def decode_facts(kind: type[T], value: Any) -> T | None:
    try:
        return msgspec.msgpack.decode(value, type=kind)
    except (ValueError, TypeError):
        return None


class OldStore:
    def __init__(self, db: sqlite3.Connection, now: int) -> None:
        self._db = db
        self._now = now
        self._set_aside: set[tuple[str, str]] = set()  # a fork is read twice

    def session(self, session_id: str) -> OldSession | None:
        """`None` if it has no facts, because another machine sent it."""
        found = self._facts("sessions", facts.SessionFacts, session_id)
        if session_id not in found:
            return None
        session = found[session_id] or self._rebuilt_session(session_id)
        stored = self._facts("runs", facts.RunFacts, session_id)
        runs = {run_id: run or self._rebuilt_run(run_id) for run_id, run in stored.items()}
        if rebuilt := [run for run_id, run in runs.items() if stored[run_id] is None and run.marks]:
            _keep_tokens(rebuilt[0], runs.values(), session.tokens)
        turns = (
            turn or _rebuilt_turn(turn_id, runs.get(turn_id))
            for turn_id, turn in self._facts("turns", facts.Turn, session_id).items()
            if turn_id != session_id + PRELUDE
        )
        calls = {
            call_id: call or self._rebuilt_call(call_id)
            for call_id, call in self._facts("calls", facts.CallFacts, session_id).items()
        }
        return OldSession(
            session_id,
            list(filter(None, turns)),
            runs,
            {call_id: call for call_id, call in calls.items() if call},
            session,
        )

    def _facts(self, table: str, kind: type[T], session_id: str) -> dict[str, T | None]:
        """The session's facts in one table, by id. `None` stands for those that were set aside."""
        key = "session_id" if table == "turns" else "id"  # the first column of an index
        sql = (
            f"SELECT id, CAST(facts AS BLOB) FROM old.{table} WHERE {key} BETWEEN ? AND ? AND facts NOT NULL"
        )
        found = {}
        for row_id, value in self._db.execute(sql, id_range(session_id)):
            found[row_id] = decode_facts(kind, value)
            if found[row_id] is None and (table, row_id) not in self._set_aside:
                self._set_aside.add((table, row_id))
                unreadable = set_aside.Unreadable(session_id, table, "facts", row_id, value)
                repair.set_aside(self._db, unreadable, self._now)
        return found

    def _rebuilt_session(self, session_id: str) -> facts.SessionFacts:
        sql = "SELECT agent, native_id, parent_id, last_ts, row FROM old.sessions WHERE id = ?"
        agent, native_id, parent_id, last_ts, text = self._db.execute(sql, (session_id,)).fetchone()
        rebuilt = facts.SessionFacts(agent, native_id, named_parent=parent_id, last_ts=last_ts)
        rebuilt.shown = text is not None
        if row := decode_row(Session, text):
            for name in ("key", "title", "cwd", "git_branch", "model"):
                setattr(rebuilt, name, getattr(row, name))
            rebuilt.created_ts, rebuilt.cost_usd = row.start_ts, row.usage.cost_usd
            rebuilt.launchers = {row.parent_call_id: 0} if row.parent_call_id else {}
        sql = "SELECT row FROM old.calls WHERE id BETWEEN ? AND ?"
        for (text,) in self._db.execute(sql, id_range(session_id)):
            if (call := decode_row(Call, text)) and call.child_session_id:
                rebuilt.spawns[call.id] = facts.Spawn(call.child_session_id)
        return rebuilt

    def _rebuilt_run(self, run_id: str) -> facts.RunFacts:
        (text,) = self._db.execute("SELECT row FROM old.runs WHERE id = ?", (run_id,)).fetchone()
        if (row := decode_row(Run, text)) is None:
            return facts.RunFacts()
        rebuilt, last_place = facts.RunFacts(row.user_prompt, undone=row.undone), 0
        sql = """
            SELECT id, position, ts, role, call_id FROM old.messages WHERE session_id = ? AND run_id = ?
            ORDER BY position
        """
        for message_id, last_place, ts, role, call_id in self._db.execute(sql, (row.session_id, run_id)):
            if call_id is None:
                suffix = ids.suffix_of(message_id)
                rebuilt.marks[suffix] = facts.Text(
                    last_place, ts, facts.READER_VERSION, role, facts.UNKNOWN_BODY
                )
                if role == "user" and row.trigger == "prompt":
                    rebuilt.prompt_mark = rebuilt.prompt_mark or suffix
        if row.status != "open":
            rebuilt.marks[ids.suffix("end", run_id)] = facts.End(
                last_place, row.end_ts, facts.READER_VERSION, row.status, True
            )
        return rebuilt

    def _rebuilt_call(self, call_id: str) -> facts.CallFacts | None:
        (text,) = self._db.execute("SELECT row FROM old.calls WHERE id = ?", (call_id,)).fetchone()
        if (row := decode_row(Call, text)) is None:
            return None
        sql = "SELECT position, parent_position FROM old.messages WHERE id = ?"
        _, reply_place = self._db.execute(sql, (ids.input_id(call_id),)).fetchone() or (None, None)
        result_place, _ = self._db.execute(sql, (ids.result_id(call_id),)).fetchone() or (row.index, None)
        timing = int(Timing.INFERRED if row.approximate else Timing.STORED)
        ask = facts.Ask(
            *(facts.READER_VERSION, row.start_ts, timing, row.index, True),
            name=row.name,
            family=row.family,
            mcp_server=row.mcp_server,
            summary=row.summary,
            signature=call_id,  # like no other call
            body=facts.UNKNOWN_BODY,
            exec_ts=row.exec_ts,
            reply_place=reply_place,
            parent_suffix=row.parent_call_id and ids.suffix_of(row.parent_call_id),
            asks_person=False,
        )
        if row.end_ts is None or row.status == "open":
            return facts.CallFacts(row.native_id, ask, abandoned=row.status != "open")
        answer = facts.Answer(
            *(facts.READER_VERSION, row.end_ts, timing, result_place, True),
            status=row.status,
            body=facts.UNKNOWN_BODY,
            exit_code=row.exit_code,
            name=None,
            waited=False,
            task=None,
        )
        return facts.CallFacts(row.native_id, ask, answer)


def _rebuilt_turn(turn_id: str, run: facts.RunFacts | None) -> facts.Turn | None:
    if run is None or not run.marks:
        return None
    first = run.marks.get(run.prompt_mark or "") or min(run.marks.values(), key=lambda mark: mark.place)
    return facts.Turn(turn_id, turn_id, first.place, first.ts, run.prompt_mark is not None)


def _keep_tokens(run: facts.RunFacts, runs: Iterable[facts.RunFacts], total: Tokens) -> None:
    """Gives a rebuilt run one request, with the tokens of the session that no other run accounts for."""
    for mark in (mark for each in runs for mark in each.marks.values()):
        if isinstance(mark, facts.Spend):
            total = total.plus(mark.tokens, -1)
    last = max(run.marks.values(), key=lambda mark: mark.place)
    if total > Tokens():
        run.marks[ids.suffix("spend", "rebuilt")] = facts.Spend(
            last.place, last.ts, facts.READER_VERSION, total
        )
