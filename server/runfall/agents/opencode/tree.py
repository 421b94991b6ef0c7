"""A `storage` folder of JSON files, which are rewritten in place."""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from runfall.agents.fields import Json, as_dicts
from runfall.agents.kit import remember
from runfall.agents.opencode import v1
from runfall.agents.opencode.common import created_ts
from runfall.agents.opencode.records import Info, Message
from runfall.agents.opencode.transcript import TAIL_MESSAGES, ReadSession, Transcript
from runfall.files import open_shared
from runfall.tail import access
from runfall.tail.records import MAX_RECORD_BYTES
from runfall.tail.storage import SessionSlice, Storage
from runfall.tail.timers import is_due
from runfall.text import path_text

_FASTEST_POLL_MS = 40
_SLOWEST_POLL_MS = 250
# A listing costs about 0.015 ms a session. These keep it near 0.2% of a core, or 10% while OpenCode writes.
_IDLE_LISTING_MS = 8
_BUSY_LISTING_MS = 0.15
_ORDERS_KEPT = 8


class _Layout(NamedTuple):
    label: str
    messages: str
    parts: str


_PER_PROJECT = _Layout("JSON files (0.x)", "session/message/{session}", "session/part/{session}/{message}")
_SHARED = _Layout("JSON files (1.x)", "message/{session}", "part/{message}")


class Tree(Storage):
    """Polls only session files and active sessions' last messages, as there may be a million files."""

    def __init__(self, path: Path, named: Path, read_session: ReadSession) -> None:
        """If `named` is one session or one project's sessions, only those are read."""
        super().__init__(path)
        self._read_session = read_session
        self._layout = _SHARED
        self._only = next(
            (Path(part).stem for part in named.parts[len(path.parts) :] if part.startswith("ses_")), None
        )
        self._project = named if named.parent == path / "session" else None
        self._files: dict[str, str] = {}
        self._orders: dict[str, dict[str, int]] = {}  # the times of the messages of the sessions last read
        self._listed_ts = 0
        self._listed_parts: tuple[int, int] | None = None

    def changed(self, now: int) -> list[str] | None:
        sessions = self._compare_tails(self._present_tail_hash, now, _SLOWEST_POLL_MS)
        parts = _signature(f"{self.path}/part")  # each new message adds a folder to it
        interval_ms = len(self._files) * _BUSY_LISTING_MS
        if parts == self._listed_parts:
            interval_ms = max(len(self._files) * _IDLE_LISTING_MS, self._poll_ms(now, _FASTEST_POLL_MS, 1000))
        if not is_due(self._listed_ts, interval_ms, now):
            return sessions or None
        self._listed_ts, self._listed_parts = now, parts
        return sessions + self._list()

    def wait_ms(self, now: int) -> int:
        return self._poll_ms(now, _FASTEST_POLL_MS, _SLOWEST_POLL_MS)

    def read(self, session: str, saved: bytes, now: int) -> SessionSlice | None:
        file = self._files.get(session)
        if file is None:
            return None
        times = self._orders.pop(session, {})
        remember(self._orders, session, times, _ORDERS_KEPT)
        return self._read_session(_Files(self, session, file, times), saved)

    def messages_of(self, session: str) -> str:
        return f"{self.path}/{self._layout.messages.format(session=session)}"

    def parts_of(self, session: str, message: str) -> str:
        return f"{self.path}/{self._layout.parts.format(session=session, message=message)}"

    def version(self, session: str, file: str) -> tuple[str, int]:
        """The session's version, and when it last changed."""
        own, messages = _signature(file), _signature(self.messages_of(session))
        return f"{own} {messages[0]}", max(own[0], messages[0]) // 1_000_000

    def tail_hash(self, session: str, last_messages: list[str]) -> str:
        folder = self.messages_of(session)
        paths = [folder]
        for message in last_messages:
            parts = self.parts_of(session, message)
            paths += [f"{folder}/{message}.json", *(f"{parts}/{name}.json" for name in _names(parts))]
        checksum = zlib.crc32(str([_signature(path) for path in paths]).encode())
        return "/".join((str(checksum), *last_messages))

    def _present_tail_hash(self, session: str, last_hash: str) -> str:
        """Hashes the messages that `last_hash` names, which saves listing them again."""
        try:
            return self.tail_hash(session, last_hash.split("/")[1:])
        except OSError:
            return ""  # reading the session will report the error

    def _list(self) -> list[str]:
        root = self.path / "session"
        self._layout = _PER_PROJECT if (root / "info").is_dir() else _SHARED
        if self._layout is _PER_PROJECT:
            folders = [root / "info"]
        else:
            folders = [self._project] if self._project else sorted(root.iterdir())
        self._files, self.updated, self.problems, versions = {}, {}, [], {}
        for folder in folders:
            try:
                sessions = [name for name in _names(str(folder)) if self._only in (None, name)]
            except OSError as error:
                self.problems.append(access.problem(str(folder), error))
                continue
            for session in sessions:
                file = self._files[session] = f"{folder}/{session}.json"
                versions[session], self.updated[session] = self.version(session, file)
        self.formats = [self._layout.label] if versions else []
        if not (versions or self.problems) and (unknown := next(_unknown_files(root), None)):
            self.problems.append(access.unknown_shape(root, f"It holds {path_text(unknown.name)}"))
        return self._compare_versions(versions)


