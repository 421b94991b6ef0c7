"""Reads the next frame for a filter and a place. Synchronous, so that it can run on a thread."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import msgspec

from runfall.clock import wall_clock
from runfall.model import PREVIEW_CHARS, Alert, Call, Message, Removal, Run, Session
from runfall.store.changes import Change, Filter, Log, read_log, revs_since, rows_at
from runfall.store.snapshot import snapshot_revs

ROW_BYTES_PER_FRAME = 900_000  # leaves room under 1 MB for the envelope and a status
REVS_PER_FRAME = 4000
ROWS_PER_LOAD = 250

FrameType = Literal["snapshot", "delta"]

_LIST_OF: dict[type, str] = {
    Session: "sessions",
    Run: "runs",
    Call: "calls",
    Message: "messages",
    Alert: "alerts",
    Removal: "removed",
}


class Frame(msgspec.Struct, kw_only=True):
    """What a subscriber is sent. A snapshot replaces all that it holds; a delta replaces rows by `id`."""

    type: FrameType
    cursor: str
    more: bool
    now: int
    sessions: list[Session] = []
    runs: list[Run] = []
    calls: list[Call] = []
    messages: list[Message] = []
    alerts: list[Alert] = []
    removed: list[Removal] = []


@dataclass(frozen=True, slots=True)
class Place:
    """How far a subscriber has come: up to `rev`, but for the rows that its snapshot still `owes`."""

    store_id: str
    rev: int
    owes: tuple[int, ...] = ()


class SharedText(str):
    """Text that keeps its UTF-8. ASGI takes only text, and would encode a frame once for each subscriber."""

    _utf8: bytes

    def __new__(cls, utf8: bytes) -> Self:
        text = super().__new__(cls, utf8, "utf-8")
        text._utf8 = utf8
        return text

    def encode(self, encoding: str = "utf-8", errors: str = "strict") -> bytes:
        return self._utf8 if encoding == "utf-8" else super().encode(encoding, errors)


@dataclass(frozen=True, slots=True)
class Step:
    """An encoded frame, and the place that it leads to."""

    text: str
    place: Place
    more: bool
    empty: bool


def next_step(db: sqlite3.Connection, log: Log, wanted: Filter, place: Place | None) -> Step:
    """The delta that follows `place`, or a snapshot where that cannot be honoured."""
    if place is None or place.store_id != log.store_id or not log.horizon <= place.rev <= log.rev:
        whole = Place(log.store_id, log.rev, tuple(snapshot_revs(db, wanted, wall_clock())))
        return _pay("snapshot", db, log, wanted, whole)
    if place.owes:
        return _pay("delta", db, log, wanted, place)
    revs = revs_since(db, place.rev, wanted, REVS_PER_FRAME)
    lists, count = _pack(db, revs)
    more = count < len(revs) or count == REVS_PER_FRAME
    return _step("delta", wanted, Place(log.store_id, revs[count - 1] if more else log.rev), more, lists)


def next_steps(db: sqlite3.Connection, asked: Sequence[tuple[Filter, Place | None]]) -> list[Step]:
    log = read_log(db)
    return [next_step(db, log, wanted, place) for wanted, place in asked]


def parse_cursor(cursor: str, wanted: Filter) -> Place | None:
    """`None` unless it is a cursor that was given out for this filter."""
    match cursor.split("."):
        case [store_id, mark, rev] if mark == _mark(wanted) and rev.isdecimal() and len(rev) < 19:
            return Place(store_id, int(rev))
    return None


def _cursor(wanted: Filter, place: Place) -> str:
    """Half a snapshot is no place to resume from, so its cursor names no rev."""
    return f"{place.store_id}.{_mark(wanted)}.{'partial' if place.owes else place.rev}"


def _mark(wanted: Filter) -> str:
    return f"{zlib.crc32(ascii((wanted.session, wanted.agent, sorted(wanted.kinds))).encode()):08x}"


def _pay(frame_type: FrameType, db: sqlite3.Connection, log: Log, wanted: Filter, place: Place) -> Step:
    """The next part of a snapshot. A row that has changed since is left to the deltas that follow."""
    lists, count = _pack(db, place.owes)
    rest = Place(place.store_id, place.rev, place.owes[count:])
    return _step(frame_type, wanted, rest, bool(rest.owes) or place.rev < log.rev, lists)


def _pack(db: sqlite3.Connection, revs: Sequence[int]) -> tuple[dict[str, list[msgspec.Raw]], int]:
    """Encode as many of these rows as suit one frame. Also returns how many revs that used up."""
    lists: dict[str, list[msgspec.Raw]] = {name: [] for name in _LIST_OF.values()}
    removed: set[str] = set()
    size = 0
    for count, row in _load(db, revs):
        encoded = _encode(row)
        is_full = size > 0 and size + len(encoded) > ROW_BYTES_PER_FRAME
        # What came back after a removal goes in the next frame, so a frame's lists apply in any order.
        if is_full or row.id in removed or getattr(row, "session_id", None) in removed:
            return lists, count
        size += len(encoded) + 1
        lists[_LIST_OF[type(row)]].append(msgspec.Raw(encoded))
        if isinstance(row, Removal):
            removed.add(row.id)
    return lists, len(revs)


def _encode(row: Change) -> bytes:
    """A row too big for any frame has its texts cut: whole, it would break every client at each resume."""
    encoded = msgspec.json.encode(row)
    if len(encoded) <= ROW_BYTES_PER_FRAME:
        return encoded
    fields = msgspec.structs.asdict(row)
    cut = {name: value[:PREVIEW_CHARS] for name, value in fields.items() if isinstance(value, str)}
    return msgspec.json.encode(fields | cut)


def _load(db: sqlite3.Connection, revs: Sequence[int]) -> Iterator[tuple[int, Change]]:
    for start in range(0, len(revs), ROWS_PER_LOAD):
        some = revs[start : start + ROWS_PER_LOAD]
        found = rows_at(db, some)
        yield from ((start + offset, found[rev]) for offset, rev in enumerate(some) if rev in found)


def _step(
    frame_type: FrameType, wanted: Filter, place: Place, more: bool, lists: dict[str, list[msgspec.Raw]]
) -> Step:
    frame = {"type": frame_type, "cursor": _cursor(wanted, place), "more": more, "now": wall_clock(), **lists}
    empty = frame_type == "delta" and not any(lists.values())
    return Step(SharedText(msgspec.json.encode(frame)), place, more, empty)
