"""Removes and erases sessions: those that are too old or private, and those that `runfall forget` names."""

import logging
import sqlite3
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from runfall.backoff import Backoff
from runfall.guard import guarded
from runfall.source import Agent, SourceStatus
from runfall.store import Store, queries, removal
from runfall.store.errors import store_status
from runfall.store.writer import Writer
from runfall.tail.timers import IDLE_MS, has_ticked
from runfall.timeline import Timeline

REQUESTS = "forget"  # a folder of empty files, named by session id: only the writer may change the store
SCREEN_MS = 600_000
PRUNE_MS = 3_600_000

log = logging.getLogger(__name__)


def ask_to_forget(data_dir: Path, session_id: str) -> Path:
    """Creates a request file, which the store's writer deletes once it has removed the session."""
    request = data_dir / REQUESTS / session_id
    request.parent.mkdir(exist_ok=True)
    request.touch()
    return request


class Retention:
    def __init__(
        self, store: Store, timeline: Timeline, agents: Mapping[str, Agent], keep_days: float | None
    ) -> None:
        self.warning: SourceStatus | None = None  # while erasing fails
        self._store = store
        self._timeline = timeline
        self._agents = agents
        self._requests = store.path.parent / REQUESTS
        self._keep_ms = None if keep_days is None else round(keep_days * removal.DAY_MS)
        self._polled_ts = self._screened_ts = self._pruned_ts = self._erased_ts = self._erase_delay_ms = 0
        self._backoff = Backoff(5, 600)

    def work(self, now: int, *, indexing: bool) -> bool:
        """Does the next thing that is due. Returns whether it removed a session: then call it again."""
        if has_ticked(self._polled_ts, IDLE_MS, now):
            self._polled_ts = now
            if self._forget_requested(now):
                return True
        if self._remove_private(now):
            return True
        if not indexing and abs(now - self._pruned_ts) >= PRUNE_MS:
            if self._prune_one(now):
                return True
            self._pruned_ts = now
        if abs(now - self._erased_ts) >= self._erase_delay_ms:  # last, so many removals share one VACUUM
            self._erase(now)
        return False

    def _remove_private(self, now: int) -> bool:
        """An earlier release stored such sessions, and a forwarder of that release still sends them."""
        if abs(now - self._screened_ts) < SCREEN_MS:
            return False
        agents = [agent for agent in self._agents.values() if agent.is_private]
        with self._store.reader.transaction() as db:
            private = [
                session_id
                for agent in agents
                for session_id in removal.sessions_by_key(db, agent.name, partial(_is_private, agent))
            ]
        for session_id in private:
            with self._store.writing(now) as writer:
                self._remove(writer, session_id, for_good=True)
        self._screened_ts = now
        return bool(private)

    def _forget_requested(self, now: int) -> bool:
        requests = list(self._requests.iterdir()) if self._requests.is_dir() else []
        for request in requests:
            with self._store.writing(now) as writer:
                self._remove(writer, request.name, for_good=True)
            request.unlink()
        return bool(requests)

    def _prune_one(self, now: int) -> bool:
        with self._store.writing(now) as writer:
            expired = None if self._keep_ms is None else removal.expired_session(writer, now - self._keep_ms)
            if expired:
                self._remove(writer, expired, for_good=False)
            else:
                removal.drop_old_tombstones(writer)
        return expired is not None

    def _remove(self, writer: Writer, session_id: str, *, for_good: bool) -> None:
        """A session whose id its agent reuses is never gone for good, or all later work would be hidden."""
        row, members = queries.session(writer.db, session_id), writer.subtree(session_id)
        agent = self._agents.get(row.agent) if row else None
        self._store.eraser.schedule()
        try:
            writer.changes(self._timeline.detach(members, writer.now))
        finally:
            self._timeline.reset()
        removal.forget(writer, members, for_good=for_good and not (agent and agent.reuses_sessions))
        self._store.checkpoints.erase(members)
        self._store.count_set_aside()
        self._erase_delay_ms = 0

    def _erase(self, now: int) -> None:
        """A failure is only a warning, as the store may still take the far smaller writes of ingestion."""
        self._erased_ts = now
        try:
            self._store.eraser.run()
        except (OSError, sqlite3.Error) as error:
            self._store.note_failure(error)
            self._erase_delay_ms = round(1000 * self._backoff.next_delay())
            detail = f"Removed sessions are not yet erased from the store's file: {error}."
            fix = "Make room on its disk and in the temporary folder. runfall tries again by itself."
            if self.warning is None and not self._store.corruption:
                log.warning("%s %s", detail, fix)
            self.warning = store_status(self._store.path, "warning", detail, fix)
        else:
            self.warning, self._erase_delay_ms = None, IDLE_MS
            self._backoff.reset()


def _is_private(agent: Agent, key: str) -> bool:
    with guarded(f"The is_private function of {agent.label}"):
        return bool(agent.is_private and agent.is_private(key))
    return False
