"""Reads and encodes a subscriber's next frame. The code is synchronous, so that it can run on a thread."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, Self

import msgspec

from runfall.clock import wall_clock
from runfall.feed.cursor import Cursor
from runfall.model import PREVIEW_CHARS, Alert, Call, Message, Removal, Run, Session
from runfall.store.changes import Change, Filter, Log, revs_since, rows_at
from runfall.store.snapshot import snapshot_revs

ROW_BYTES_PER_FRAME = 900_000  # leaves room under 1 MB for the envelope and a status
REVS_PER_FRAME = 4000
ROWS_PER_LOAD = 250

FrameType = Literal["snapshot", "delta"]
Lists = dict[str, list[msgspec.Raw]]


class Subscription(Filter, frozen=True, kw_only=True):
    """With `message_refs`, a snapshot has no messages, and a delta only names those that changed."""

    message_refs: bool = False


class MessageRef(msgspec.Struct):
    """Names a message that is new or has changed, for a client that fetches only what it shows."""

    id: str
    session_id: str
    call_id: str | None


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
    message_refs: list[MessageRef] | msgspec.UnsetType = msgspec.UNSET


_LIST_OF: dict[type, str] = {
    Session: "sessions",
    Run: "runs",
    Call: "calls",
    Message: "messages",
    Alert: "alerts",
    Removal: "removed",
}


class SharedText(str):
    """Text that keeps its UTF-8. ASGI takes only text, and would encode a frame once for each subscriber."""

    _utf8: bytes

    def __new__(cls, utf8: bytes) -> Self:
        text = super().__new__(cls, utf8, "utf-8")
        text._utf8 = utf8
        return text

    def encode(self, encoding: str = "utf-8", errors: str = "strict") -> bytes:
        return self._utf8 if encoding == "utf-8" else super().encode(encoding, errors)


class EncodedFrame(msgspec.Struct, frozen=True):
    """A frame that is ready to send, and the subscriber's cursor once it is sent."""

    text: str
    cursor: Cursor
    more: bool
    empty: bool


def next_frame(db: sqlite3.Connection, log: Log, wanted: Subscription, cursor: Cursor) -> EncodedFrame:
    """Returns the delta after `cursor`, or the start of a snapshot if the log cannot resume from there."""
    if not cursor.can_resume(log):
        kinds = wanted.kinds - {"messages"} if wanted.message_refs else wanted.kinds
        revs = snapshot_revs(db, msgspec.structs.replace(wanted, kinds=kinds), wall_clock())
        return _next_snapshot_page("snapshot", db, log, wanted, Cursor(log.store_id, log.rev, tuple(revs)))
    if cursor.pending_revs:
        return _next_snapshot_page("delta", db, log, wanted, cursor)
    revs = revs_since(db, cursor.rev, wanted, REVS_PER_FRAME)
    lists, count = _pack(db, wanted, revs)
    more = count < len(revs) or count == REVS_PER_FRAME
    reached = Cursor(log.store_id, revs[count - 1] if more else log.rev)
    return _encode_frame("delta", wanted, reached, more, lists)


def parse_cursor(text: str, wanted: Subscription) -> Cursor:
    """Text that was not given out for this subscription yields the empty cursor, and so a snapshot."""
    match text.split("."):
        case [store_id, digest, rev] if digest == _digest(wanted) and rev.isdecimal() and len(rev) < 19:
            return Cursor(store_id, int(rev))
    return Cursor()


def _format_cursor(cursor: Cursor, wanted: Subscription) -> str:
    """An unfinished snapshot cannot be resumed, so its cursor names no rev."""
    return f"{cursor.store_id}.{_digest(wanted)}.{'partial' if cursor.pending_revs else cursor.rev}"


@lru_cache(maxsize=64)
def _digest(wanted: Subscription) -> str:
    kinds = sorted([*wanted.kinds, "message_refs"] if wanted.message_refs else wanted.kinds)
    return f"{zlib.crc32(ascii((wanted.session, wanted.agent, kinds)).encode()):08x}"


def _next_snapshot_page(
    frame_type: FrameType, db: sqlite3.Connection, log: Log, wanted: Subscription, cursor: Cursor
) -> EncodedFrame:
    """A row that has changed since the snapshot began is skipped here: a later delta brings it."""
    lists, count = _pack(db, wanted, cursor.pending_revs)
    reached = Cursor(cursor.store_id, cursor.rev, cursor.pending_revs[count:])
    more = bool(reached.pending_revs) or cursor.rev < log.rev
    return _encode_frame(frame_type, wanted, reached, more, lists)


def _pack(db: sqlite3.Connection, wanted: Subscription, revs: Sequence[int]) -> tuple[Lists, int]:
    """Encodes as many of these rows as fit in one frame. Also returns how many revs that used up."""
    lists: Lists = {name: [] for name in _LIST_OF.values()}
    removed: set[str] = set()
    size = 0
    for count, row in _load(db, revs):
        if wanted.message_refs and isinstance(row, Message):
            name, encoded = "message_refs", _encode_row(MessageRef(row.id, row.session_id, row.call_id))
        else:
            name, encoded = _LIST_OF[type(row)], _encode_row(row)
        is_full = size > 0 and size + len(encoded) > ROW_BYTES_PER_FRAME
        # A row that came back after its removal goes in the next frame, so that lists apply in any order.
        if is_full or row.id in removed or getattr(row, "session_id", None) in removed:
            return lists, count
        size += len(encoded) + 1
        lists.setdefault(name, []).append(msgspec.Raw(encoded))
        if isinstance(row, Removal):
            removed.add(row.id)
    return lists, len(revs)


def _load(db: sqlite3.Connection, revs: Sequence[int]) -> Iterator[tuple[int, Change]]:
    """Yields each row that still has its rev, with the offset of that rev in `revs`."""
    for start in range(0, len(revs), ROWS_PER_LOAD):
        some = revs[start : start + ROWS_PER_LOAD]
        found = rows_at(db, some)
        yield from ((start + offset, found[rev]) for offset, rev in enumerate(some) if rev in found)


def _encode_row(row: msgspec.Struct) -> bytes:
    """A row too big for any frame has its texts cut, or it would break every client at each resume."""
    encoded = msgspec.json.encode(row)
    if len(encoded) <= ROW_BYTES_PER_FRAME:
        return encoded
    fields = msgspec.structs.asdict(row)
    cut = {name: value[:PREVIEW_CHARS] for name, value in fields.items() if isinstance(value, str)}
    return msgspec.json.encode(fields | cut)


def _encode_frame(
    frame_type: FrameType, wanted: Subscription, cursor: Cursor, more: bool, lists: Lists
) -> EncodedFrame:
    head = {"type": frame_type, "cursor": _format_cursor(cursor, wanted), "more": more, "now": wall_clock()}
    empty = frame_type == "delta" and not any(lists.values())
    return EncodedFrame(SharedText(msgspec.json.encode(head | lists)), cursor, more, empty)
