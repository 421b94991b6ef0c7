"""Exports sessions in any format, for the command line and for HTTP.

An open read transaction keeps SQLite from emptying its WAL, and so `forget` from erasing text. No
transaction may therefore wait for whoever receives an export: each session is read in one of its own into
a spool, and sent from there.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Protocol

from runfall.model import Session
from runfall.outputs.json_export import JsonDocument
from runfall.outputs.perfetto import PerfettoTrace
from runfall.store import Reader, naming, queries

SPOOL_MEMORY_BYTES = 256 * 1024

Part = Callable[[IO[bytes]], object]  # writes its share of an export to a spool


class Document(Protocol):
    """One export in one format: its head, each of its sessions in turn, and its tail."""

    head: bytes
    tail: bytes

    def session(self, db: sqlite3.Connection, session: Session) -> Iterator[bytes]: ...


# Each is given the number of sessions to export.
FORMATS: dict[str, Callable[[int], Document]] = {
    "json": lambda _: JsonDocument(),
    "perfetto": PerfettoTrace,
}
HTML = "html"  # `api.share` builds it, from the page and its routes
FORMAT_NAMES = (*FORMATS, HTML)


def sessions_to_export(db: sqlite3.Connection, name: str | None) -> list[str]:
    """The ids of all sessions, or of the one with that id or native id and its subagents. Oldest first."""
    if name is None:
        sessions = queries.sessions(db, {})
    else:
        named = naming.exactly_named(db, name)
        below = (each for top in named for each in queries.descendants(db, top.id))
        sessions = [*named, *below]
    return [session_id for _, session_id in sorted({(each.start_ts, each.id) for each in sessions})]


def export_parts(reader: Reader, session_ids: Sequence[str], format_name: str) -> Iterator[Part]:
    """The parts of the document, to be spooled in order. A session that is removed meanwhile is left out."""
    document = FORMATS[format_name](len(session_ids))

    def write_session(session_id: str, file: IO[bytes]) -> None:
        with reader.transaction() as db:
            if session := queries.session(db, session_id):
                for piece in document.session(db, session):
                    file.write(piece)

    yield lambda file: file.write(document.head)
    yield from (partial(write_session, session_id) for session_id in session_ids)
    yield lambda file: file.write(document.tail)


def spool(parts: Iterable[Part], folder: Path | None) -> IO[bytes]:
    """Collect `parts` in memory, or in a nameless file in `folder` if they are large.

    The result is rewound, and the caller closes it. The system removes the file even after a kill.
    """
    directory = None if folder is None else str(folder)
    with ExitStack() as on_failure:
        file = on_failure.enter_context(SpooledTemporaryFile(SPOOL_MEMORY_BYTES, dir=directory))
        for write in parts:
            write(file)
        file.seek(0)
        on_failure.pop_all()
    return file
