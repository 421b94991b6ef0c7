"""The ingest loop: one thread polls the sources, reads the most urgent data, then folds and commits it."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from math import inf

from runfall.clock import wall_clock
from runfall.compat import release_free_memory
from runfall.ingest.committer import Commit, Committer, Read
from runfall.ingest.retention import Retention
from runfall.ingest.status import Status, StatusCollector
from runfall.ingest.supervisor import SourceSupervisor
from runfall.prepared import DecodeAgainError, PreparedEvents
from runfall.settings import Settings
from runfall.source import PROBE, Agent, Batch, HistorySource, Source, SourceStatus, WriteRows
from runfall.store import Store
from runfall.store.writer import Writer
from runfall.tail.timers import IDLE_MS, next_tick
from runfall.timeline import Timeline
from runfall.worker import Worker

# Batches share a transaction up to these limits, which bound how long new data waits.
READ_SECONDS = 0.01
MAX_EVENTS = 500
LIVE_MS = 5_000  # data younger than this never shares a transaction with history that comes after it
HISTORY_SECONDS = 0.15  # while nothing is live, history goes on filling one transaction for this long
ABANDONED_MS = 10_000  # a stream that had more and stays silent this long counts as caught up
RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)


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
        self._host = settings.host
        self._worker = Worker("ingest", self._run)
        self._supervisors = {
            source.name: SourceSupervisor(source, store, agents, self._worker.wake) for source in sources
        }
        self._timeline = Timeline(store.loader, settings, store.created_ts, agents)
        self._committer = Committer(store, self._timeline)
        self._uncommitted: list[Read] = []  # kept if the store fails, and retried before any new read
        # When each stream that has more was last read, by source, agent and stream.
        self._unfinished: dict[tuple[str, str, str], int] = {}
        self._retention = Retention(store, self._timeline, agents, settings.keep_days)
        self._listeners: list[Callable[[Commit], None]] = []
        self._after_indexing: list[WriteRows] = []
        self._submitted: deque[tuple[Callable[[Writer], None], Future[None]]] = deque()
        self._announced_rev = store.rev
        self._live_ts = 0  # when an agent's live data was last read
        self._follow = False
        self._indexing = True
        self._needs_revisit = True
        self._history_seconds = READ_SECONDS / 2  # it doubles, so that the first sessions show at once
        self._history_until = 0.0  # on the monotonic clock: how long this transaction may take more history
        self._status = StatusCollector(store, self._supervisors.values(), self._retention)
        self._status.homes_named = settings.homes_named
        self._status.refresh(indexing=True)

    def on_commit(self, listener: Callable[[Commit], None]) -> None:
        """`listener` is called on the ingester's thread, and must not block it."""
        self._listeners.append(listener)

    def on_status(self, reporter: Callable[[], Iterable[SourceStatus]]) -> None:
        """Add what `reporter` returns to the statuses of the sources."""
        self._status.reporters.append(reporter)

    def on_status_change(self, listener: Callable[[], None]) -> None:
        """`listener` is called on the ingester's thread, and must not block it."""
        self._status.listeners.append(listener)

    def after_indexing(self, write: WriteRows) -> None:
        """Run `write` once all history has been read, and again after the store has failed."""
        self._after_indexing.append(write)

    def submit(self, write: Callable[[Writer], None]) -> Future[None]:
        """Runs `write` in a transaction on the ingester's thread. Any thread may call this."""
        committed: Future[None] = Future()
        self._submitted.append((write, committed))
        self._worker.wake()
        return committed

    def status(self) -> Status:
        return self._status.latest

    def start(self) -> None:
        self._follow = self._status.logs_changes = True
        self._worker.start()

    def stop(self) -> None:
        self._worker.stop()
        for supervisor in self._supervisors.values():
            supervisor.close()

    def stop_after_last_read(self, seconds: float) -> None:
        """Stops, but first spends up to `seconds` on what has been written and is not read yet."""
        deadline = time.monotonic() + seconds
        self._worker.stop()
        # A file's last change may not have been noticed yet. A source that starts looks at every file.
        on_disk = [
            self._supervisors[source.name]
            for source in self.sources
            if source.name != PROBE and not isinstance(source, HistorySource)
        ]
        for supervisor in on_disk:
            supervisor.close()
        try:
            while time.monotonic() < deadline:
                self._poll(force=True)
                if not self._work() and not any(each.indexing() for each in on_disk):
                    break
        except Exception as error:
            self._status.set_failure(error)
        self.stop()

    def drain(self) -> None:
        """Read all that there is now, on the calling thread."""
        self._poll(force=True)
        while (busy := self._work()) or self._indexing:
            if not busy:  # a source is waiting for the network
                self._wait()
                self._poll()
        self._status.refresh(indexing=False)

    def _run(self) -> None:
        is_idle = False  # only a timer began this round, so the status has probably not changed
        while not self._worker.is_stopping:
            try:
                self._poll()
                busy = self._work()
            except Exception as error:
                self._store.note_failure(error)
                self._needs_revisit = True
                self._status.set_failure(error)
                self._status.refresh(indexing=self._indexing)
                self._worker.sleep(RETRY_SECONDS)
                continue
            if self._status.clear_failure():
                self._status.refresh(indexing=self._indexing)
            self._status.refresh_if_due(indexing=self._indexing, is_outdated=busy or not is_idle)
            was_woken = busy or self._wait()
            is_idle = not (was_woken or self._indexing)

    def _poll(self, *, force: bool = False) -> None:
        if self._worker.is_woken:
            self._worker.wait()  # returns at once, and clears the wake-up that this poll answers
        for supervisor in self._supervisors.values():
            supervisor.poll(self._clock(), follow=self._follow, force=force)

    def _work(self) -> bool:
        """Does one short round of work. Returns whether there may be more to do at once."""
        self._write_submitted()
        self._history_until = 0 if self._uncommitted else time.monotonic() + self._history_seconds
        self._uncommitted = self._uncommitted or self._read() or self._abandoned()
        has_read = bool(self._uncommitted)
        if has_read:
            self._commit(self._clock())
        now = self._clock()
        if self._store.unreadable:
            self._committer.set_aside_unreadable(now)
        if (deadline := self._timeline.next_deadline()) is not None and deadline <= now:
            self._committer.apply(self._timeline.tick, now)
        indexing = self._indexing and any(each.indexing() for each in self._supervisors.values())
        if self._needs_revisit and not indexing:  # any earlier, a call could look stuck whose end is unread
            self._finish_indexing(now)
        self._announce()
        removed = self._retention.work(now, indexing=indexing)
        if removed:
            self._announce()
        else:
            self._indexing = indexing
        for supervisor in self._supervisors.values():
            supervisor.drop_erased()
        return has_read or removed

    def _write_submitted(self) -> None:
        while self._submitted:
            write, committed = self._submitted.popleft()
            if committed.set_running_or_notify_cancel():
                try:
                    with self._store.writing(self._clock()) as writer:
                        write(writer)
                except Exception as error:
                    committed.set_exception(error)
                    raise
                self._announce()
                committed.set_result(None)

    def _read(self) -> list[Read]:
        """Reads the batches of one transaction, the most urgent first."""
        reads: list[Read] = []
        until, events, has_live = time.monotonic() + READ_SECONDS, 0, False
        while urgent := self._most_urgent():
            ts, supervisor = urgent
            is_live = ts >= self._clock() - LIVE_MS
            if has_live and not is_live:
                break
            has_live, batch = is_live, supervisor.read()
            reads.append(Read(supervisor.name, supervisor.version, batch))
            events += len(batch.events)
            if is_live:
                self._history_until = 0
            if is_live and batch.events and supervisor.name != PROBE:
                self._live_ts = self._clock()
            # A stream with more gave a full slice. Folding it now lets its next one be prefetched meanwhile.
            is_full = not batch.caught_up or events >= MAX_EVENTS
            if is_full or time.monotonic() >= until:
                break
            # While an agent is at work, its next line should wait for one batch of history at most.
            if not is_live and (self._worker.is_woken or abs(self._clock() - self._live_ts) < LIVE_MS):
                break
        return reads

    def _read_more_history(self) -> list[Read]:
        """Ids are random, so each batch changes pages all over the indexes. Many then share one write."""
        is_quiet = not self._worker.is_woken and abs(self._clock() - self._live_ts) >= LIVE_MS
        return self._read() if self._indexing and is_quiet and time.monotonic() < self._history_until else []

    def _most_urgent(self) -> tuple[int, SourceSupervisor] | None:
        """The source with the newest data. Sources that tie, as all live ones do, take turns."""
        pending = [(ts, each) for each in self._supervisors.values() if (ts := each.pending()) is not None]
        return max(pending, key=lambda pair: (pair[0], -pair[1].last_read), default=None)

    def _abandoned(self) -> list[Read]:
        """Ends the streams whose rest never came, so that their sessions can go stale and raise alerts."""
        now = self._clock()
        return [
            Read(source, self._supervisors[source].version, Batch(agent=agent, stream=stream))
            for (source, agent, stream), ts in self._unfinished.items()
            if abs(now - ts) >= ABANDONED_MS
        ]

    def _commit(self, now: int) -> None:
        try:
            refused = self._committer.commit(self._uncommitted, now, self._read_more_history)
        except DecodeAgainError:
            log.debug("a prefetched slice is read again", exc_info=True)
            self._take_back_prefetched()
            return
        self._history_seconds = min(2 * self._history_seconds, HISTORY_SECONDS)
        reads, self._uncommitted = self._uncommitted, []
        self._announce()
        for read, reasons in zip(reads, refused, strict=True):
            batch = read.batch
            self._supervisors[read.source].refuse(reasons)
            if batch.caught_up:
                self._unfinished.pop((read.source, batch.agent, batch.stream), None)
            else:
                self._unfinished[read.source, batch.agent, batch.stream] = now
            self._supervisors[read.source].acknowledge(batch)

    def _take_back_prefetched(self) -> None:
        """Their sources go back to the last commit. The batches of the others are committed next."""
        names = {read.source for read in self._uncommitted if isinstance(read.batch.events, PreparedEvents)}
        self._uncommitted = [read for read in self._uncommitted if read.source not in names]
        for name in names:
            self._supervisors[name].restart()

    def _finish_indexing(self, now: int) -> None:
        for supervisor in self._supervisors.values():
            supervisor.finish_reread(now)
        self._timeline.reset()  # it holds the last of the history
        self._committer.apply(self._timeline.revisit, now)
        with self._store.writing(now) as writer:
            writer.name_own_sessions(self._host)  # `--name` may have changed
            for write in self._after_indexing:
                write(writer)
        self._needs_revisit = False
        self._store.drop_cache()
        release_free_memory()

    def _wait(self) -> bool:
        """Waits until something is due. Returns whether a source woke it earlier."""
        now = self._clock()
        polls = (supervisor.due_ts for supervisor in self._supervisors.values())
        due_ts = min(
            ts for ts in (next_tick(IDLE_MS, now), self._timeline.next_deadline(), *polls) if ts is not None
        )
        seconds = min((due_ts - now) / 1000, (self._status.due_time or inf) - time.monotonic())
        return self._worker.wait(max(0, seconds))

    def _announce(self) -> None:
        commit = self._committer.take_commit()
        if commit.rev != self._announced_rev:
            self._announced_rev = commit.rev
            for listener in self._listeners:
                try:
                    listener(commit)
                except Exception:
                    log.exception("A listener failed")
