"""A source under supervision: whatever it raises is reported, and stops no other source."""

import logging
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from runfall.source import Batch, Context, Problem, Source, SourceStatus
from runfall.store import Store

RESTART_MS = 5_000
REPORT_IT = "The rest is still read. If an upgrade does not cure it, please report it."

T = TypeVar("T")
log = logging.getLogger(__name__)


class Slot:
    def __init__(self, source: Source, store: Store, wake_monitor: Callable[[], None]) -> None:
        self.source = source
        self.name = source.name
        self.rereading = False
        self.due_ts = 0
        self._store = store
        self._wake_monitor = wake_monitor
        self._polled_ts = 0
        self._woken = False
        self._running = False
        self._failure: str | None = None
        self._refused = 0
        self._refusal = ""

    def poll(self, now: int, *, follow: bool, force: bool = False) -> None:
        is_early = self._polled_ts <= now < self.due_ts  # not if the clock was set back
        if is_early and not force and not (self._woken and self._running):
            return
        self._woken = False
        self._polled_ts, self.due_ts = now, now + RESTART_MS
        if not self._running:
            self._guarded(lambda: self._start(follow), None)
        if self._running:
            self.due_ts = self._guarded(lambda: self.source.poll(now), self.due_ts)

    def pending(self) -> int | None:
        return self._guarded(self.source.pending, None) if self._running else None

    def read(self) -> Batch | None:
        return self._guarded(self.source.read, None)

    def indexing(self) -> bool:
        return self._guarded(self.source.indexing, False) if self._running else self._failure is None

    def refuse(self, reasons: list[str]) -> None:
        """Count events that the timeline could not use."""
        if reasons:
            self._refused += len(reasons)
            self._refusal = reasons[-1]

    def status(self) -> SourceStatus:
        status = self._guarded(self.source.status, None) or SourceStatus(
            name=self.name, location=self.name, state="error"
        )
        if self._refused:
            cause = f"A record had an impossible value ({self._refusal})."
            problem = Problem(where=status.location, cause=cause, fix=REPORT_IT, count=self._refused)
            status = replace(
                status,
                state="warning" if status.state == "ok" else status.state,
                skipped=status.skipped + self._refused,
                problems=[*status.problems, problem],
            )
        if self._failure:
            detail = f"Reading failed ({self._failure}), and starts again in a few seconds."
            status = replace(status, state="error", detail=detail, fix=REPORT_IT)
        return status

    def close(self) -> None:
        self._running = False
        try:
            self.source.close()
        except Exception:
            log.exception("Closing %s failed", self.name)

    def _start(self, follow: bool) -> None:
        checkpoints, self.rereading = self._store.checkpoints(self.name)
        self.source.start(
            Context(checkpoints=checkpoints, reread=self.rereading, wake=self._wake, follow=follow)
        )
        self._running, self._failure = True, None

    def _wake(self) -> None:
        self._woken = True
        self._wake_monitor()

    def _guarded(self, action: Callable[[], T], fallback: T) -> T:
        try:
            return action()
        except Exception as error:
            if self._failure is None and not self._store.damage:
                log.exception("Reading %s failed", self.name)
            self._failure = type(error).__name__  # its message could quote a secret
            self.close()
            return fallback
