"""`log/opencode.log`, the only place where 1.x records a failed request that it will make again."""

import os
import re
from collections.abc import Iterator

import msgspec

from runfall.agents.fields import epoch_ms, json_string
from runfall.events import RequestFailed
from runfall.files import open_shared
from runfall.tail.storage import Progress, SessionSlice, Storage, restored

PATH = "log/opencode.log"

_POLL_MS = 1000
_TAIL_BYTES = 512 * 1024  # a failure matters only while it is recent, so anything before this is passed over
_FAILURE = re.compile(rb'^timestamp=\S+ level=ERROR run=\S+ message="stream error" .*$', re.MULTILINE)
_FIELD = re.compile(r'(?<!\S)([\w.]++)=("(?:[^"\\]|\\.)*+"|\S*)')
_ERROR_CLASS = re.compile(r"\AAI_\w+: ")


class Log(Storage):
    """The log as a storage with one stream, which is named after the file."""

    def changed(self, now: int) -> list[str] | None:
        try:
            stat = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            self.updated = {}
            return self._compare_versions({})
        self.updated = {self.path.name: int(stat.st_mtime * 1000)}
        return self._compare_versions({self.path.name: _version(stat)})

    def wait_ms(self, now: int) -> int:
        return _POLL_MS

    def read(self, session: str, saved: bytes, now: int) -> SessionSlice | None:
        inode, offset = restored(saved, tuple[int, int]) or (0, 0)
        with open_shared(self.path) as file:
            stat = os.fstat(file.fileno())
            is_same_file = inode == stat.st_ino and offset <= stat.st_size
            start = file.seek(max(offset if is_same_file else 0, stat.st_size - _TAIL_BYTES))
            data = file.read(_TAIL_BYTES)
        lines = data[: data.rfind(b"\n") + 1]
        saved = msgspec.msgpack.encode((stat.st_ino, start + len(lines)))
        return SessionSlice(list(_failures(lines)), saved, {}, Progress(_version(stat)))


def _version(stat: os.stat_result) -> str:
    return f"{stat.st_ino} {stat.st_size}"


def _failures(lines: bytes) -> Iterator[RequestFailed]:
    for line in _FAILURE.findall(lines):
        fields = dict(_FIELD.findall(line.decode(errors="replace")))
        session, ts = fields.get("session.id"), epoch_ms(fields["timestamp"])
        if session and ts and fields.get("small") != "true":  # a small request only asks for a title
            error = fields.get("error.error", "")
            cause = _ERROR_CLASS.sub("", json_string(error) or error)
            yield RequestFailed(session=session, key=f"failure-{ts}", ts=ts, cause=cause or None)
