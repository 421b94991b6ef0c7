"""Inputs, results and other long texts, packed together into zstd frames."""

import sqlite3

from runfall.compat import zstd
from runfall.store.errors import CorruptionError

FRAMES_KEPT = 4

# Without a checksum, most damage to a frame would come out as other text.
_PACKING: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}
_packer = zstd.ZstdCompressor(options=_PACKING)  # setting one up costs more than a small frame does


Slice = tuple[int, int, int]  # the frame's id, and the start and end in what it unpacks to


def pack(db: sqlite3.Connection, session_id: str, contents: dict[str, bytes]) -> dict[str, Slice]:
    frame = _packer.compress(b"".join(contents.values()), _packer.FLUSH_FRAME)
    frame_id = db.execute(
        "INSERT INTO bodies (session_id, frame) VALUES (?, ?)", (session_id, frame)
    ).lastrowid
    assert frame_id is not None
    slices, start = {}, 0
    for message_id, content in contents.items():
        slices[message_id] = (frame_id, start, start + len(content))
        start += len(content)
    return slices


class Unpacker:
    """Reads bodies during one transaction. Neighbours share a frame, so the last few are kept."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._frames: dict[int, bytes] = {}

    def read(self, frame_id: int, start: int, end: int) -> bytes:
        if frame_id not in self._frames:
            if len(self._frames) >= FRAMES_KEPT:
                del self._frames[next(iter(self._frames))]
            found = self._db.execute("SELECT frame FROM bodies WHERE id = ?", (frame_id,)).fetchone()
            try:
                self._frames[frame_id] = zstd.decompress(found[0])
            except (zstd.ZstdError, TypeError) as error:
                raise CorruptionError("a body cannot be unpacked") from error
        return self._frames[frame_id][start:end]
