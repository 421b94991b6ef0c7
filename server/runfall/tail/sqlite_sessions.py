"""Follows the sessions in another program's SQLite database. The agent supplies only the queries."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from runfall.source import Problem
from runfall.tail.sqlite import DatabaseBusyError, ForeignDatabase
from runfall.tail.storage import SessionSlice, Storage
from runfall.tail.timers import IDLE_MS, is_due

BUSY_TRIES = 200  # a lock that outlasts so many snapshots in a row is reported
_CLOSED_POLL_MS = 400  # while its owner does not have the database open
_TOUCHED = "touched"  # stands in for a version, and matches none


class Schema(NamedTuple):
    """What one database holds at present."""

    path: Path
    columns: Mapping[str, frozenset[str]]  # by table; empty for a table that may not be read
    usable: frozenset[str]  # the tables that have all their required columns


class Page(NamedTuple):
    """A listing of sessions, or a part of one that took about 20 ms at most."""

    versions: dict[str, str]  # never empty strings
    updated: dict[str, int]  # about when each session last changed
    next: str | None = None  # the `after` of the next page, if there is one


class Queries(ABC):
    """An agent's queries for one `Schema`. They are made anew after an upgrade and after a failed scan."""

    formats: Sequence[str] = ()  # names the kinds of data found, for the source's status
    problems: Sequence[Problem] = ()  # tables of an unknown shape

    @abstractmethod
    def list_sessions(self, db: sqlite3.Connection, after: str) -> Page:
        """List the sessions with a version of each. `after` is empty for the first page."""

    @abstractmethod
    def read(self, db: sqlite3.Connection, session: str, saved: bytes, now: int) -> SessionSlice | None:
        """See `Storage.read`."""

    def touched(self, db: sqlite3.Connection) -> Collection[str]:
        """A quick guess at the sessions written since the last call. The next listing finds any others."""
        return ()

    def tail_hash(self, db: sqlite3.Connection, session: str, last_hash: str) -> str:
        """The session's present tail hash. Needed only if `read` gives one."""
        return ""

    def listing_interval_ms(self, sessions: int) -> float:
        """The least time between two listings of so many sessions."""
        return 0


class SqliteSessions(Storage):
    """After a commit, reads the sessions that it touched at once, and lists all sessions when that is due.

    `required` names the only tables that can be read, each with the columns that make it usable. The
    database is polled every `poll_ms[0]` after a write, slowing to `poll_ms[1]`. If it `has_events`, it
    then slows to `IDLE_MS`.
    """

    def __init__(
        self,
        path: Path,
        required: Mapping[str, set[str]],
        new_queries: Callable[[Schema], Queries],
        poll_ms: tuple[int, int],
    ) -> None:
        super().__init__(path)
        self._database = ForeignDatabase(path, required)
        self._required, self._new_queries = required, new_queries
        self._fastest_ms, self._slowest_ms = poll_ms
        self._columns: Mapping[str, frozenset[str]] = {}
        self._queries: Queries | None = None
        self._listing: Page | None = None  # the pages so far, while a listing is under way
        self._listed_ts = 0
        self._needs_listing = False
        self._busy = 0  # how many snapshots in a row met a lock

    def changed(self, now: int) -> list[str] | None:
        is_written = self._database.changed()
        self._needs_listing |= is_written
        if not (is_written or self._is_listing_due(now)):
            return None
        try:
            with self._snapshot() as (db, queries):
                touched = list(queries.touched(db))
                sessions = touched or self._compare_tails(partial(queries.tail_hash, db), now, 0)
                if self._listing:  # a new session may belong on a page that is already listed
                    self._listing.versions.update(dict.fromkeys(touched, _TOUCHED))
                    self._listing.updated.update(dict.fromkeys(touched, now))
                must_list = self._is_listing_due(now) and (self._listing or not touched)
                listing = self._list_next_page(db, queries) if must_list else None
        except Exception:
            # What the queries noted may be wrong. The next write or retry lists everything again.
            self._queries, self._listing, self._needs_listing = None, None, False
            raise
        if listing:
            self.updated, self._listed_ts = listing.updated, now
            sessions = sessions + self._compare_versions(listing.versions)
        self.updated.update(dict.fromkeys(touched, now))
        return sessions

    def wait_ms(self, now: int) -> int:
        if self._listing or 0 < self._busy < BUSY_TRIES:  # SQLite itself waits a little for a lock
            return 0
        slowest_ms = max(self._slowest_ms, _CLOSED_POLL_MS if self._database.is_closed_by_owner else 0)
        wait_ms = self._poll_ms(now, self._fastest_ms, slowest_ms)
        if self.has_events and wait_ms >= self._slowest_ms and not self._needs_listing:
            wait_ms = IDLE_MS
        return min(self._database.next_recheck_ms() or wait_ms, wait_ms)

    def read(self, session: str, saved: bytes, now: int) -> SessionSlice | None:
        with self._snapshot() as (db, queries):
            return queries.read(db, session, saved, now)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _snapshot(self) -> Iterator[tuple[sqlite3.Connection, Queries]]:
        """Open a read transaction. A lock raises a `transient` error, until it has lasted too long."""
        try:
            with self._database.snapshot() as db:
                yield db, self._queries_for(self._database.columns(db))
        except DatabaseBusyError as error:
            self._busy += 1
            error.transient = self._busy < BUSY_TRIES
            raise
        except Exception:
            self._busy = 0
            raise
        self._busy = 0

    def _queries_for(self, columns: Mapping[str, frozenset[str]]) -> Queries:
        if self._queries is None or columns != self._columns:
            usable = (
                table for table, needed in self._required.items() if needed <= columns.get(table, set())
            )
            self._queries = self._new_queries(Schema(self.path, columns, frozenset(usable)))
            self.formats, self.problems = list(self._queries.formats), list(self._queries.problems)
            self._columns, self._listing, self._needs_listing, self._listed_ts = columns, None, True, 0
        return self._queries

    def _is_listing_due(self, now: int) -> bool:
        interval_ms = self._queries.listing_interval_ms(len(self.updated)) if self._queries else 0
        return bool(self._listing) or (self._needs_listing and is_due(self._listed_ts, interval_ms, now))

    def _list_next_page(self, db: sqlite3.Connection, queries: Queries) -> Page | None:
        """Returns the whole listing once its last page is in."""
        before = self._listing
        page = queries.list_sessions(db, before.next or "" if before else "")
        if before:
            page = Page(before.versions | page.versions, before.updated | page.updated, page.next)
        else:
            self._needs_listing = False
        self._listing = page if page.next else None
        return None if page.next else page
