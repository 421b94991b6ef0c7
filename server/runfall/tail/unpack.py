"""A Zstandard or gzip file as a stream that ends early, rather than fails, where its data is damaged."""

import gzip
import io
import zlib
from pathlib import Path
from typing import Any

from runfall.compat import zstd
from runfall.files import open_shared

MAX_UNPACKED_BYTES = 16 * 2**30


class Unpacked(io.RawIOBase):
    def __init__(self, path: Path) -> None:
        self.damaged = False
        self._packed = open_shared(path)
        self._stream = (
            gzip.GzipFile(fileobj=self._packed) if path.suffix == ".gz" else zstd.ZstdFile(self._packed)
        )
        self._length = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self.damaged:
            return 0
        try:
            length = self._stream.readinto1(buffer)
        except (EOFError, zstd.ZstdError, gzip.BadGzipFile, zlib.error):
            self.damaged = True
            return 0
        self._length += length
        self.damaged = self._length > MAX_UNPACKED_BYTES
        return length

    def packed_offset(self) -> int:
        return self._packed.tell()

    def close(self) -> None:
        if hasattr(self, "_stream"):  # a file that failed to open is closed too
            self._stream.close()
            self._packed.close()
        super().close()
