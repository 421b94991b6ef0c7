"""The loop that joins sources, fold and store. It has one thread, and always reads the newest data first."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from runfall.clock import wall_clock
from runfall.ingest.committer import Commit, Committer, Read
from runfall.ingest.crier import Crier
from runfall.ingest.retention import LOOK_MS, Retention
from runfall.ingest.slot import REPORT_IT, Slot
from runfall.settings import Settings
from runfall.source import Agent, Source, SourceStatus, WriteRows
from runfall.store import Store
from runfall.store.errors import store_status

TRANSACTION_SECONDS = 0.04  # batches share a commit for this long, unless something new turns up
LIVE_MS = 5_000  # data younger than this never waits for history to be read
STATUS_SECONDS = 0.2
RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)


class Status(NamedTuple):
    indexing: bool
    sources: Sequence[SourceStatus]


class Ingester:
    def __init__(
        self,
        store: Store,
        sources: Sequence[Source],
        settings: Settings,
        clock: Callable[[], int] = wall_clock,
        *,
        agents: Mapping[str, Agent],
    ) -> None:
        self.sources = sources
        self._store = store
        self._clock = clock
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="runfall-ingest", daemon=True)
        self._slots = [Slot(source, store, self._wake.set) for source in sources]
        self._committer = Committer(store, settings, agents, self._announce)
        self._retention = Retention(store, settings.keep_days)
        self._listeners: list[Callable[[Commit], None]] = []
        self._reporters: list[Callable[[], Iterable[SourceStatus]]] = []
        self._after_indexing: list[WriteRows] = []
        self._announced_rev = store.rev
        self._follow = False
        self._indexing = True
        self._needs_revisit = True
        self._trouble: SourceStatus | None = None
        self._crier = Crier()
        self._status_time = 0.0
        self._publish_status(force=True)

    def on_commit(self, listener: Callable[[Commit], None]) -> None:
        """`listener` is called on the ingester's thread, and must not block it."""
        self._listeners.append(listener)

    def on_status(self, reporter: Callable[[], Iterable[SourceStatus]]) -> None:
        """Add what `reporter` returns to the statuses of the sources."""
        self._reporters.append(reporter)

    def after_indexing(self, write: WriteRows) -> None:
        """Run `write` once all history has been read, and again after the store has failed."""
        self._after_indexing.append(write)

    def status(self) -> Status:
        return self._status

    def start(self) -> None:
        self._follow = True
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
        for slot in self._slots:
            slot.close()

    def drain(self) -> None:
        """Read all that there is now, on the calling thread."""
        for slot in self._slots:
            slot.poll(self._clock(), follow=False, force=True)
        while (busy := self._work()) or self._indexing:
            if not busy:  # a source is waiting for the network
                self._nap()
                self._poll()
        self._publish_status(force=True)

    def _run(self) -> None:
        is_routine = False  # only a timer began this round, as it does many times a second while idle
        while not self._stopping.is_set():
            try:
                self._poll()
                busy = self._work()
            except Exception as error:
                self._report(error)
                self._stopping.wait(RETRY_SECONDS)
                continue
            recovered, self._trouble = self._trouble is not None, None
            if recovered:
                log.warning("The store takes writes again.")
            self._publish_status(force=recovered or not (busy or is_routine))
            was_woken = busy or self._nap()
            is_routine = not (was_woken or self._indexing)

    def _poll(self) -> None:
        self._wake.clear()
        for slot in self._slots:
            slot.poll(self._clock(), follow=self._follow)

    def _work(self) -> bool:
        """One short round. Returns whether there may be more to do at once."""
        committer, timeline = self._committer, self._committer.timeline
        has_data = self._most_urgent() is not None
        if has_data or committer.is_holding:
            committer.commit(self._reads(), self._clock())
        now = self._clock()
        committer.release_abandoned(now)
        if (deadline := timeline.next_deadline()) is not None and deadline <= now:
            committer.apply(timeline.tick, now)
        indexing = self._indexing and any(slot.indexing() for slot in self._slots)
        if self._needs_revisit and not indexing:  # not earlier: what looks stuck may have ended meanwhile
            self._finish_rereads(now)
            committer.apply(timeline.revisit, now)
            committer.finish_indexing(self._after_indexing, now)
            self._needs_revisit = False
        removed = self._retention.work(now, indexing=indexing)
        if removed:
            timeline.reset()
            self._announce(Commit(self._store.rev))
        else:
            self._indexing = indexing
        return has_data or removed

    def _most_urgent(self) -> tuple[int, Slot] | None:
        pending = ((slot.pending(), slot) for slot in self._slots)
        return max(
            ((ts, slot) for ts, slot in pending if ts is not None), key=lambda each: each[0], default=None
        )

    def _reads(self) -> Iterator[Read]:
        until, has_live = time.monotonic() + TRANSACTION_SECONDS, False
        while urgent := self._most_urgent():
            ts, slot = urgent
            is_live = ts >= self._clock() - LIVE_MS
            if has_live and not is_live:
                return
            has_live = is_live
            if batch := slot.read():
                yield slot, batch
            if time.monotonic() >= until or self._wake.is_set():
                return

    def _finish_rereads(self, now: int) -> None:
        for slot in self._slots:
            if slot.rereading:
                with self._store.writing(now):
                    self._store.finish_reread(slot.name)
                slot.rereading = False

    def _nap(self) -> bool:
        """Returns whether something woke it early."""
        now = self._clock()
        due = [
            now + LOOK_MS,
            self._committer.timeline.next_deadline(),
            *(slot.due_ts for slot in self._slots),
        ]
        return self._wake.wait(max(0, min(ts for ts in due if ts is not None) - now) / 1000)

    def _announce(self, commit: Commit) -> None:
        if commit.rev != self._announced_rev:
            self._announced_rev = commit.rev
            for listener in self._listeners:
                try:
                    listener(commit)
                except Exception:
                    log.exception("A listener failed")

    def _publish_status(self, *, force: bool) -> None:
        if force or time.monotonic() - self._status_time >= STATUS_SECONDS:
            self._status_time = time.monotonic()
            sources = [slot.status() for slot in self._slots]
            others = [status for reporter in self._reporters for status in reporter()]
            self._status = Status(self._indexing, [*sources, *filter(None, [self._store_trouble()]), *others])
            if self._follow and not self._store.damage:  # which is then the cause
                self._crier.tell(sources)

    def _store_trouble(self) -> SourceStatus | None:
        if cause := self._store.damage:
            fix = "Check its disk, then restart runfall: it sets this store aside and builds a new one."
            return store_status(self._store.path, "error", f"The store is damaged ({cause}).", fix)
        return self._trouble or self._store.notice

    def _report(self, error: Exception) -> None:
        self._store.note_failure(error)
        if not isinstance(error, sqlite3.Error | OSError):
            detail, fix = f"The ingester failed ({type(error).__name__}), and tries again.", REPORT_IT
        else:
            detail = f"Cannot write to the store: {error}."
            fix = "Make room on its disk. Nothing is lost: reading goes on by itself from where it stopped."
        if self._trouble is None and not self._store.damage:
            log.error("%s %s", detail, fix, exc_info=fix is REPORT_IT)
        self._trouble, self._needs_revisit = store_status(self._store.path, "error", detail, fix), True
        self._publish_status(force=True)
