"""Lists and reads the sessions in an agent's SQLite database."""

import sqlite3
import zlib
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import msgspec

from runfall.agents.fields import epoch_ms
from runfall.agents.openclaw.decoder import TranscriptDecoder
from runfall.agents.openclaw.tables import ENTRIES, REQUIRED, Head, Tables
from runfall.agents.openclaw.trajectory import TrajectoryRow, decode_step, parse_step
from runfall.agents.pi_format.records import Entry
from runfall.events import Event, SessionSeen
from runfall.source import Problem
from runfall.tail import skips
from runfall.tail.lines import SLICE_BYTES
from runfall.tail.places import FileOrder
from runfall.tail.records import LimitError, parse
from runfall.tail.sqlite_sessions import Page, Queries, Schema, SqliteSessions
from runfall.tail.storage import Progress, SessionSlice, restored
from runfall.text import path_text

_POLL_MS = 500  # a file event causes a poll at once
_LISTING_MS = 1000  # the least time between two listings
_LISTING_MS_PER_SESSION = 5
_SESSIONS_PER_PAGE = 200
_STEPS_PER_SLICE = 200
_ROW_BYTES = 100  # what an entry costs a slice besides its length
_STEP_BYTES = 16 * SLICE_BYTES  # larger, as most trajectory rows are skipped without parsing

_Steps = deque[tuple[int, TrajectoryRow | None]]  # trajectory rows, each with its number


def open_database(path: Path) -> SqliteSessions:
    storage = SqliteSessions(path, REQUIRED, _Queries, (_POLL_MS, _POLL_MS))
    storage.reopen = open_database
    return storage


class _Position(msgspec.Struct, array_like=True):
    """How far a session has been read."""

    decoder: TranscriptDecoder
    generation: str
    entry: int = -1  # the `seq` of the last transcript row read
    step: int = -1  # the `seq` of the last trajectory row read
    facts_hash: int = 0  # of the key, title and parent that were last reported
    order: FileOrder = msgspec.field(default_factory=FileOrder)
    skipped: skips.Skips = {}


class _Queries(Queries):
    def __init__(self, schema: Schema) -> None:
        self._tables = Tables(schema.columns, schema.usable)
        self._has_sessions = ENTRIES in schema.usable
        self.problems = [] if self._has_sessions else _unknown_shape(schema)

    def touched(self, db: sqlite3.Connection) -> set[str]:
        return self._tables.appended_to(db) if self._has_sessions else set()

    def listing_interval_ms(self, sessions: int) -> float:
        return _LISTING_MS + _LISTING_MS_PER_SESSION * sessions

    def list_sessions(self, db: sqlite3.Connection, after: str) -> Page:
        page = Page({}, {})
        while self._has_sessions and (session := self._tables.session_after(db, after)):
            if len(page.versions) == _SESSIONS_PER_PAGE:
                return page._replace(next=after)
            head = self._tables.head(db, session)
            page.versions[session] = _version(head, _hash(self._tables.facts(db, session)))
            page.updated[session], after = head.written_ts, session
        return page

    def read(self, db: sqlite3.Connection, session: str, saved: bytes, now: int) -> SessionSlice | None:
        if not self._has_sessions:
            return None
        head, at = self._tables.head(db, session), restored(saved, _Position)
        if at is None or at.generation != head.generation or at.entry > head.entry:
            at = _Position(TranscriptDecoder(session=session), head.generation)
        from_start = at.entry < 0
        if at.step > head.step:
            at.step = -1
        events: list[Event] = []
        facts = self._tables.facts(db, session)
        before, at.facts_hash = at.facts_hash, _hash(facts)
        if facts and at.facts_hash != before:
            events.append(facts)
        is_done = self._read_rows(db, session, at, events)
        progress = Progress(_version(head, at.facts_hash), active_ts=head.written_ts) if is_done else None
        skipped = {reason: each.count for reason, each in at.skipped.items()}
        return SessionSlice(events, msgspec.msgpack.encode(at), skipped, progress, from_start=from_start)

    def _read_rows(self, db: sqlite3.Connection, session: str, at: _Position, events: list[Event]) -> bool:
        """Adds a slice of rows to `events`, and returns whether it was the last.

        Entries and trajectory rows are merged by time, so that each row finds its call among the recent ones.
        """
        steps, are_last_steps = _next_steps(self._tables.steps(db, session, at.step))
        budget = SLICE_BYTES
        for seq, row in self._tables.entries(db, session, at.entry):
            entry = _parse(row, at.skipped)
            if entry and entry.message and entry.message.role == "assistant":
                events += _take_steps(at, steps, epoch_ms(entry.timestamp) or 0)
                if not steps and not are_last_steps:
                    return False
            if entry and entry.type == "session":
                entry.id = session  # a copied header may name another session
            at.entry = seq
            if entry:
                events += at.order.stamp(skips.decode(at.decoder, entry, at.skipped))
            if (budget := budget - len(row) - _ROW_BYTES) < 0:
                return False
        events += _take_steps(at, steps, None)
        return are_last_steps


def _version(head: Head, facts_hash: int) -> str:
    return f"{head.entry} {head.step} {head.generation} {facts_hash}"


def _hash(facts: SessionSeen | None) -> int:
    return zlib.crc32(msgspec.json.encode(facts)) if facts else 0


def _unknown_shape(schema: Schema) -> list[Problem]:
    has_sessions = any(name.startswith(("session", "transcript")) for name in schema.columns)
    if not schema.columns or ("auth_profile_store" in schema.columns and not has_sessions):
        return []  # brand new, or of a release that keeps its sessions in files
    cause = f"This database has no {ENTRIES} table of a shape that runfall knows."
    fix = "Upgrade runfall, or watch this OpenClaw through --gateway."
    return [Problem(where=path_text(schema.path), cause=cause, fix=fix)]


def _parse(row: bytes, skipped: skips.Skips) -> Entry | None:
    try:
        entry: Entry = parse(row, Entry)
    except ValueError as error:
        skips.count(
            skipped, "limit" if isinstance(error, LimitError) else "damaged" if row else "compression"
        )
        return None
    return entry


def _next_steps(rows: Iterator[tuple[int, bytes]]) -> tuple[_Steps, bool]:
    """The next trajectory rows, and whether they are the last."""
    steps: _Steps = deque()
    budget = _STEP_BYTES
    for seq, row in islice(rows, _STEPS_PER_SLICE):
        steps.append((seq, parse_step(row)))
        if (budget := budget - len(row)) < 0:
            break
    return steps, budget >= 0 and len(steps) < _STEPS_PER_SLICE


def _take_steps(at: _Position, steps: _Steps, before_ts: int | None) -> Iterator[Event]:
    while steps:
        seq, step = steps[0]
        if step and before_ts is not None and step.ts >= before_ts:
            return
        steps.popleft()
        at.step = seq
        if step:
            yield from decode_step(at.decoder, step)
