"""A source whose streams are the sessions in one or more storages. Each session has its own checkpoint."""

import logging
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import msgspec

from runfall.health import ProblemError
from runfall.source import Context, Problem
from runfall.tail import access, skips
from runfall.tail.prefetching import PrefetchingSource
from runfall.tail.reader import NewReader, Reader, Slice
from runfall.tail.storage import Progress, Reopen, Storage, restored
from runfall.tail.stream import Stream
from runfall.tail.timers import IDLE_MS, next_tick
from runfall.text import path_text

log = logging.getLogger(__name__)

MUCH_HISTORY_SESSIONS = 50
_MAX_LIVE = 20  # when more sessions than this change at once, they were imported and count as history


def is_session_key(key: str) -> bool:
    """Tells a session's checkpoint from a file's, whose key is URL-quoted and so has no space."""
    return " " in key


@dataclass(slots=True, eq=False)
class Session(Stream):
    """One session of a storage. Its signature is an encoded `Progress`, which holds no transcript text."""

    storage: Storage
    id: str

    @property
    def name(self) -> str:
        return self.id

    def new_reader(self) -> Reader:
        return _SessionReader(self.storage, self.id, self.location)

    def portable_reader(self) -> NewReader | None:
        reopen = self.storage.reopen
        return reopen and partial(_PrefetchReader, reopen, self.storage.path, self.id, self.location)

    def progress(self) -> Progress:
        return restored(self.checkpoint.signature, Progress) or Progress()


class _SessionReader(Reader):
    is_portable = True

    def __init__(self, storage: Storage, session_id: str, location: str) -> None:
        self._storage, self._session_id, self._location = storage, session_id, location
        self._saved = b""

    def restore(self, saved: bytes) -> None:
        self._saved = saved

    def read(self, now: int) -> Slice:
        piece = self._storage.read(self._session_id, self._saved, now)
        if piece is None:  # the next listing removes its stream
            return Slice()
        self._saved = piece.saved
        return Slice(
            events=piece.events,
            saved=piece.saved,
            signature=msgspec.msgpack.encode(piece.progress),
            more=piece.progress is None,
            from_start=piece.from_start,
            problems=[
                skips.problem(Path(self._location), reason, times=count)
                for reason, count in piece.skipped.items()
            ],
        )


class _PrefetchReader(_SessionReader):
    """Nothing polls the storage in the prefetch process, so each reader closes it."""

    def __init__(self, reopen: Reopen, path: Path, session_id: str, location: str) -> None:
        super().__init__(_reopened(reopen, path), session_id, location)

    def close(self) -> None:
        self._storage.close()


@cache
def _reopened(reopen: Reopen, path: Path) -> Storage:
    return reopen(path)


class StorageSource(PrefetchingSource[Session]):
    """Follows the storages that `add_storage` gives it."""

    def reset(self, context: Context) -> None:
        super().reset(context)
        self.storages: dict[str, Storage] = {}
        self._unlisted: set[Storage] = set()  # not yet listed, so their sessions count as indexing
        self._problem_counts: dict[Storage, int] = {}

    def add_storage(self, key: str, storage: Storage) -> None:
        """Follows a storage. `key` is unique in this source, the same after a restart, and has no space."""
        self.storages[key] = storage
        self._unlisted.add(storage)
        self.discovering = True
        for owner, _, session_id in [each.partition(" ") for each in self.unclaimed]:
            if owner == key:
                storage.remember(session_id, self._session(key, session_id).progress(), self.now)

    def remove_storage(self, key: str) -> None:
        storage = self.storages.pop(key)
        storage.close()
        self._unlisted.discard(storage)
        self._report(storage, [])
        for session in self.streams.values():
            if session.storage is storage:
                self.remove(session)

    def scan(self, now: int) -> int:
        for key, storage in self.storages.items():
            self._scan_storage(key)
            while not self.follow and storage.wait_ms(now) == 0:  # a single pass has no later scan
                self._scan_storage(key)
        self.discovering = bool(self._unlisted)
        return min([next_tick(IDLE_MS, now), *(now + each.wait_ms(now) for each in self.storages.values())])

    def has_much_history(self) -> bool:
        return len(self.unindexed) >= MUCH_HISTORY_SESSIONS

    def read_slice(self, stream: Session) -> Slice:
        piece = super().read_slice(stream)
        stream.storage.remember(stream.id, restored(piece.signature or b"", Progress) or Progress(), self.now)
        return piece

    def on_failure(self, stream: Session, error: Exception) -> None:
        if _is_transient(error):
            self.scheduler.add_history(stream, min(stream.ts, self.now))
            return
        super().on_failure(stream, error)
        problem = _problem(stream.storage, error)
        problem.where += f" ({stream.id})"
        self.health.block(stream, problem)
        stream.storage.remember(stream.id, Progress(), self.now)  # so that every listing queues it again

    def close(self) -> None:
        for storage in self.storages.values():
            storage.close()
        super().close()

    def _scan_storage(self, key: str) -> None:
        storage = self.storages[key]
        try:
            changed = storage.changed(self.now)
        except Exception as error:
            log.debug("cannot scan %s", storage.path, exc_info=True)
            if not _is_transient(error):
                self._report(storage, [_problem(storage, error), *storage.problems])
                self._unlisted.discard(storage)
            return
        if changed is None:
            return
        self._report(storage, storage.problems)
        is_first_listing = storage.is_listed and storage in self._unlisted
        is_live = not is_first_listing and len(changed) <= _MAX_LIVE
        for session_id in changed:
            session = self._session(key, session_id)
            if storage.is_listed and session_id not in storage.updated:
                storage.remember(session_id, None, self.now)
                self.remove(session)
            else:
                self.update(session, b"", storage.updated.get(session_id, 0), live=is_live)
        if is_first_listing:
            self._unlisted.discard(storage)

    def _session(self, storage_key: str, session_id: str) -> Session:
        key, storage = f"{storage_key} {session_id}", self.storages[storage_key]
        if key not in self.streams:
            self.add(Session(key, path_text(f"{storage.path} ({session_id})"), storage, session_id))
        session = self.streams[key]
        session.storage = storage  # it may have been removed and added again
        return session

    def _report(self, storage: Storage, problems: list[Problem]) -> None:
        """Replaces the problems of the storage as a whole."""
        for nth in range(self._problem_counts.pop(storage, 0)):
            self.health.unblock((storage, nth))
        for nth, problem in enumerate(problems):
            self.health.block((storage, nth), problem)
            self._problem_counts[storage] = nth + 1


def _is_transient(error: Exception) -> bool:
    return isinstance(error, ProblemError) and error.transient


def _problem(storage: Storage, error: Exception) -> Problem:
    if isinstance(error, ProblemError):
        return error.problem
    return access.problem(str(getattr(error, "filename", None) or storage.path), error)
