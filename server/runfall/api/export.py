"""The route behind the page's Export button."""

import asyncio
import os
import sqlite3
from functools import partial
from typing import IO, Annotated

import msgspec
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from runfall.api.backend import Backend
from runfall.api.endpoint import Endpoint
from runfall.api.errors import bad_request
from runfall.api.sessions import get_session
from runfall.outputs.export import FORMATS, export_parts, sessions_to_export, spool

CHUNK_BYTES = 256 * 1024


class ExportQuery(msgspec.Struct):
    format: Annotated[str, msgspec.Meta(description=f"One of: {', '.join(FORMATS)}.")] = "json"


async def export_session(backend: Backend, id: str, query: ExportQuery) -> Response:
    """A session and its subagents as a download, the same as from `runfall export`."""
    if query.format not in FORMATS:
        raise bad_request(f"?format= is {query.format!r}, which is none of {', '.join(FORMATS)}.")

    def subtree(db: sqlite3.Connection) -> list[str]:
        return sessions_to_export(db, get_session(db, id).id)

    parts = export_parts(backend.reader, await backend.read(subtree), query.format)
    file = await asyncio.to_thread(spool, parts, backend.reader.path.parent)
    name = f"runfall-{id}.json" if query.format == "json" else f"runfall-{id}.{query.format}.json"
    return _Download(file, name)


class _Download(StreamingResponse):
    """Sends `file` as an attachment and closes it, also if the client goes away halfway."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(size)}
        super().__init__(iter(partial(file.read, CHUNK_BYTES), b""), 200, headers, "application/json")
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)


ENDPOINTS = [Endpoint("/api/sessions/{id}/export", export_session, "application/json", ExportQuery)]
