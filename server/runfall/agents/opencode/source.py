"""An OpenCode home as a source. Its unit is the session: of the backlog, of a slice and of a checkpoint."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import msgspec

from runfall.agents.opencode.cursor import Cursor, Flaws
from runfall.agents.opencode.database import Database
from runfall.agents.opencode.layout import Found, discover
from runfall.agents.opencode.report import Report
from runfall.agents.opencode.storage import Mark, Storage
from runfall.agents.opencode.tree import Tree
from runfall.events import Event, Placed
from runfall.source import Batch, Context, SourceStatus
from runfall.tail.scheduler import Scheduler
from runfall.tail.sqlite import BUSY_TRIES, DatabaseBusyError
from runfall.tail.timers import is_due
from runfall.text import path_text

log = logging.getLogger(__name__)

T = TypeVar("T")
Entry = tuple[Storage, str]  # a storage, and a session in it

_DISCOVERY_MS = 1000
_MOST_LIVE = 20  # more sessions than this do not change at once by working, but by an import


class _Checkpoint(msgspec.Struct, array_like=True):
    mark: Mark
    flaws: Flaws
    cursor: bytes  # decoded only to read the session


class OpenCodeSource:
    def __init__(self, agent: str, path: Path) -> None:
        self._agent = agent
        self._path = path.expanduser().absolute()
        self._storages: dict[Path, Storage] = {}
        self.start(Context(checkpoints={}, reread=False, wake=lambda: None, follow=False))

    @property
    def name(self) -> str:
        return f"{self._agent}:{path_text(self._path)}"

    def start(self, context: Context) -> None:
        self.close()
        self._follow, self._reread = context.follow, context.reread
        self._saved = dict(context.checkpoints)
        self._storages = {}
        self._report = Report(self._path)
        self._backlog: Scheduler[Entry] = Scheduler()
        self._unlisted: set[Storage] = set()  # not looked at yet, so what it holds is history
        self._unindexed: set[Entry] = set()
        self._busy: dict[Storage, int] = {}  # how many times in a row
        self._discovered_ts: int | None = None
        self._now = 0

    def poll(self, now: int) -> int:
        self._now = now
        if self._discovered_ts is None or not self._follow or is_due(self._discovered_ts, _DISCOVERY_MS, now):
            self._discover()
            self._discovered_ts = now
        for storage in self._storages.values():
            self._look(storage)
        return now + min((storage.wait_ms(now) for storage in self._storages.values()), default=_DISCOVERY_MS)

    def pending(self) -> int | None:
        return self._backlog.pending()

    def read(self) -> Batch:
        entry = self._backlog.pop()
        if entry is None or self._storages.get(entry[0].path) is not entry[0]:
            return Batch(agent=self._agent)
        storage, session = entry
        try:
            result = self._patiently(partial(self._read_session, storage, session))
        except Exception as error:
            log.debug("cannot read session %r", session, exc_info=True)
            storage.distrust(session)
            if not (self._follow and isinstance(error, DatabaseBusyError)):
                self._report.fail(storage, session, error)
                self._unindexed.discard(entry)
            return Batch(agent=self._agent)
        return self._advance(entry, *result)

    def indexing(self) -> bool:
        return self._discovered_ts is None or bool(self._unlisted or self._unindexed)

    def status(self) -> SourceStatus:
        status = SourceStatus(
            name=self.name,
            agent=self._agent,
            location=path_text(self._path),
            state="indexing" if self.indexing() else "ok",
        )
        if self._discovered_ts is not None:
            self._report.fill(status, list(self._storages.values()), len(self._unindexed))
        return status

    def close(self) -> None:
        for storage in self._storages.values():
            storage.close()

    def _discover(self) -> None:
        try:
            found = discover(self._path)
        except OSError as error:
            self._report.root_error, found = error, Found([], [], [])
        else:
            self._report.root_error = None
        self._report.strange = found.strange
        known, self._storages = self._storages, {}
        for path in found.databases:
            self._storages[path] = known.get(path) or self._welcome(Database(path))
        for path in found.trees:
            self._storages[path] = known.get(path) or self._welcome(Tree(path, self._path))
        for storage in set(known.values()) - set(self._storages.values()):
            storage.close()
            self._give_up(storage)
            self._busy.pop(storage, None)
            self._report.forget(storage)

    def _welcome(self, storage: Storage) -> Storage:
        prefix = self._key(storage, "")
        for key in [key for key in self._saved if key.startswith(prefix)]:
            if checkpoint := _restored(self._saved[key], _Checkpoint):
                storage.remember(key.removeprefix(prefix), checkpoint.mark, self._now)
                self._report.note(storage, key.removeprefix(prefix), checkpoint.flaws)
        self._unlisted.add(storage)
        return storage

    def _give_up(self, storage: Storage) -> None:
        self._unlisted.discard(storage)
        self._unindexed = {entry for entry in self._unindexed if entry[0] is not storage}

    def _look(self, storage: Storage) -> None:
        try:
            sessions = self._patiently(partial(storage.changed, self._now))
        except Exception as error:
            log.debug("cannot look at %s", storage.path, exc_info=True)
            self._busy[storage] = self._busy.get(storage, 0) + 1
            is_passing = self._follow and isinstance(error, DatabaseBusyError)
            if not is_passing or self._busy[storage] >= BUSY_TRIES:
                self._report.fail(storage, None, error)
                self._give_up(storage)
            return
        if sessions is None:
            return
        self._busy.pop(storage, None)
        self._report.note(storage, None, {})
        is_history = storage in self._unlisted
        self._unlisted.discard(storage)
        for session in sessions:
            if is_history:
                self._unindexed.add((storage, session))
            if is_history or len(sessions) > _MOST_LIVE:
                self._backlog.add_history((storage, session), min(storage.updated.get(session, 0), self._now))
            else:
                self._backlog.add_live((storage, session))

    def _patiently(self, attempt: Callable[[], T]) -> T:
        """A single pass has no later chance, so it waits for a lock."""
        for _ in range(0 if self._follow else BUSY_TRIES):
            with suppress(DatabaseBusyError):
                return attempt()
        return attempt()

    def _read_session(self, storage: Storage, session: str) -> tuple[list[Event], _Checkpoint | None, bool]:
        """Its next events, its new checkpoint, and whether there is more. Changes nothing of ours."""
        before = _restored(self._saved.get(self._key(storage, session), b""), _Checkpoint)
        cursor = _restored(before.cursor if before else b"", Cursor) or Cursor()
        with storage.open(session) as transcript:
            if transcript is None:
                return [], None, False
            if self._has_newer_copy(storage, session, transcript.info.updated_ts or 0):
                return [], _Checkpoint(Mark(transcript.stamp), {}, msgspec.msgpack.encode(cursor)), False
            reading = cursor.read(transcript)
        times = (event.ts for event in reading.events if isinstance(event, Placed))
        active_ts = max(transcript.info.updated_ts or 0, *times, 0)
        mark = (
            Mark() if reading.more else Mark(transcript.stamp, transcript.pulse, active_ts, reading.working)
        )
        return reading.events, _Checkpoint(mark, reading.flaws, msgspec.msgpack.encode(cursor)), reading.more

    def _has_newer_copy(self, storage: Storage, session: str, updated_ts: int) -> bool:
        """An upgrade copies each session into a new storage and leaves the old one as it was."""
        newer = takewhile(lambda other: other is not storage, self._storages.values())
        return any(other.updated.get(session, -1) >= updated_ts for other in newer)

    def _advance(
        self, entry: Entry, events: list[Event], checkpoint: _Checkpoint | None, more: bool
    ) -> Batch:
        storage, session = entry
        key, is_history = self._key(storage, session), entry in self._unindexed
        saved = msgspec.msgpack.encode(checkpoint) if checkpoint else None
        checkpoints = {} if saved == self._saved.get(key) else {key: saved}
        if saved:
            self._saved[key] = saved
        else:
            self._saved.pop(key, None)
        storage.remember(session, checkpoint.mark if checkpoint else None, self._now)
        self._report.note(storage, session, checkpoint.flaws if checkpoint else {})
        if more:
            self._backlog.add_history(entry, min(storage.updated.get(session, 0), self._now))
        else:
            self._unindexed.discard(entry)
        return Batch(
            agent=self._agent,
            events=events,
            checkpoints=checkpoints,
            stream=session,
            caught_up=not more,
            reread=self._reread and is_history,
        )

    def _key(self, storage: Storage, session: str) -> str:
        return f"{quote(os.fsencode(os.path.relpath(storage.path, self._path)))} {session}"


def _restored(saved: bytes, kind: type[T]) -> T | None:
    """`None` if it is missing or damaged. Its session is then read from the start."""
    try:
        return msgspec.msgpack.decode(saved, type=kind)
    except ValueError:
        return None