class _Files(Transcript):
    def __init__(self, tree: Tree, session: str, file: str, times: dict[str, int]) -> None:
        super().__init__(Info(id=session), "files", tree.version(session, file)[0], "")
        self._tree = tree
        self._times = times
        self._order: list[str] | None = None
        self.info = v1.session_from_file(session, self._record(file) or {})

    def ids(self, start: int, limit: int) -> list[str]:
        if self._order is None:
            self._order = self._list()
        return self._order[start : start + limit]

    def message(self, message_id: str) -> Message | None:
        record = self._record(f"{self._tree.messages_of(self.info.id)}/{message_id}.json")
        if record is None:
            return None
        if "parts" in record and "metadata" in record:
            return v1.from_v0(record, self.info)
        folder = self._tree.parts_of(self.info.id, message_id)
        parts = [self._record(f"{folder}/{name}.json") for name in _names(folder)]
        return v1.from_v1(record, [*as_dicts(record.get("parts")), *filter(None, parts)], self.info)

    def _list(self) -> list[str]:
        """Orders the messages by stored time, as the time in an id wraps around. Also sets the tail hash."""
        folder = self._tree.messages_of(self.info.id)
        listed = _signature(folder)
        names, skipped, size = _names(folder), list(self.skipped), self.size
        times, previous_ts = {}, 0
        for name in names:
            if name not in self._times and (ts := created_ts(self._record(f"{folder}/{name}.json") or {})):
                self._times[name] = ts
            previous_ts = times[name] = self._times.get(name, previous_ts)
        self.skipped, self.size = skipped, size  # `message` reads and counts each file again
        names.sort(key=times.__getitem__)
        self.tail_hash = self._tree.tail_hash(self.info.id, names[-TAIL_MESSAGES:])
        if _signature(folder) != listed:
            self.tail_hash = "changed"  # a message came meanwhile, and this matches no hash
        return names

    def _record(self, path: str) -> Json | None:
        try:
            with open_shared(path) as file:
                if os.fstat(file.fileno()).st_size <= MAX_RECORD_BYTES:
                    return self._parse(file.read())
            self.skipped.append("limit")
        except (FileNotFoundError, IsADirectoryError):
            pass
        return None


def _names(folder: str) -> list[str]:
    """The sorted names of the JSON files in a folder, which need not exist."""
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(
        name[:-5] for name in names if name.endswith(".json") and name[0] != "." and name.isprintable()
    )


def _unknown_files(root: Path) -> Iterator[Path]:
    files = (path for pattern in ("[!.]*", "*/[!.]*") for path in root.glob(pattern) if path.is_file())
    return (file for file in files if file.parent == root or file.suffix != ".json")


def _signature(path: str) -> tuple[int, int]:
    try:
        stat = os.stat(path)  # noqa: PTH116
    except OSError:
        return 0, 0
    return stat.st_mtime_ns, stat.st_size
