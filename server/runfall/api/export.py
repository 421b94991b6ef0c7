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
from runfall.api.errors import bad_request, not_found
from runfall.api.history import complete_session
from runfall.api.sessions import get_session
from runfall.outputs.export import FORMAT_NAMES, HTML, export_parts, sessions_to_export, spool
from runfall.store import queries

CHUNK_BYTES = 256 * 1024


class ExportQuery(msgspec.Struct):
    format: Annotated[str, msgspec.Meta(description=f"One of: {', '.join(FORMAT_NAMES)}.")] = "json"
    run: Annotated[str, msgspec.Meta(description="For `html`: only this run of the session.")] | None = None
    mask: Annotated[bool, msgspec.Meta(description="For `html`: whether keys are masked.")] = True


async def export_session(backend: Backend, id: str, query: ExportQuery) -> Response:
    """A session and its subagents as a download, the same as from `runfall export`."""
    if query.format not in FORMAT_NAMES:
        raise bad_request(f"?format= is {query.format!r}, which is none of {', '.join(FORMAT_NAMES)}.")
    if query.format == HTML:
        return await _export_page(backend, id, query)
    if query.run:
        raise bad_request("?run= needs ?format=html. The other formats hold whole sessions.")

    def subtree(db: sqlite3.Connection) -> list[str]:
        return sessions_to_export(db, get_session(db, id).id)

    parts = export_parts(backend.reader, await backend.read(subtree), query.format)
    file = await asyncio.to_thread(spool, parts, backend.reader.path.parent)
    name = f"runfall-{id}.json" if query.format == "json" else f"runfall-{id}.{query.format}.json"
    return _Download(file, name)


async def _export_page(backend: Backend, id: str, query: ExportQuery) -> Response:
    from runfall.api.share import document  # slow to import, for its patterns of secrets

    await complete_session(backend, id)
    name = f"runfall-{id}"
    if run_id := query.run:
        run = await backend.read(lambda db: queries.run(db, run_id))
        if not run or run.session_id != id:
            raise not_found("run in this session with the id", run_id)
        name += f"-run-{run.idx}"
    file = await document.build(backend.reader, id, query.run, mask=query.mask)
    headers = {"Content-Disposition": f'attachment; filename="{name}.html"'}
    return Response(file.content, headers=headers, media_type="text/html")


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
