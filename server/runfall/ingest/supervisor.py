"""Runs one source. If the source raises, that is reported and it is restarted; the others go on."""

import logging
import signal
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from runfall.ingest.preparing import preparer
from runfall.ingest.validation import ReturnValueError, checked_batch, checked_status, checked_time
from runfall.source import READER_VERSION, Agent, Batch, Context, Erasable, Problem, Source, SourceStatus
from runfall.store import Store

RESTART_MS = 5_000
REPORT_IT = "The rest is still read. If an upgrade does not cure it, please report it."

T = TypeVar("T")
log = logging.getLogger(__name__)


class SourceSupervisor:
    def __init__(
        self, source: Source, store: Store, agents: Mapping[str, Agent], wake_ingester: Callable[[], None]
    ) -> None:
        self.name = source.name
        self.due_ts = 0  # of the next poll
        self.last_read = 0.0  # on the monotonic clock
        self._source = source
        self._store = store
        self._agents = agents
        self._wake_ingester = wake_ingester
        self._polled_ts = 0
        self._woken = False
        self._running = False
        self._rereading = False
        self._failure: str | None = None
        self._logged_failure: str | None = None  # a failure that repeats at each restart is logged once
        self._refused = 0
        self._refusal = ""
        self.version = _reader_version(self.status().agent, agents)  # its checkpoints are saved under this

    def poll(self, now: int, *, follow: bool, force: bool = False) -> None:
        """Polls the source if that is due or it has asked for it, and starts it first if need be."""
        is_early = self._polled_ts <= now < self.due_ts  # not if the clock was set back
        if is_early and not force and not (self._woken and self._running):
            return
        self._woken = False
        self._polled_ts, self.due_ts = now, now + RESTART_MS
        if not self._running:
            self._guarded(lambda: self._start(follow), None)
        if self._running:
            self.due_ts = self._guarded(lambda: checked_time(self._source.poll(now), "poll"), self.due_ts)

    def pending(self) -> int | None:
        return self._guarded(self._pending, None) if self._running else None

    def read(self) -> Batch:
        self.last_read = time.monotonic()
        return self._guarded(lambda: checked_batch(self._source.read()), Batch())

    def acknowledge(self, batch: Batch) -> None:
        """Tells the source that `batch` is committed."""
        if batch.committed:
            self._guarded(batch.committed, None)

    def indexing(self) -> bool:
        return self._guarded(self._source.indexing, False) if self._running else self._failure is None

    def refuse(self, reasons: list[str]) -> None:
        """Counts events that the fold could not use."""
        if reasons:
            self._refused += len(reasons)
            self._refusal = reasons[-1]

    def drop_erased(self) -> None:
        """Has the source drop from memory the checkpoints that the store has erased.

        A stream that must be read from its start may be at rest, so for that the source is restarted.
        """
        erased = self._store.checkpoints.take_erased(self.name, self.version)
        if not erased or not self._running:
            return
        if isinstance(self._source, Erasable) and None not in erased.values():
            self._guarded(partial(self._source.erase, erased), None)
        else:
            self.restart()

    def restart(self) -> None:
        """Has the next poll start the source again from its last commit."""
        self.close()
        self.due_ts = 0

    def finish_reread(self, now: int) -> None:
        """Ends a re-read once indexing is over. A source that could not be read still owes its own."""
        if self._rereading and self.status().state not in ("missing", "error"):
            with self._store.writing(now):
                self._store.checkpoints.finish_reread(self.name, self.version)
            self._rereading = False

    def status(self) -> SourceStatus:
        status = self._guarded(lambda: checked_status(self._source.status()), None) or SourceStatus(
            name=self.name, location=self.name, state="error"
        )
        if self._refused:
            cause = f"A record had an impossible value ({self._refusal})."
            problem = Problem(where=status.location, cause=cause, fix=REPORT_IT, count=self._refused)
            status.skipped += self._refused
            status.problems.append(problem)
            if status.state == "ok":
                status.state, status.fix = "warning", REPORT_IT
                status.detail = f"{status.skipped:,} skipped. {cause}"
        if self._failure:
            detail = f"Reading failed ({self._failure}), and starts again in a few seconds."
            status = replace(status, state="error", detail=detail, fix=REPORT_IT)
        return status

    def close(self) -> None:
        self._running = False
        try:
            self._source.close()
        except Exception:
            log.exception("Closing %s failed", self.name)

    def _start(self, follow: bool) -> None:
        checkpoints, outdated = self._store.checkpoints.load(self.name, self.version)
        self._rereading = bool(outdated)
        self._source.start(
            Context(
                checkpoints=checkpoints,
                reread=self._rereading,
                outdated=outdated,
                wake=self._wake,
                follow=follow,
                recall=partial(self._store.checkpoints.get, self.name, self.version),
                preparer=partial(preparer, self._agents),
            )
        )
        self._running, self._failure = True, None

    def _pending(self) -> int | None:
        ts = self._source.pending()
        return None if ts is None else checked_time(ts, "pending")

    def _wake(self) -> None:
        self._woken = True
        self._wake_ingester()

    def _guarded(self, action: Callable[[], T], fallback: T) -> T:
        try:
            return action()
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and error.code == 128 + signal.SIGTERM:
                raise  # this comes from the signal handler of a command that reads on the main thread
            # Any other error's message could quote a secret.
            self._failure = str(error) if isinstance(error, ReturnValueError) else type(error).__name__
            if self._failure != self._logged_failure and not self._store.corruption:
                self._logged_failure = self._failure
                log.exception("Reading %s failed", self.name)
            self.due_ts = self._polled_ts + RESTART_MS
            self.close()
            return fallback


def _reader_version(agent: str | None, agents: Mapping[str, Agent]) -> int:
    if not agent:
        return 1  # it has no decoder, so it is never read again
    return agents[agent].reader_version if agent in agents else READER_VERSION
