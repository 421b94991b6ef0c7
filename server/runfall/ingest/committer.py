"""Folds batches and stores the rows with their checkpoints, so that nothing is lost or repeated."""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from msgspec import Struct

from runfall.model import Call
from runfall.prepared import DecodeAgainError
from runfall.source import Batch
from runfall.store import Store, repair
from runfall.store.writer import Writer
from runfall.timeline import Changes, Timeline

log = logging.getLogger(__name__)


class Commit(Struct, frozen=True):
    rev: int
    ended: list[tuple[str, Call]] = []  # live calls only, each with its agent


class Read(Struct, frozen=True):
    """A batch, with the source and the reader version that its checkpoints are saved under."""

    source: str
    version: int
    batch: Batch


ReadMore = Callable[[], list[Read]]


class Committer:
    """Its methods raise `sqlite3.Error` if the store fails, and can then be called again.

    `commit` can also raise `DecodeAgainError`.
    """

    def __init__(self, store: Store, timeline: Timeline) -> None:
        self._store = store
        self._timeline = timeline
        self._ended: list[tuple[str, Call]] = []

    def commit(self, reads: list[Read], now: int, read_more: ReadMore = list) -> list[list[str]]:
        """Stores all `reads` in one transaction. Returns, for each, why any of its events were refused.

        Whenever all are folded, what `read_more` gives is added to `reads`, until it gives nothing.
        """
        try:
            return self._transact(reads, now, read_more)
        except (sqlite3.Error, DecodeAgainError):
            raise
        except Exception:
            log.exception("A batch could not be folded; taking its events one by one")
            return [self._salvage(read, now) for read in reads]

    def apply(self, steps: Callable[[int], Iterable[Changes]], now: int) -> None:
        """Stores what the passing of time changes, in one transaction."""
        with self._transaction(now) as (writer, ended):
            for changes in steps(now):
                writer.changes(changes)
                ended += changes.finished

    def set_aside_unreadable(self, now: int) -> None:
        """Sets aside the values that readers could not decode, and restores what can be restored."""
        found = self._store.unreadable.copy()
        with self._transaction(now) as (writer, _):
            to_read = {each.session_id for each in found if repair.set_aside(writer.db, each, now)}
            self._store.checkpoints.rewind(to_read)
            self._timeline.reset()
            row_ids = [each.id if isinstance(each.id, str) else each.session_id for each in found]
            writer.changes(self._timeline.repair(row_ids, now))
        self._store.unreadable.difference_update(found)
        self._store.count_set_aside()

    def take_commit(self) -> Commit:
        """The store's `rev`, and the calls that have ended since the last call of this."""
        ended, self._ended = self._ended, []
        return Commit(self._store.rev, ended)

    @contextmanager
    def _transaction(self, now: int) -> Iterator[tuple[Writer, list[tuple[str, Call]]]]:
        """Gives a writer and a list for the calls that end. On failure, the timeline drops its cache."""
        ended: list[tuple[str, Call]] = []
        try:
            with self._store.writing(now) as writer:
                yield writer, ended
        except BaseException:
            self._timeline.reset()
            raise
        self._ended += ended

    def _transact(self, reads: list[Read], now: int, read_more: ReadMore = list) -> list[list[str]]:
        refused = []
        with self._transaction(now) as (writer, ended):
            for read in reads:
                changes = self._timeline.fold(read.batch, now)
                writer.changes(changes)
                ended += changes.finished
                if read.batch.write:
                    ended += read.batch.write(writer)
                self._store.checkpoints.save(read.source, read.version, read.batch)
                refused.append(changes.refused)
                if read is reads[-1]:
                    reads += read_more()
        return refused

    def _salvage(self, read: Read, now: int) -> list[str]:
        """Stores a batch one event at a time, leaving out those that break the fold, then its checkpoints."""
        batch, refused = read.batch, []
        part = replace(batch, events=(), write=None, checkpoints={}, caught_up=False)
        parts = [(type(event).__name__, replace(part, events=[event])) for event in batch.events]
        if batch.write:
            parts.append(("Rows", replace(part, write=batch.write)))
        for name, each in parts:
            try:
                refused += self._transact([Read(read.source, read.version, each)], now)[0]
            except sqlite3.Error:
                raise
            except Exception as error:
                refused.append(f"{name}: {type(error).__name__}")
        with self._transaction(now) as (writer, ended):
            changes = self._timeline.fold(replace(part, caught_up=batch.caught_up), now)
            writer.changes(changes)
            ended += changes.finished
            self._store.checkpoints.save(read.source, read.version, batch)
        return refused
