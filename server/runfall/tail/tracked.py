"""One file that is being followed: its reader, and the checkpoint that a new reader starts from."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from runfall.events import Event
from runfall.source import Problem
from runfall.tail.reader import Layout, Reader, Slice
from runfall.tail.tree import Node, Signature

log = logging.getLogger(__name__)


class Checkpoint(msgspec.Struct, array_like=True):
    finished: Signature | None = None  # while the file looks like this, there is no need to open it
    saved: bytes = b""
    problems: Sequence[Problem] = ()
    format: str = ""

    @classmethod
    def load(cls, data: bytes | None) -> "Checkpoint":
        with suppress(msgspec.DecodeError):
            return msgspec.msgpack.decode(data or b"", type=cls)
        return cls()


@dataclass(slots=True, eq=False)
class Tracked:
    key: str
    path: str
    depth: int
    checkpoint: Checkpoint
    node: Node | None = None  # None once the file is gone
    reader: Reader | None = None
    format: str = ""
    size: int = 0
    unread_bytes: int = 0
    reread: bool = False

    def read(self, layout: Layout, now: int) -> Slice:
        try:
            reader = self._open(layout)
            piece = reader.read(now) if reader else Slice()
        except Exception:
            self.release()
            raise
        if reader and not piece.more and reader.interval_ms is None:
            self.release()
        return piece

    def gone(self, layout: Layout, now: int) -> Sequence[Event]:
        try:
            reader = self._open(layout)
            return reader.gone(now) if reader else ()
        finally:
            self.release()

    def release(self) -> None:
        reader, self.reader = self.reader, None
        if reader:
            reader.close()

    def _open(self, layout: Layout) -> Reader | None:
        if self.reader is None:
            self.reader = layout.reader(Path(self.path), self.depth)
            if self.reader and self.checkpoint.saved:
                try:
                    self.reader.restore(self.checkpoint.saved)
                except Exception:
                    log.debug("cannot resume %s, so it is read again", self.key, exc_info=True)
                    self.reader = layout.reader(Path(self.path), self.depth)
        return self.reader
