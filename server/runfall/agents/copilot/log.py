"""Reads `logs/process-*.log`, the only place where Copilot CLI records a request that it will make again."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from runfall.agents.fields import as_integer, as_text, epoch_ms, json_object
from runfall.events import RequestFailed
from runfall.files import open_shared
from runfall.tail.lines import SLICE_BYTES
from runfall.tail.reader import Reader, Slice

_RECENT_MS = 3_600_000  # a failure matters only while it lasts, so an older log is not opened
_LINE = re.compile(
    r"^(?P<time>\S+) \[\w+\] (?:Registering foreground session: (?P<session>\S+)"
    r"|\[\S+\] Model provider request failed (?P<failure>\{.*\}))",
    re.MULTILINE,
)


class LogReader(Reader):
    """A failure does not name its session, so it is given to the one that the terminal shows."""

    format = "logs"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._session = ""

    def restore(self, saved: bytes) -> None:
        self._offset, self._session = msgspec.json.decode(saved, type=tuple[int, str])

    def read(self, now: int) -> Slice:
        data = b""
        if now - self._path.stat().st_mtime * 1000 < _RECENT_MS:
            with open_shared(self._path) as file:
                file.seek(self._offset)
                data = file.read(SLICE_BYTES)
        more = len(data) == SLICE_BYTES
        lines = data[: data.rfind(b"\n") + 1] or (data if more else b"")  # an overlong line is passed over
        self._offset += len(lines)
        events = list(self._failures(lines.decode(errors="replace")))
        return Slice(events=events, saved=msgspec.json.encode((self._offset, self._session)), more=more)

    def _failures(self, lines: str) -> Iterator[RequestFailed]:
        for line in _LINE.finditer(lines):
            self._session = line["session"] or self._session
            if line["failure"] and self._session and (ts := epoch_ms(line["time"])):
                failure = json_object(line["failure"])
                status = as_integer(failure.get("http_status"))
                cause = f"HTTP {status}" if status else as_text(failure.get("failure_kind")) or None
                yield RequestFailed(session=self._session, key=f"failure:{ts}", ts=ts, cause=cause)
