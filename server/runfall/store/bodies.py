"""Inputs, results and other long texts, packed together into zstd frames."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import accumulate, pairwise

import msgspec

from runfall.compat import zstd
from runfall.ids import session_of
from runfall.store import set_aside
from runfall.store.schema import LISTED
from runfall.timeline.bodies import Body, BodyFrame

FRAMES_KEPT = 4

Slice = tuple[int, int, int]  # the frame's id, and the start and end in what it unpacks to


def put(
    db: sqlite3.Connection, bodies: Mapping[str, Body], frames: Mapping[str, BodyFrame], replaced: set[str]
) -> dict[str, Slice]:
    """Stores the bodies of these messages, and returns where each is. `frames` are by session."""
    contents = {message_id: body.content for message_id, body in bodies.items() if not body.span}
    slices: dict[str, Slice] = {}
    for session_id, frame in frames.items():
        spans = {
            each: body.span for each, body in bodies.items() if body.span and each.startswith(session_id)
        }
        if len(spans) == frame.count and replaced.isdisjoint(spans):
            slices |= _insert(db, session_id, frame, spans)
        elif spans:  # the frame also holds what must not be kept, or what may be replaced again
            unpacked = zstd.decompress(frame.compressed)
            contents |= {message_id: unpacked[start:end] for message_id, (start, end) in spans.items()}
    # A body that has changed once may keep changing. In a frame of its own, each version can be freed.
    groups: dict[str, dict[str, bytes]] = defaultdict(dict)
    for message_id, content in contents.items():
        groups[message_id if message_id in replaced else session_of(message_id)][message_id] = content
    for owner_id, group in groups.items():
        spans = dict(zip(group, pairwise(accumulate(map(len, group.values()), initial=0)), strict=True))
        slices |= _insert(db, session_of(owner_id), BodyFrame.of(group.values()), spans)
    return slices


def _insert(
    db: sqlite3.Connection, session_id: str, frame: BodyFrame, spans: Mapping[str, tuple[int, int]]
) -> dict[str, Slice]:
    sql = "INSERT INTO bodies (session_id, users, frame) VALUES (?, ?, ?)"
    frame_id = db.execute(sql, (session_id, frame.count, frame.compressed)).lastrowid
    assert frame_id is not None
    return {message_id: (frame_id, start, end) for message_id, (start, end) in spans.items()}


def release(db: sqlite3.Connection, message_ids: list[str]) -> set[str]:
    """Deletes the frames that only these messages use, and returns the ids of those that had a packed body.

    Call this before the messages are deleted or get another body.
    """
    if not message_ids:
        return set()
    sql = f"SELECT id, body_id FROM {LISTED} messages WHERE id = listed AND body_id IS NOT NULL"
    frame_ids = dict(db.execute(sql, (msgspec.json.encode(message_ids).decode(),)).fetchall())
    for frame_id, users in Counter(frame_ids.values()).items():
        db.execute("DELETE FROM bodies WHERE id = ? AND users <= ?", (frame_id, users))
        db.execute("UPDATE bodies SET users = users - ? WHERE id = ?", (users, frame_id))
    return set(frame_ids)


class Unpacker:
    """Reads bodies during one transaction. Neighbours share a frame, so the last few are kept."""

    def __init__(self, db: sqlite3.Connection, kept: int = FRAMES_KEPT) -> None:
        self._db = db
        self._kept = kept
        self._frames: dict[int, bytes | None] = {}

    def read(self, frame_id: int, start: int, end: int | None) -> bytes | None:
        """`None` if its frame is unreadable."""
        if frame_id not in self._frames:
            if len(self._frames) >= self._kept:
                del self._frames[next(iter(self._frames))]
            self._frames[frame_id] = self._unpack(frame_id)
        contents = self._frames[frame_id]
        return None if contents is None else contents[start:end]

    def _unpack(self, frame_id: int) -> bytes | None:
        sql = "SELECT CAST(frame AS BLOB) FROM bodies WHERE id = ? AND frame IS NOT NULL"
        for (frame,) in self._db.execute(sql, (frame_id,)).fetchall():
            try:
                return zstd.decompress(frame)
            except zstd.ZstdError:
                set_aside.report(self._db, "bodies", "frame", frame_id)
        return None
