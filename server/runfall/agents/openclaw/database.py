"""Follows the sessions in an agent's SQLite database.

After a commit, the sessions that got rows are read at once. A survey of all sessions, a few at a time,
finds the rest: what was there at the start, rewritten transcripts and new names.
"""

import sqlite3
import zlib
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import msgspec

from runfall.agents.fields import epoch_ms
from runfall.agents.openclaw.decoder import TranscriptDecoder
from runfall.agents.openclaw.records import Entry
from runfall.agents.openclaw.tables import ENTRIES, NEEDED, Tables
from runfall.agents.openclaw.trajectory import Step, decode_step, parse_step
from runfall.events import Event
from runfall.source import Problem
from runfall.tail import skips
from runfall.tail.lines import SLICE_BYTES
from runfall.tail.reader import Reader, Slice
from runfall.tail.records import LimitError, parse
from runfall.tail.sqlite import BUSY_TRIES, DatabaseBusyError, DatabaseError, ForeignDatabase
from runfall.tail.timers import is_due
from runfall.text import path_text

_IDLE_MS = 500
_SURVEY_MS = 1000  # the least time between two surveys
_SURVEY_MS_PER_SESSION = 5
_SURVEYED_PER_SLICE = 200
_STEPS_PER_SLICE = 200
_ROW_BYTES = 100  # what an entry costs a slice besides its length
_STEP_BYTES = 16 * SLICE_BYTES  # most trajectory rows are passed over unparsed
_RECENT_SESSIONS = 16  # these remember their finished calls
_SMALL_STATE_BYTES = 64 * 1024  # a larger one is saved only now and then: reading twice does no harm
_SAVE_MS = 2000


class _Position(msgspec.Struct, array_like=True):
    transcript: TranscriptDecoder
    generation: str = ""
    entry: int = -1
    step: int = -1
    facts: int = 0  # a checksum


class _State(msgspec.Struct):
    positions: dict[str, _Position] = {}
    skipped: skips.Skips = {}


