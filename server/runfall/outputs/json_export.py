"""Sessions with their runs and their calls in full, as one JSON document."""

import sqlite3
from collections.abc import Iterator

import msgspec

from runfall.model import Session
from runfall.outputs import safe_json
from runfall.store import queries, rows
from runfall.store.bodies import Unpacker


class JsonDocument:
    head = b'{"sessions":['
    tail = b"\n]}\n"

    def __init__(self) -> None:
        self._separator = b"\n"

    def session(self, db: sqlite3.Connection, session: Session) -> Iterator[bytes]:
        """Yields one run at a time, so that memory does not grow with the session."""
        yield self._separator + _left_open(session, b"runs")
        self._separator = b",\n"
        bodies = Unpacker(db)
        for nth, run in enumerate(reversed(queries.runs(db, session.id))):
            calls = [rows.full_call(db, call, bodies) for call in queries.calls_of_runs(db, [run.id])]
            yield (b",\n" if nth else b"\n") + _left_open(run, b"tool_calls")
            yield safe_json.encode(calls)[1:] + b"}"
        yield b"]}"


def _left_open(row: msgspec.Struct, list_name: bytes) -> bytes:
    """The row as JSON, up to and including the opening bracket of one more field, `list_name`."""
    return safe_json.encode(row)[:-1] + b',"' + list_name + b'":['
