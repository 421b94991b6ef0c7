"""Folds batches and stores them with their checkpoints, so that nothing is lost or repeated."""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from runfall.ingest.slot import Slot
from runfall.model import Call
from runfall.settings import Settings
from runfall.source import Agent, Batch, WriteRows
from runfall.store import DamageError, Store, upkeep
from runfall.store.writer import Writer
from runfall.timeline import Changes, Timeline

ABANDONED_MS = 10_000

Read = tuple[Slot, Batch]

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Commit:
    rev: int
    ended: list[tuple[str, Call]] = field(default_factory=list)  # news only, each with its agent


class Committer:
    """If the store fails (`sqlite3.Error`), what was read is held and goes first the next time."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        agents: Mapping[str, Agent],
        announce: Callable[[Commit], None],
    ) -> None:
        self.timeline = Timeline(store.past, settings, store.created_ts, agents)
        self._store = store
        self._host = settings.host
        self._announce = announce
        self._held: list[Read] = []
        self._unfinished: dict[tuple[Slot, str, str], int] = {}  # streams that had more, and when

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def commit(self, reads: Iterable[Read], now: int) -> None:
        """One transaction for all of them. `reads` may go on reading as it is consumed."""
        retried, self._held = self._held, []
        try:
            self._transact(self._holding(retried or reads), now)
        except sqlite3.Error:
            self._held = retried or self._held
            raise
        except Exception as error:
            if not isinstance(error, DamageError):  # the store has noted that
                log.exception("A batch could not be folded; taking its events one by one")
            self._held = retried or self._held
            while self._held:
                self._salvage(*self._held[0], now)
                del self._held[0]
        self._held = []

    def apply(self, steps: Callable[[int], Iterable[Changes]], now: int) -> None:
        """Store what the passing of time changes, in one transaction."""
        ended: list[tuple[str, Call]] = []
        with self._folding(now) as writer:
            for changes in steps(now):
                writer.changes(changes)
                ended += changes.finished
        self._announce(Commit(self._store.rev, ended))

    def finish_indexing(self, writes: Iterable[WriteRows], now: int) -> None:
        """Set this host's name on its own sessions, as `--name` may have changed, and run `writes`."""
        with self._store.writing(now) as writer:
            upkeep.name_own_sessions(writer, self._host)
            for write in writes:
                write(writer)
        self._announce(Commit(self._store.rev))

    def release_abandoned(self, now: int) -> None:
        """A stream whose rest never comes must not keep its sessions from going stale or raising alerts."""
        for (slot, agent, stream), ts in list(self._unfinished.items()):
            if abs(now - ts) >= ABANDONED_MS and slot.pending() is None:
                self.commit([(slot, Batch(agent=agent, stream=stream))], now)

    def _holding(self, reads: Iterable[Read]) -> Iterable[Read]:
        for read in reads:
            self._held.append(read)
            yield read

    @contextmanager
    def _folding(self, now: int) -> Iterator[Writer]:
        """A transaction. If it fails, the timeline forgets what the store did not take."""
        try:
            with self._store.writing(now) as writer:
                yield writer
        except BaseException:
            self.timeline.reset()
            raise

    def _transact(self, reads: Iterable[Read], now: int) -> None:
        done: list[tuple[Slot, Batch, list[str]]] = []
        ended: list[tuple[str, Call]] = []
        with self._folding(now) as writer:
            for slot, batch in reads:
                changes = self.timeline.fold(batch, now)
                writer.changes(changes)
                ended += changes.finished
                if batch.write:
                    ended += batch.write(writer)
                self._store.save_checkpoints(slot.name, batch.checkpoints)
                done.append((slot, batch, changes.refused))
        self._announce(Commit(self._store.rev, ended))
        for slot, batch, refused in done:
            slot.refuse(refused)
            if batch.caught_up:
                self._unfinished.pop((slot, batch.agent, batch.stream), None)
            else:
                self._unfinished[slot, batch.agent, batch.stream] = now
            if batch.committed:
                batch.committed()

    def _salvage(self, slot: Slot, batch: Batch, now: int) -> None:
        empty = replace(batch, events=(), write=None)
        pieces = [(type(event).__name__, replace(empty, events=[event])) for event in batch.events]
        for name, piece in [*pieces, ("Rows", batch)] if batch.write else pieces:
            try:
                self._transact([(slot, replace(piece, checkpoints={}, caught_up=False, committed=None))], now)
            except sqlite3.Error:
                raise
            except Exception as error:
                slot.refuse([f"{name}: {type(error).__name__}"])
        self._transact([(slot, empty)], now)
