"""Reads the end of a file that a command prints to."""

from contextlib import suppress
from pathlib import Path

from runfall.files import open_shared
from runfall.model import OUTPUT_BYTES


class OutputFile:
    """Each read costs the same however much was printed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._size = 0
        self._ts = 0

    def read_if_grown(self, now: int) -> tuple[int, str] | None:
        """When it was last written, and its end. The agent deletes the file once the call is over."""
        with suppress(OSError):
            status = self.path.stat()
            if status.st_size != self._size:
                self._size = status.st_size
                # The latest text wins, so the time must rise even if the file's does not.
                self._ts = max(self._ts + 1, min(now, round(status.st_mtime * 1000)))
                return self._ts, self._end()
        return None

    def _end(self) -> str:
        with open_shared(self.path) as file:
            file.seek(max(0, self._size - OUTPUT_BYTES))
            return file.read(OUTPUT_BYTES).decode(errors="replace")
