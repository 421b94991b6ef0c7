"""Inputs, results and other long texts, packed together into zstd frames."""

import sqlite3
from collections import Counter

import msgspec

from runfall.compat import zstd
from runfall.store import set_aside

FRAMES_KEPT = 4

# Without a checksum, most damage to a frame would come out as other text.
_PACKING: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}
_packer = zstd.ZstdCompressor(options=_PACKING)  # reused: creating one costs more than packing a small frame


Slice = tuple[int, int, int]  # the frame's id, and the start and end in what it unpacks to


def pack(db: sqlite3.Connection, session_id: str, contents: dict[str, bytes]) -> dict[str, Slice]:
    frame = _packer.compress(b"".join(contents.values()), _packer.FLUSH_FRAME)
    sql = "INSERT INTO bodies (session_id, users, frame) VALUES (?, ?, ?)"
    frame_id = db.execute(sql, (session_id, len(contents), frame)).lastrowid
    assert frame_id is not None
    slices, start = {}, 0
    for message_id, content in contents.items():
        slices[message_id] = (frame_id, start, start + len(content))
        start += len(content)
    return slices


def release(db: sqlite3.Connection, message_ids: list[str]) -> set[str]:
    """Deletes the frames that only these messages use, and returns the ids of those that had a packed body.

    Call this before the messages are deleted or get another body.
    """
    sql = """
        SELECT id, body_id FROM messages WHERE id IN (SELECT value FROM json_each(?)) AND body_id IS NOT NULL
    """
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
