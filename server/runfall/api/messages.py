"""Routes for messages."""

import sqlite3
from typing import Annotated, Literal

import msgspec
from starlette.responses import Response

from runfall.api.backend import Backend
from runfall.api.endpoint import Endpoint
from runfall.api.errors import bad_request, not_found
from runfall.api.history import complete_session, newest_session_id
from runfall.api.paging import PageQuery, format_key
from runfall.api.sessions import get_session
from runfall.model import Call, Message
from runfall.store import queries, rows
from runfall.store.transcript import Page, Pager, key_of


class MessagesQuery(PageQuery, kw_only=True):
    order: Literal["asc", "desc"] = "asc"
    around: Annotated[str, msgspec.Meta(description="A message to put in the middle.")] | None = None


class Messages(msgspec.Struct):
    """`next` goes on in the same order, and `prev` in the other. `calls` are those the messages point at."""

    messages: list[Message]
    calls: list[Call]
    next: str | None
    prev: str | None


async def list_messages(backend: Backend, id: str, query: MessagesQuery) -> Response:
    """A session's messages, oldest first unless `order` is `desc`, with long texts cut."""
    await complete_session(backend, id)
    return await backend.answer(lambda db: _messages(db, id, query))


async def list_gateway_messages(backend: Backend, server: str, key: str, query: MessagesQuery) -> Response:
    """The messages of the newest session that has this key on this gateway."""
    session_id = await newest_session_id(backend, server, key)
    return await backend.answer(lambda db: _messages(db, session_id, query))


def get_message(db: sqlite3.Connection, id: str) -> Message:
    """One message, uncut."""
    if message := rows.full_message(db, id):
        return message
    raise not_found("message", id)


def _messages(db: sqlite3.Connection, session_id: str, query: MessagesQuery) -> Messages:
    get_session(db, session_id)
    messages, has_previous, has_next = _page(db, session_id, query)
    return Messages(
        messages,
        queries.calls(db, {message.call_id for message in messages if message.call_id}),
        next=format_key(key_of(messages[-1])) if has_next else None,
        prev=format_key(key_of(messages[0])) if has_previous and messages else None,
    )


def _page(db: sqlite3.Connection, session_id: str, query: MessagesQuery) -> Page:
    pager, backwards = Pager(db, session_id), query.order == "desc"
    if not query.around:
        return pager.after(query.start(), query.limit, backwards=backwards)
    if query.after:
        raise bad_request("Give ?around= or ?after=, not both.")
    if middle := queries.message_key(db, session_id, query.around):
        return pager.around(middle, query.limit, backwards=backwards)
    raise not_found("message in this session with the id", query.around)


ENDPOINTS = [
    Endpoint("/api/sessions/{id}/messages", list_messages, Messages, MessagesQuery),
    Endpoint(
        "/api/servers/{server}/sessions/{key:path}/messages", list_gateway_messages, Messages, MessagesQuery
    ),
    Endpoint("/api/messages/{id}", get_message, Message),
]
