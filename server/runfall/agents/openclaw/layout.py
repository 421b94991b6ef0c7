"""Where OpenClaw keeps its sessions, and what reads each kind of file."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import field

from runfall.agents.fields import Json, as_dict, as_list, as_text, epoch_ms
from runfall.agents.openclaw.sessions import describe
from runfall.agents.pi_format.records import session_id_in
from runfall.events import Event
from runfall.files import open_shared
from runfall.tail.document import DocumentReader
from runfall.tail.lines import line_reader
from runfall.tail.reader import Decoder, Reader, Slice
from runfall.tail.records import parse
from runfall.text import path_text

_TRANSCRIPT = re.compile(r".+\.jsonl(\.(reset|deleted)\.[\w.-]+)?(\.zst)?", re.DOTALL)
_SIDE_COPY = re.compile(r"\.checkpoint\.|\.(lock|tmp)\Z")
_SQLITE_MAGIC = b"SQLite format 3\0"
_FIRST_LINE_BYTES = 64 * 1024


class OpenClawLayout:
    """Reads `sessions/` and `agent/` below `agents/<agent>/`, and never the workspace beside them."""

    def enters(self, folder: Path, depth: int) -> bool:
        if folder.name == "agents":
            return depth <= 1
        if folder.name == "cold":
            return folder.parent.name == "sessions"
        return depth == 0 or folder.parent.name == "agents" or folder.name in ("sessions", "agent")

    def reader(self, file: Path, depth: int) -> Reader | None:
        name = path_text(file.name)
        if name == "sessions.json":
            return DocumentReader(file, _Index, "session index")
        if name.endswith(".trajectory.jsonl"):
            return _TrajectoryHead(file)
        if name == "openclaw-agent.sqlite" or (depth == 0 and _is_database(file)):
            return DatabaseFile()
        if depth == 0 or (_TRANSCRIPT.fullmatch(name) and not _SIDE_COPY.search(name)):
            from runfall.agents.openclaw.decoder import TranscriptDecoder

            session = session_id_in(name) or name.partition(".jsonl")[0]  # in case it has no header
            return line_reader(file, lambda: TranscriptDecoder(session=session), "JSONL transcripts")
        return None


class DatabaseFile(Reader):
    """Marks a file as a database. Its sessions are streams of their own, which `OpenClawSource` adds."""

    format = "SQLite store"

    def restore(self, saved: bytes) -> None:
        pass

    def read(self, now: int) -> Slice:
        return Slice()


def _is_database(file: Path) -> bool:
    try:
        with open_shared(file) as opened:
            return opened.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC
    except OSError:
        return False  # the reader will say why


class _Index(Decoder):
    """`sessions.json` is rewritten whole on every turn, so only its changes are reported."""

    reported: dict[str, tuple[str, str | None]] = field(default_factory=dict)

    def decode(self, index: Json) -> Iterator[Event]:
        before, self.reported = self.reported, {}
        for key, value in index.items():
            row = as_dict(value)
            if not (session := as_text(row.get("sessionId"))) or session in self.reported:
                continue
            seen = describe(session, key, row, _parent_of(row, index))
            self.reported[session] = (key, seen.title)
            if before.get(session) == self.reported[session]:
                continue
            yield seen
            for earlier in as_list(row.get("usageFamilySessionIds")):  # what this key named before a reset
                if as_text(earlier) and earlier != session:
                    yield describe(earlier, key, {})


def _parent_of(row: Json, index: Json) -> str | None:
    parent = as_dict(index.get(as_text(row.get("spawnedBy"))))
    was_reset = (epoch_ms(parent.get("sessionStartedAt")) or 0) > (epoch_ms(row.get("updatedAt")) or 0)
    return None if was_reset else as_text(parent.get("sessionId")) or None


class _TrajectoryHead(Reader):
    """A trajectory file is large, but its first line names the key, which the index drops at a reset."""

    format = "trajectory files"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved = b""

    def restore(self, saved: bytes) -> None:
        self._saved = saved

    def read(self, now: int) -> Slice:
        if self._saved:
            return Slice(saved=self._saved)
        with open_shared(self._path) as file:
            line = file.readline(_FIRST_LINE_BYTES)
        try:
            first = parse(line)
        except ValueError:
            return Slice()  # it is still being written
        session, key = as_text(first.get("sessionId")), as_text(first.get("sessionKey"))
        return Slice(events=[describe(session, key, {})] if session and key else [], saved=b"done")
