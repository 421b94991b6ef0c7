"""The route for search."""

import math
import time
from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response

from runfall.api.backend import Backend, as_response
from runfall.api.endpoint import Endpoint
from runfall.api.errors import bad_request
from runfall.api.paging import PageQuery, cut, format_key
from runfall.api.sessions import get_session
from runfall.store.hits import Hit
from runfall.store.search import Scan

MAX_CHARS = 500


class SearchQuery(PageQuery, kw_only=True):
    q: Annotated[str, Meta(max_length=MAX_CHARS, description="The phrase to find, taken literally.")]
    session: Annotated[str, Meta(description="Only this session and its subagents.")] | None = None
    project: Annotated[str, Meta(description="Only sessions in a folder of this name.")] | None = None
    budget_ms: (
        Annotated[int, Meta(ge=0, le=60_000, description="Answer after about this long, even with no hit.")]
        | None
    ) = None


class Hits(Struct):
    """The counts say how far the search has come, including the pages before."""

    hits: list[Hit]
    next: str | None
    searched_sessions: int = 0
    total_sessions: int = 0


async def list_hits(backend: Backend, query: SearchQuery) -> Response:
    """Titles, prompts, replies, errors, and calls' inputs and results that hold a phrase, newest first."""
    if "\0" in query.q:
        raise bad_request("?q= cannot hold a NUL character.")
    text, start = query.q.strip(), query.start()
    if not text:
        return as_response(Hits([], None))
    if session := query.session:
        await backend.read(lambda db: get_session(db, session))
    scan = await backend.read(lambda db: Scan(db, text, start, session=session, project=query.project))
    deadline = math.inf if query.budget_ms is None else time.monotonic() + query.budget_ms / 1000
    began_at = scan.position
    while not scan.done and len(scan.found) <= query.limit:
        await backend.read(lambda db: scan.step(db, query.limit + 1))
        if time.monotonic() > deadline and scan.position != began_at:
            break
    page, next_page = cut(scan.found, query.limit, lambda found: found[0])
    if next_page is None and not scan.done:
        next_page = format_key(scan.position)
    return as_response(Hits([hit for _, hit in page], next_page, *scan.count_sessions()))


ENDPOINTS = [Endpoint("/api/search", list_hits, Hits, SearchQuery)]
