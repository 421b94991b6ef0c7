"""Routes for one call or one message as token trees."""

import sqlite3
from typing import Any

import msgspec
from starlette.responses import Response

from runfall.agents import installed
from runfall.api.backend import ReadBackend, as_response
from runfall.api.endpoint import Endpoint
from runfall.api.errors import not_found
from runfall.api.messages import get_message
from runfall.model import Call, FullCall
from runfall.render.sections import Section, sections_of
from runfall.render.tree import Body, message_body
from runfall.store import queries, transcript
from runfall.text import without_escapes


class RenderedMessage(msgspec.Struct):
    """`text` is what there is to copy."""

    tree: Any
    text: str = ""


class RenderedSection(msgspec.Struct):
    """`text` is what there is to copy. `cut` says that the store holds only its start and end."""

    title: str
    text: str
    tree: Any
    folded: bool
    wraps: bool
    cut: bool
    result_line: int | None = None  # if it shows the result: which line of that it starts with, from 1


class RenderedCall(msgspec.Struct):
    call: Call
    sections: list[RenderedSection]
    has_input: bool
    has_result: bool
    output: Any = None  # the tree of what it has printed so far, while it or its background work runs


async def get_rendered_message(backend: ReadBackend, id: str) -> Response:
    """A whole message as a token tree."""
    message = await backend.read(lambda db: get_message(db, id))
    text = message.text or ""
    (tree,) = await backend.renderer.render([message_body(message, text)])
    return as_response(RenderedMessage(tree, without_escapes(text)))


async def get_rendered_call(backend: ReadBackend, id: str) -> Response:
    """A call's input and result as titled token trees, by its kind of tool."""
    full, sections = await backend.read(lambda db: _sections(db, id))
    trees = await backend.renderer.render([section.body for section in sections])
    (output,) = await backend.renderer.render([Body("terminal", full.output)]) if full.output else [None]
    return as_response(
        RenderedCall(
            Call(**{name: getattr(full, name) for name in Call.__struct_fields__}),
            [
                RenderedSection(it.title, it.text, tree, it.folded, it.wraps, it.cut, it.result_line)
                for it, tree in zip(sections, trees, strict=True)
            ],
            has_input=full.input is not None,
            has_result=bool(full.result),
            output=output,
        )
    )


def _sections(db: sqlite3.Connection, id: str) -> tuple[FullCall, list[Section]]:
    if call := queries.full_call(db, id):
        session = queries.session(db, call.session_id)
        agent = installed().get(session.agent) if session else None
        return call, sections_of(call, agent, transcript.last_reply_to(db, call))
    raise not_found("call", id)


ENDPOINTS = [
    Endpoint("/api/messages/{id}/rendered", get_rendered_message, RenderedMessage),
    Endpoint("/api/calls/{id}/rendered", get_rendered_call, RenderedCall),
]
