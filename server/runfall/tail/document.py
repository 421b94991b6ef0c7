"""Reads a small JSON file whole, each time that it is rewritten."""

import zlib
from collections.abc import Callable
from pathlib import Path

import msgspec

from runfall.events import Event
from runfall.files import open_shared
from runfall.tail import skips
from runfall.tail.reader import Decoder, Reader, Slice
from runfall.tail.records import MAX_RECORD_BYTES, LimitError, parse

_MID_WRITE_MS = 1000  # until a file is this old, one that does not parse is taken to be half written


class DocumentReader(Reader):
    """Gives each new version of the document to one decoder, whose state lasts across them."""

    def __init__(self, path: Path, new_decoder: Callable[[], Decoder], format: str = "JSON") -> None:
        self.format = format
        self._path = path
        self._decoder = new_decoder()
        self._checksum: int | None = None
        self._skipped: skips.Skips = {}

    def restore(self, saved: bytes) -> None:
        shape = tuple[int | None, skips.Skips, msgspec.Raw]
        self._checksum, self._skipped, state = msgspec.json.decode(saved, type=shape)
        self._decoder = msgspec.json.decode(state, type=type(self._decoder))

    def read(self, now: int) -> Slice:
        stat = self._path.stat()
        with open_shared(self._path) as file:
            data = file.read(min(stat.st_size, MAX_RECORD_BYTES) + 1)
        events: list[Event] = []
        checksum = zlib.crc32(data)
        if is_new := checksum != self._checksum:
            self._checksum, self._skipped = checksum, {}
            try:
                events += skips.decode(self._decoder, parse(data, self._decoder.record_type), self._skipped)
            except LimitError:
                skips.count(self._skipped, "limit")
            except ValueError:
                self._checksum = None
                if abs(now - stat.st_mtime * 1000) > _MID_WRITE_MS:
                    skips.count(self._skipped, "damaged")
        saved = msgspec.json.encode((self._checksum, self._skipped, self._decoder))
        problems = skips.problems(self._path, self._skipped)
        return Slice(events=events, saved=saved, problems=problems, from_start=is_new)
