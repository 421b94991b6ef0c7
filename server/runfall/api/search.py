"""The route for search."""

import sqlite3
from typing import Annotated

import msgspec

from runfall.api.endpoint import Endpoint
from runfall.api.errors import bad_request
from runfall.api.paging import PageQuery, cut
from runfall.store import search
from runfall.store.search import Hit

MAX_CHARS = 500


class SearchQuery(PageQuery, kw_only=True):
    q: Annotated[str, msgspec.Meta(max_length=MAX_CHARS, description="The text to find, taken literally.")]


class Hits(msgspec.Struct):
    hits: list[Hit]
    next: str | None


def list_hits(db: sqlite3.Connection, query: SearchQuery) -> Hits:
    """Titles, prompts, replies, commands and file paths that hold a text in any case, newest first."""
    if "\0" in query.q:
        raise bad_request("?q= cannot hold a NUL character.")
    text = query.q.strip()
    found = search.search(db, text, query.limit + 1, query.start()) if text else []
    return Hits(*cut(found, query.limit, lambda hit: hit.key))


ENDPOINTS = [Endpoint("/api/search", list_hits, Hits, SearchQuery)]
