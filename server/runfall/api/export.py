"""The route behind the page's Export button."""

import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated

import msgspec
from starlette.responses import Response, StreamingResponse

from runfall.api.backend import Backend
from runfall.api.endpoint import Endpoint
from runfall.api.errors import bad_request
from runfall.api.sessions import get_session
from runfall.outputs.formats import FORMATS
from runfall.outputs.json_export import sessions_to_export

CHUNK_BYTES = 256 * 1024


class ExportQuery(msgspec.Struct):
    format: Annotated[str, msgspec.Meta(description=f"One of: {', '.join(FORMATS)}.")] = "json"


async def export_session(backend: Backend, id: str, query: ExportQuery) -> Response:
    """A session and its subagents as a download, the same as from `runfall export`."""
    if query.format not in FORMATS:
        raise bad_request(f"?format= is {query.format!r}, which is none of {', '.join(FORMATS)}.")
    file = await backend.read(lambda db: _write(db, id, query.format, backend.reader.path.parent))
    name = f"runfall-{id}.json" if query.format == "json" else f"runfall-{id}.{query.format}.json"
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(file.tell())}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/json")


def _write(db: sqlite3.Connection, session_id: str, format_name: str, folder: Path) -> IO[bytes]:
    """Written out first, so that a slow download holds neither a transaction nor memory."""
    get_session(db, session_id)
    file = tempfile.SpooledTemporaryFile(CHUNK_BYTES, dir=str(folder))  # noqa: SIM115 (`_chunks` closes it)
    for piece in FORMATS[format_name](db, sessions_to_export(db, session_id)):
        file.write(piece)
    return file


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


ENDPOINTS = [Endpoint("/api/sessions/{id}/export", export_session, "application/json", ExportQuery)]
