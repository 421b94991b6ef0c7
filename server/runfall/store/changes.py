"""The store read as a log: the rows past a rev, oldest first, each in its latest state."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Struct

from runfall.model import KINDS, Alert, Call, Kind, Message, Removal, Run, Session
from runfall.store.queries import SUBTREE, select, select_messages

Change = Session | Run | Call | Message | Alert | Removal


class Filter(Struct, frozen=True, kw_only=True):
    """Which rows a subscriber wants. `session` includes its subagents, and all of their history."""

    session: str | None = None
    agent: str | None = None
    kinds: frozenset[Kind] = frozenset(KINDS)
    history: bool = False  # also rows that are not live


class Log(NamedTuple):
    """A rev can be resumed from if it is this store's, and lies in `horizon..rev`."""

    store_id: str
    rev: int
    horizon: int


class Changes(NamedTuple):
    rows: list[Change]
    rev: int  # the cursor for the next call
    more: bool


def read_log(db: sqlite3.Connection) -> Log:
    columns = ", ".join(f"(SELECT value FROM meta WHERE name = '{name}')" for name in Log._fields)
    store_id, rev, horizon = db.execute(f"SELECT {columns}").fetchone()
    return Log(str(store_id), rev, horizon)


def changes_since(db: sqlite3.Connection, rev: int, wanted: Filter, limit: int = 500) -> Changes:
    """Calls come without bodies, and messages as previews. Check `rev` against `read_log` first."""
    revs = revs_since(db, rev, wanted, limit)
    found = rows_at(db, revs)
    more = len(revs) == limit
    return Changes([found[rev] for rev in revs if rev in found], revs[-1] if more else read_log(db).rev, more)


def revs_since(db: sqlite3.Connection, rev: int, wanted: Filter, limit: int) -> list[int]:
    values = {"rev": rev, "limit": limit, "session": wanted.session, "agent": wanted.agent}
    (revs,) = db.execute(_revs_query(wanted), values).fetchone()
    return sorted(msgspec.json.decode(revs))


@lru_cache(maxsize=64)
def _revs_query(wanted: Filter) -> str:
    scans = [
        f"SELECT rev FROM {kind} AS t WHERE rev > :rev AND {_condition(kind, wanted)}"
        for kind in KINDS
        if kind in wanted.kinds
    ]
    scans.append(f"SELECT rev FROM removals WHERE rev > :rev AND {_removal_condition(wanted)}")
    merged = f"{' UNION ALL '.join(scans)} ORDER BY rev LIMIT :limit"
    return f"{SUBTREE} SELECT json_group_array(rev) FROM ({merged})"


def rows_at(db: sqlite3.Connection, revs: Sequence[int]) -> dict[int, Change]:
    """The rows that still have these revs, and perhaps some between them. No two tables share a rev."""
    if not revs:
        return {}
    values = {"first": min(revs), "last": max(revs), "revs": msgspec.json.encode(revs).decode()}
    is_dense = max(revs) - min(revs) < 2 * len(revs)  # as in a live delta, for which a range is far quicker
    where = "rev BETWEEN :first AND :last" if is_dense else "rev IN (SELECT value FROM json_each(:revs))"
    found: dict[int, Change] = {}
    for rows in _rows_by_table(db, where, values):
        found.update((row.rev, row) for row in rows)
        if all(map(found.__contains__, revs)):
            break
    return found


def _rows_by_table(
    db: sqlite3.Connection, where: str, values: Mapping[str, object]
) -> Iterator[Sequence[Change]]:
    """The tables that change most often come first."""
    yield select(db, Session, where, values)
    yield select(db, Run, where, values)
    yield select(db, Call, where, values)
    yield select_messages(db, where, values)
    yield select(db, Alert, where, values)
    removals = db.execute(f"SELECT kind, id, rev FROM removals WHERE {where}", values)
    yield [Removal(kind=kind, id=id, rev=rev) for kind, id, rev in removals]


def _condition(kind: Kind, wanted: Filter) -> str:
    """The unary plus keeps SQLite on the range of revs, which is short, and off the session's index."""
    session_id = "t.id" if kind == "sessions" else "t.session_id"
    terms = ["1" if kind == "messages" else "row IS NOT NULL"]
    if wanted.session is not None:
        terms.append(f"+{session_id} IN subtree")
    elif kind in ("runs", "calls", "messages") and not wanted.history:
        terms.append("live")
    if wanted.agent is not None:
        terms.append(f"(SELECT agent FROM sessions WHERE id = {session_id}) = :agent")
    return " AND ".join(terms)


def _removal_condition(wanted: Filter) -> str:
    """A session's removal stands for its rows', so it is sent whatever the kinds."""
    kinds = ", ".join(f"'{kind}'" for kind in KINDS if kind in wanted.kinds or kind == "sessions")
    terms = [f"kind IN ({kinds})"]
    if wanted.session is not None:
        terms.append("instr(' ' || lineage || ' ', ' ' || :session || ' ')")
    if wanted.agent is not None:
        terms.append("agent = :agent")
    return " AND ".join(terms)
