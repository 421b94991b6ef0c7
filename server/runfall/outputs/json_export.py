"""Sessions with their runs and their calls in full, as one JSON document."""

import sqlite3
from collections.abc import Iterator, Sequence

import msgspec

from runfall.model import Session
from runfall.store import queries, rows
from runfall.store.bodies import Unpacker


def sessions_to_export(db: sqlite3.Connection, name: str | None) -> list[Session]:
    """All sessions, or the one with that id or native id and its subagents. Oldest first."""
    if name is None:
        sessions = queries.sessions(db, {}, None, queries.ALL)
    else:
        named = queries.sessions_named(db, name)
        below = (each for top in named for each in queries.sessions(db, {"under": top.id}, None, queries.ALL))
        sessions = list({each.id: each for each in (*named, *below)}.values())
    return sorted(sessions, key=lambda session: (session.start_ts, session.id))


def json_export(db: sqlite3.Connection, sessions: Sequence[Session]) -> Iterator[bytes]:
    """In pieces of one run each, so that memory does not grow with the history."""
    yield b'{"sessions":['
    for position, session in enumerate(sessions):
        yield (b",\n" if position else b"\n") + _left_open(session, b"runs")
        bodies = Unpacker(db)
        for nth, run in enumerate(reversed(queries.runs(db, session.id, None, queries.ALL))):
            calls = [rows.full_call(db, call, bodies) for call in queries.calls_of_runs(db, [run.id])]
            yield (
                (b",\n" if nth else b"\n")
                + _left_open(run, b"tool_calls")
                + msgspec.json.encode(calls)[1:]
                + b"}"
            )
        yield b"]}"
    yield b"\n]}\n"


def _left_open(row: msgspec.Struct, list_name: bytes) -> bytes:
    """The row, up to the opening bracket of one more field."""
    return msgspec.json.encode(row)[:-1] + b',"' + list_name + b'":['
