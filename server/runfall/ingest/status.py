"""Collects the statuses of the sources, the store and the outputs, and logs when one gets worse."""

import logging
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from runfall.ingest.retention import Retention
from runfall.ingest.supervisor import REPORT_IT, SourceSupervisor
from runfall.source import PROBE, SourceState, SourceStatus
from runfall.store import Store
from runfall.store.errors import store_status
from runfall.text import printable_line

REFRESH_SECONDS = 0.2

log = logging.getLogger(__name__)


class Status(NamedTuple):
    indexing: bool
    sources: Sequence[SourceStatus]


class StatusCollector:
    """Runs on the ingester's thread, since sources are not thread-safe. Any thread may read `latest`."""

    def __init__(self, store: Store, supervisors: Collection[SourceSupervisor], retention: Retention) -> None:
        self.latest = Status(indexing=True, sources=())
        self.reporters: list[Callable[[], Iterable[SourceStatus]]] = []  # these give further statuses
        self.listeners: list[Callable[[], None]] = []  # called when `latest` has changed
        self.due_time: float | None = None  # on the monotonic clock, while `latest` is outdated
        self.logs_changes = False
        self.homes_named = False
        self._store = store
        self._supervisors = supervisors
        self._retention = retention
        self._failure: SourceStatus | None = None
        self._logged_states: dict[str, SourceState] = {}
        self._refreshed_time = 0.0

    def refresh_if_due(self, *, indexing: bool, is_outdated: bool) -> None:
        """A refresh waits a moment for more changes, and so never holds up the push of a commit."""
        now = time.monotonic()
        if is_outdated and self.due_time is None:
            self.due_time = now + REFRESH_SECONDS
        due_time = self.due_time or self._refreshed_time + REFRESH_SECONDS
        if now >= due_time or indexing != self.latest.indexing:
            self.refresh(indexing=indexing)

    def refresh(self, *, indexing: bool) -> None:
        self._refreshed_time, self.due_time = time.monotonic(), None
        sources = [supervisor.status() for supervisor in self._supervisors]
        sources = [each for each in sources if (each.name, each.state) != (PROBE, "ok")]
        for status in sources:
            status.named = self.homes_named and status.agent is not None
        others = [status for reporter in self.reporters for status in reporter()]
        before = self.latest
        self.latest = Status(indexing, [*sources, *filter(None, [self._store_status()]), *others])
        for listener in self.listeners if self.latest != before else ():
            listener()
        if self.logs_changes and not self._store.corruption:  # corruption would fail every source at once
            log_status_changes(sources, self._logged_states)

    def set_failure(self, error: Exception) -> None:
        """Reports that the ingest loop failed, which is usually a failed write to the store."""
        if isinstance(error, sqlite3.Error | OSError):
            detail = f"Cannot write to the store: {error}."
            fix = "Make room on its disk. Nothing is lost: reading goes on by itself from where it stopped."
        else:
            detail, fix = f"The ingester failed ({type(error).__name__}), and tries again.", REPORT_IT
        if self._failure is None and not self._store.corruption:
            log.error("%s %s", detail, fix, exc_info=error if fix is REPORT_IT else None)
        self._failure = store_status(self._store.path, "error", detail, fix)

    def clear_failure(self) -> bool:
        """Returns whether there was a failure to clear."""
        had_failure, self._failure = self._failure is not None, None
        if had_failure:
            log.warning("The store takes writes again.")
        return had_failure

    def _store_status(self) -> SourceStatus | None:
        if cause := self._store.corruption:
            fix = "Check its disk, then restart runfall: it sets this store aside and builds a new one."
            return store_status(self._store.path, "error", f"The store is damaged ({cause}).", fix)
        return self._failure or self._retention.warning or self._store.notice or self._store.set_aside_warning


def log_status_changes(statuses: Iterable[SourceStatus], logged: dict[str, SourceState]) -> None:
    """Logs a line for each source that got worse. `logged` has its worst state since it was last ok."""
    for status in statuses:
        if status.state == "ok":
            logged.pop(status.name, None)
        elif status.needs_attention and status.state != "connecting":
            if logged.get(status.name) in (status.state, "error"):
                continue
            logged[status.name] = status.state
            cause, fix = status.cause_and_fix
            log.warning(printable_line(f"{status.location}: {cause} {fix}".rstrip()))
