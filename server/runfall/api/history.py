"""Fetches a session's missing history from the gateways, before a route reads the session."""

import asyncio

from runfall.api.backend import Backend
from runfall.api.errors import ApiError, not_found
from runfall.api.sessions import get_session
from runfall.model import Session
from runfall.source import HistoryError, HistorySource
from runfall.store import queries

HISTORY_SECONDS = 60


async def complete_session(backend: Backend, session_id: str) -> None:
    if servers := _servers(backend):
        session = await backend.read(lambda db: get_session(db, session_id))
        if key := session.key:
            await asyncio.gather(*(_fetch(server, key, session.native_id, session) for server in servers))


async def newest_session_id(backend: Backend, server_name: str, key: str) -> str:
    """Returns the session that `key` now names on that server, after fetching its history."""
    server = next((server for server in _servers(backend) if server.server_name == server_name), None)
    if server is None:
        raise ApiError(
            404, "not_found", f"There is no gateway named {server_name!r}. Name one with --gateway NAME=URL."
        )
    native_id = await _fetch(server, key, None, await _newest(backend, key, None))
    if session := await _newest(backend, key, native_id):
        return session.id
    raise not_found("session with the key", key)


async def _newest(backend: Backend, key: str, native_id: str | None) -> Session | None:
    found = await backend.read(lambda db: queries.sessions(db, {"key": key, "native_id": native_id}, None, 1))
    return found[0] if found else None


def _servers(backend: Backend) -> list[HistorySource]:
    return [source for source in backend.ingester.sources if isinstance(source, HistorySource)]


async def _fetch(server: HistorySource, key: str, native_id: str | None, known: Session | None) -> str | None:
    stored = known is not None and known.run_count > 0
    try:
        # Shielded, as others may be waiting for the same fetch.
        fetching = asyncio.shield(asyncio.wrap_future(server.fetch_history(key, native_id, stored)))
        return await asyncio.wait_for(fetching, HISTORY_SECONDS)
    except HistoryError as error:
        message = str(error)
    except TimeoutError:
        message = f"The gateway {server.server_name!r} sent no history in {HISTORY_SECONDS} s. Try again."
    if stored:  # what is stored is served, and the source's status has the error
        return None
    raise ApiError(502, "history_unavailable", message)
