"""Routes for one call or one message as token trees."""

import sqlite3
from typing import Any

import msgspec
from starlette.responses import Response

from runfall.agents import installed
from runfall.api.backend import Backend, as_response
from runfall.api.endpoint import Endpoint
from runfall.api.errors import not_found
from runfall.api.messages import get_message
from runfall.model import Call, FullCall
from runfall.render.sections import Section, sections_of
from runfall.render.tree import Body
from runfall.store import queries


class RenderedMessage(msgspec.Struct):
    tree: Any


class RenderedSection(msgspec.Struct):
    """`text` is what there is to copy. `cut` says that the store holds only its start and end."""

    title: str
    text: str
    tree: Any
    folded: bool
    wraps: bool
    cut: bool


class RenderedCall(msgspec.Struct):
    call: Call
    sections: list[RenderedSection]
    has_input: bool
    has_result: bool
    output: Any = None  # the tree of what it has printed so far, while it or its background work runs


async def get_rendered_message(backend: Backend, id: str) -> Response:
    """A whole message as a token tree."""
    message = await backend.read(lambda db: get_message(db, id))
    (tree,) = await backend.renderer.render(
        [Body("terminal" if message.role == "system" else "markdown", message.text or "")]
    )
    return as_response(RenderedMessage(tree))


async def get_rendered_call(backend: Backend, id: str) -> Response:
    """A call's input and result as titled token trees, by its kind of tool."""
    full, sections = await backend.read(lambda db: _sections(db, id))
    trees = await backend.renderer.render([section.body for section in sections])
    (output,) = await backend.renderer.render([Body("terminal", full.output)]) if full.output else [None]
    return as_response(
        RenderedCall(
            Call(**{name: getattr(full, name) for name in Call.__struct_fields__}),
            [
                RenderedSection(it.title, it.text, tree, it.folded, it.wraps, it.cut)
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
        return call, sections_of(call, installed().get(session.agent) if session else None)
    raise not_found("call", id)


ENDPOINTS = [
    Endpoint("/api/messages/{id}/rendered", get_rendered_message, RenderedMessage),
    Endpoint("/api/calls/{id}/rendered", get_rendered_call, RenderedCall),
]
