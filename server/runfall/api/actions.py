"""The routes that change something. A browser names its Origin in a POST, so no foreign page can use them."""

import asyncio
import sqlite3

from starlette.responses import Response

from runfall.api import tmux
from runfall.api.backend import Backend, as_response
from runfall.api.endpoint import Endpoint
from runfall.api.errors import ApiError, not_found
from runfall.api.sessions import get_session
from runfall.model import Alert, Process
from runfall.store import queries

WRITE_SECONDS = 10


async def dismiss_alert(backend: Backend, id: str) -> Response:
    """Ends an alert for everyone, and for good. Dismissing one that has ended changes nothing."""
    alert = await backend.read(lambda db: queries.alert(db, id))
    if alert and alert.end_ts is None:
        written = asyncio.wrap_future(backend.ingester.submit(lambda writer: writer.dismiss(id)))
        try:
            await asyncio.wait_for(written, WRITE_SECONDS)
        except (TimeoutError, sqlite3.Error):
            message = "The alert is not dismissed, as the store cannot be written. /api/status says why."
            raise ApiError(503, "store_unwritable", message, {"Retry-After": "1"}) from None
        alert = await backend.read(lambda db: queries.alert(db, id))
    if alert is None:
        raise not_found("alert", id)
    return as_response(alert)


async def focus_session(backend: Backend, id: str) -> Response:
    """Brings the tmux pane of a session on this machine to the front. A subagent's is its parent's."""
    process = await backend.read(lambda db: _process_in_tmux(db, id))
    try:
        return as_response(await asyncio.to_thread(tmux.focus, process))
    except tmux.NoPaneError as error:
        raise _no_pane(str(error)) from None


def _process_in_tmux(db: sqlite3.Connection, id: str) -> Process:
    lineage = queries.lineage(db, get_session(db, id))
    session = next((each for each in lineage if each.process), lineage[-1])
    if queries.is_mirrored(db, session.id):
        raise _no_pane(f"The session is on another machine, {session.host}.")
    process = session.process
    if process is None or process.alive is None:
        raise _no_pane("runfall cannot see the agent's process.")
    if not process.alive:
        raise _no_pane("The agent's process has ended.")
    return process


def _no_pane(cause: str) -> ApiError:
    return ApiError(409, "no_pane", cause)


ENDPOINTS = [
    Endpoint("/api/alerts/{id}/dismiss", dismiss_alert, Alert, method="POST"),
    Endpoint("/api/sessions/{id}/focus", focus_session, tmux.Focus, method="POST"),
]
