"""Routes for sessions and for alerts."""

import sqlite3
from typing import Annotated

import msgspec
from starlette.responses import Response

from runfall.api.backend import Backend
from runfall.api.endpoint import Endpoint
from runfall.api.errors import not_found
from runfall.api.paging import PageQuery, cut
from runfall.clock import wall_clock
from runfall.model import Alert, Session, SessionState
from runfall.store import board, naming, queries, totals
from runfall.store.queries import Key


class SessionsQuery(PageQuery, kw_only=True):
    native_id: str | None = None
    parent: Annotated[str, msgspec.Meta(description="Only this session's own subagents.")] | None = None
    under: Annotated[str, msgspec.Meta(description="This session's subagents at any depth.")] | None = None
    state: SessionState | None = None
    agent: str | None = None
    host: str | None = None
    key: str | None = None


class Sessions(msgspec.Struct):
    sessions: list[Session]
    next: str | None


class Alerts(msgspec.Struct):
    alerts: list[Alert]
    next: str | None


class NameQuery(msgspec.Struct):
    name: Annotated[str, msgspec.Meta(description="Either id of a session, or the start of one.")]
    folder: Annotated[str, msgspec.Meta(description="The name as an absolute path.")] | None = None


class Matches(msgspec.Struct):
    sessions: list[Session]


class Board(msgspec.Struct):
    """While `indexing`, sessions may be missing."""

    sessions: list[board.Lane]
    now: int
    indexing: bool


def list_sessions(db: sqlite3.Connection, query: SessionsQuery) -> Sessions:
    """Sessions, subagents included, newest activity first."""
    wanted = {name: getattr(query, name) for name in queries.SESSION_FILTERS}
    found = queries.sessions(db, wanted, query.start(), query.limit + 1)
    return Sessions(*cut(found, query.limit, lambda session: Key(session.last_ts, session.id)))


def get_session(db: sqlite3.Connection, id: str) -> Session:
    """One session."""
    if session := queries.session(db, id):
        return session
    raise not_found("session", id)


def resolve_name(db: sqlite3.Connection, query: NameQuery) -> Matches:
    """The sessions that a name on the command line may mean."""
    return Matches(naming.sessions_named(db, query.name, query.folder))


async def get_board(backend: Backend) -> Response:
    """The top-level sessions that are at work or want the person, most urgent first."""
    now, indexing = wall_clock(), backend.ingester.status().indexing
    return await backend.answer(lambda db: Board(board.lanes(db, now), now, indexing))


def get_totals(db: sqlite3.Connection, id: str) -> totals.Totals:
    """Where a session's time and tokens went: the slowest calls, time and failures by tool, and usage."""
    return totals.session_totals(db, get_session(db, id), wall_clock())


def list_alerts(db: sqlite3.Connection, query: PageQuery) -> Alerts:
    """The alerts in force, oldest first."""
    found = queries.alerts(db, query.start(), query.limit + 1)
    return Alerts(*cut(found, query.limit, lambda alert: Key(alert.start_ts, alert.id)))


ENDPOINTS = [
    Endpoint("/api/sessions", list_sessions, Sessions, SessionsQuery),
    Endpoint("/api/sessions/{id}", get_session, Session),
    Endpoint("/api/sessions/{id}/totals", get_totals, totals.Totals),
    Endpoint("/api/resolve", resolve_name, Matches, NameQuery),
    Endpoint("/api/board", get_board, Board),
    Endpoint("/api/alerts", list_alerts, Alerts, PageQuery),
]
