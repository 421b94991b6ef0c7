"""An OpenCode home as a source: finds its storages, and reports their status."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from runfall.agents.opencode import log
from runfall.agents.opencode.layout import discover
from runfall.source import Context, SourceStatus
from runfall.tail import access
from runfall.tail.storage import Progress, SessionSlice, Storage
from runfall.tail.storage_source import StorageSource
from runfall.tail.timers import IDLE_MS, has_ticked
from runfall.tail.watcher import FileWatcher, Watched
from runfall.tail.watches import HAS_INOTIFY
from runfall.text import counted, path_text

if TYPE_CHECKING:
    from runfall.agents.opencode.transcript import Transcript

_REST_MS = 25  # OpenCode commits many times a second while it streams, and those are read together


class OpenCodeSource(StorageSource):
    def __init__(self, agent: str, path: Path) -> None:
        self._path = path.expanduser().absolute()
        super().__init__(agent, path_text(self._path))

    def reset(self, context: Context) -> None:
        super().reset(context)
        self._newest_first: list[str] = []  # the keys of the storages, by generation
        self._discovered_ts: int | None = None
        self._is_missing = False
        self._sizes: list[int] = []  # of the storages, when `_session_count` was worked out
        self._session_count = 0
        self._wakes_on_write = True
        self._watcher = FileWatcher(lambda: context.wake() if self._wakes_on_write else None)

    def scan(self, now: int) -> int:
        self._wakes_on_write = True  # from before the files are looked at, so that no write falls in between
        if self._discovered_ts is None or not self.follow or has_ticked(self._discovered_ts, IDLE_MS, now):
            self._discover()
            self._discovered_ts = now
        was_written = bool(self._watcher.take_paths())
        self._wakes_on_write = not was_written
        self._watcher.has_gap = False  # every scan looks at all the files
        for storage in self.storages.values():
            storage.has_events = bool(self._watcher.covered)
        due_ts = super().scan(now)
        return min(due_ts, now + _REST_MS) if was_written else due_ts

    def close(self) -> None:
        self._watcher.close()
        super().close()

    def is_readable(self) -> bool:
        return self._count_sessions() > 0

    def status(self) -> SourceStatus:
        status = super().status()
        status.formats = list(
            dict.fromkeys(name for key in self._newest_first for name in self.storages[key].formats)
        )
        if self._is_missing:
            status.problems = []
            access.missing(status)
        elif self._discovered_ts is not None and not status.problems:
            sessions, unread = self._count_sessions(), len(self.unindexed)
            left = f", {min(unread, sessions):,} still to read" if unread else ""
            status.detail = f"{counted(sessions, 'session')}{left}." if sessions else access.NO_SESSIONS
        return status

    def _discover(self) -> None:
        self.health.unblock(self._path)
        self._is_missing = False
        try:
            found = discover(self._path)
        except OSError as error:  # the storages keep their checkpoints, as the folder may come back
            self._is_missing = isinstance(error, FileNotFoundError) and not self._path.is_symlink()
            self.health.block(self._path, access.problem(str(self._path), error))
            return
        if found.unknown:
            names = ", ".join(path_text(path.relative_to(self._path)) for path in found.unknown[:5])
            self.health.block(self._path, access.unknown_shape(self._path, f"It holds {names}"))
        paths = {
            quote(os.fsencode(os.path.relpath(path, self._path))): path
            for path in found.databases + found.trees
        }
        self._newest_first = list(paths)
        for key in self.storages.keys() - paths.keys() - {log.PATH}:
            self.remove_storage(key)
        for key, path in paths.items():
            if key not in self.storages:
                self._open(key, path, is_tree=path in found.trees)
            # The prefetch process cannot skip what a newer storage has copied, so it reads only the newest.
            self.storages[key].reopen = _open_database if path in found.databases[:1] else None
        if self.follow and HAS_INOTIFY:
            self._watcher.watch(_folders_of(found.databases))
        if found.databases and log.PATH not in self.storages and self._path.is_dir():
            self.add_storage(log.PATH, log.Log(self._path / log.PATH))

    def _open(self, key: str, path: Path, *, is_tree: bool) -> None:
        from runfall.agents.opencode.database import open_database
        from runfall.agents.opencode.tree import Tree

        read = partial(self._read_unless_copied, key)
        self.add_storage(key, Tree(path, self._path, read) if is_tree else open_database(path, read))

    def _read_unless_copied(self, key: str, transcript: "Transcript", saved: bytes) -> SessionSlice:
        """Skips the old copy of a session that an upgrade has copied into a newer storage."""
        from runfall.agents.opencode.position import read_session

        info = transcript.info
        for newer in self._newest_first[: self._newest_first.index(key)]:
            if self.storages[newer].updated.get(info.id, -1) >= (info.updated_ts or 0):
                return SessionSlice([], saved, {}, Progress(transcript.version))
        return read_session(transcript, saved)

    def _count_sessions(self) -> int:
        """Counts copies of a session once. The count is cached, since a status is made after every poll."""
        storages = [self.storages[key] for key in self._newest_first]
        sizes = [len(storage.updated) for storage in storages]
        if sizes != self._sizes:
            self._sizes = sizes
            self._session_count = len(set().union(*(storage.updated for storage in storages)))
        return self._session_count


def _open_database(path: Path) -> Storage:
    from runfall.agents.opencode.database import open_database

    return open_database(path)


def _folders_of(databases: list[Path]) -> Watched:
    """A database's log lies beside its real path."""
    with suppress(OSError):  # one has just gone
        folders = {Path(os.path.realpath(database)).parent for database in databases}
        return frozenset((str(folder), folder.stat().st_ino) for folder in folders)
    return frozenset()