class DatabaseReader(Reader):
    format = "SQLite store"
    interval_ms: int | None = _IDLE_MS

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = ForeignDatabase(path, NEEDED)
        self._saved, self._saved_ts = b"", 0
        self._busy = 0  # how many reads in a row met a lock
        self._start_over()

    def restore(self, saved: bytes) -> None:
        self._state, self._saved = msgspec.msgpack.decode(saved, type=_State), saved

    def poll(self, now: int) -> bool:
        changed = self._database.changed()
        self._unsurveyed |= changed
        self._plan_next_poll()
        return changed or self._survey_is_due(now)

    def read(self, now: int) -> Slice:
        try:
            with self._database.snapshot() as db:
                piece = self._read(db, now)
        except DatabaseError as error:
            return self._failed(error)
        self._busy = 0
        if len(self._saved) < _SMALL_STATE_BYTES or is_due(self._saved_ts, _SAVE_MS, now):
            self._saved, self._saved_ts = msgspec.msgpack.encode(self._state), now
        piece.saved = self._saved
        self._plan_next_poll()
        return piece

    def close(self) -> None:
        self._database.close()

    def _start_over(self) -> None:
        self._state = _State()
        self._tables: Tables | None = None
        self._unread: dict[str, int] = {}  # sessions, and when each was last written
        self._recent: deque[str] = deque()
        self._unsurveyed = True
        self._surveyed_ts = 0
        self._surveyed: list[str] | None = None  # so far, while a survey is under way

    def _failed(self, error: DatabaseError) -> Slice:
        """What the failed read had noted may be wrong, so this goes back to what was last saved."""
        self._start_over()
        if self._saved:
            self.restore(self._saved)
        is_busy = isinstance(error, DatabaseBusyError)
        self._busy += is_busy
        if is_busy and self._busy < BUSY_TRIES:  # a single pass has no later poll, so ask to be read again
            return Slice(saved=self._saved, more=True, caught_up=True, problems=self._skipped())
        return Slice(saved=self._saved, problems=[error.problem])

    def _skipped(self) -> list[Problem]:
        return skips.problems(self._path, self._state.skipped)

    def _plan_next_poll(self) -> None:
        self.interval_ms = min(self._database.next_look_ms() or _IDLE_MS, _IDLE_MS)

    def _survey_is_due(self, now: int) -> bool:
        pause = _SURVEY_MS + _SURVEY_MS_PER_SESSION * len(self._state.positions)
        return self._unsurveyed and is_due(self._surveyed_ts, pause, now)

    def _read(self, db: sqlite3.Connection, now: int) -> Slice:
        tables = self._learn_tables(db)
        if ENTRIES not in tables.usable:
            self._unsurveyed = False
            return Slice(problems=self._unknown_shape(set(tables.columns)))
        if self._surveyed is None and self._survey_is_due(now):
            self._surveyed, self._unsurveyed = [], False
        events: list[Event] = []
        grown = tables.appended_to(db)
        for session in grown:
            events += self._look_at(db, tables, session)
        if self._surveyed is not None and not grown:
            events += self._survey(db, tables, self._surveyed, now)
        stream = None
        if self._unread and (grown or self._surveyed is None):
            stream = max(self._unread, key=self._unread.__getitem__)
            events += self._read_session(db, tables, stream)
        return Slice(
            events=events,
            more=bool(self._unread) or self._surveyed is not None,
            more_ts=max(self._unread.values(), default=None) if self._surveyed is None else now,
            stream=stream,
            caught_up=stream not in self._unread,
            problems=self._skipped(),
        )

    def _learn_tables(self, db: sqlite3.Connection) -> Tables:
        """OpenClaw may be upgraded while it is watched."""
        columns = self._database.columns(db)
        if self._tables is None or self._tables.columns != columns:
            self._tables = Tables(columns)
            self._unsurveyed, self._surveyed_ts = True, 0
        return self._tables

    def _unknown_shape(self, tables: set[str]) -> list[Problem]:
        has_sessions = any(name.startswith(("session", "transcript")) for name in tables)
        if not tables or ("auth_profile_store" in tables and not has_sessions):
            return []  # brand new, or of a release that keeps its sessions in files
        cause = f"This database has no {ENTRIES} table of a shape that runfall knows."
        fix = "Upgrade runfall, or watch this OpenClaw through --gateway."
        return [Problem(where=path_text(self._path), cause=cause, fix=fix)]

    def _survey(
        self, db: sqlite3.Connection, tables: Tables, surveyed: list[str], now: int
    ) -> Iterator[Event]:
        for _ in range(_SURVEYED_PER_SLICE):
            session = tables.session_after(db, surveyed[-1] if surveyed else "")
            if session is None:
                break
            surveyed.append(session)
            yield from self._look_at(db, tables, session)
        else:
            return
        for session in self._state.positions.keys() - surveyed:
            if tables.head(db, session).entry < 0:
                del self._state.positions[session]
                self._unread.pop(session, None)
        yield from tables.archived(db)
        self._surveyed, self._surveyed_ts = None, now

    def _look_at(self, db: sqlite3.Connection, tables: Tables, session: str) -> Iterator[Event]:
        head, at = tables.head(db, session), self._state.positions.get(session)
        if at is None or at.generation != head.generation or at.entry > head.entry:
            at = self._state.positions[session] = _Position(
                TranscriptDecoder(session=session), head.generation
            )
        if at.step > head.step:
            at.step = -1
        if (at.entry, at.step) != (head.entry, head.step):
            self._unread[session] = head.written_ts
        facts = tables.facts(db, session)
        if facts and (checksum := zlib.crc32(msgspec.json.encode(facts))) != at.facts:
            at.facts = checksum
            yield facts

    def _read_session(self, db: sqlite3.Connection, tables: Tables, session: str) -> Iterator[Event]:
        """Entries and trajectory rows go by time, so that each row finds its call among the recent ones."""
        at = self._state.positions[session]
        self._keep_recent(session)
        steps, all_steps = _some_steps(tables.steps(db, session, at.step))
        budget = SLICE_BYTES
        for seq, row in tables.entries(db, session, at.entry):
            entry = self._parse(row)
            if entry and entry.message and entry.message.role == "assistant":
                yield from _take_steps(at, steps, epoch_ms(entry.timestamp) or 0)
                if not steps and not all_steps:
                    return
            if entry and entry.type == "session":
                entry.id = session  # a copied header may name another
            at.entry = seq
            yield from skips.decode(at.transcript, entry, self._state.skipped) if entry else ()
            if (budget := budget - len(row) - _ROW_BYTES) < 0:
                return
        yield from _take_steps(at, steps, None)
        if all_steps:
            del self._unread[session]

    def _parse(self, row: bytes) -> Entry | None:
        try:
            entry: Entry = parse(row, Entry)
        except ValueError as error:
            reason: skips.Reason = (
                "limit" if isinstance(error, LimitError) else "damaged" if row else "compression"
            )
            skips.count(self._state.skipped, reason)
            return None
        return entry

    def _keep_recent(self, session: str) -> None:
        if session not in self._recent:
            self._recent.append(session)
        if len(self._recent) > _RECENT_SESSIONS:
            old = self._state.positions.get(self._recent.popleft())
            if old:
                old.transcript.calls.forget_answered(old.transcript.reply_ts)


def _some_steps(rows: Iterator[tuple[int, bytes]]) -> tuple[deque[tuple[int, Step | None]], bool]:
    """The next trajectory rows, and whether they are the last."""
    steps: deque[tuple[int, Step | None]] = deque()
    budget = _STEP_BYTES
    for seq, row in islice(rows, _STEPS_PER_SLICE):
        steps.append((seq, parse_step(row)))
        if (budget := budget - len(row)) < 0:
            break
    return steps, budget >= 0 and len(steps) < _STEPS_PER_SLICE


def _take_steps(at: _Position, steps: deque[tuple[int, Step | None]], before: int | None) -> Iterator[Event]:
    while steps:
        seq, step = steps[0]
        if step and before is not None and step.ts >= before:
            return
        steps.popleft()
        at.step = seq
        if step:
            yield from decode_step(at.transcript, step)
