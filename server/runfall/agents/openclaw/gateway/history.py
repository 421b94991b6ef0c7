"""Fetches the rows of `chat.history` that follow the last one read, paging where the gateway can."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from runfall.agents.fields import Json, as_dict
from runfall.agents.openclaw.gateway.log import mark_of

_MOST_ROWS = 20_000
_FEW = 20
_PAGE = 1000  # the most that a gateway gives
_LONG_TEXT = 32_000  # three bytes for each of these still fit its limit for one message


@dataclass(slots=True)
class Fetched:
    answer: Json  # the newest page
    rows: list[Any]  # oldest first
    follows_mark: bool  # otherwise they are all that there is, or all that can be had
    complete: bool


async def fetch(ask: Callable[[Json], Awaitable[Json]], session: str | None, mark: str | None) -> Fetched:
    """`mark` counts only while the key still names `session`."""
    params: Json = {"limit": _FEW if mark else _PAGE}
    newest = page = await _page(ask, params)
    if newest.get("sessionId") != session:
        mark = None
    rows = _rows(page)
    while True:
        marks = [mark_of(row) for row in rows] if mark else []
        if mark in marks:
            return Fetched(newest, rows[len(marks) - marks[::-1].index(mark) :], True, True)
        if page.get("hasMore") is False or ("hasMore" not in page and len(rows) < params["limit"]):
            return Fetched(newest, rows, False, True)
        offset = page.get("nextOffset")
        if params["limit"] < _PAGE:
            params["limit"] = _PAGE
            newest = page = await _page(ask, params)
            rows = _rows(page)
        elif isinstance(offset, int) and offset > params.get("offset", 0) and len(rows) < _MOST_ROWS:
            params["offset"] = offset
            page = await _page(ask, params)
            rows = _joined(_rows(page), rows)
        else:
            return Fetched(newest, _from_first_reply(rows), False, False)
        if page.get("sessionId") != newest.get("sessionId"):  # it was reset between two pages
            return await fetch(ask, None, None)


async def _page(ask: Callable[[Json], Awaitable[Json]], params: Json) -> Json:
    page = await ask(params)
    # Only a gateway that marks what it cut takes `maxChars`.
    if "maxChars" not in params and any(
        as_dict(as_dict(row).get("__openclaw")).get("truncated") for row in _rows(page)
    ):
        params["maxChars"] = _LONG_TEXT
        return await ask(params)
    return page


def _rows(page: Json) -> list[Any]:
    rows = page.get("messages")
    if not isinstance(rows, list):
        raise ValueError("an answer to chat.history has no messages")
    return rows


def _joined(older: list[Any], newer: list[Any]) -> list[Any]:
    """Offsets count from the end, so pages overlap by what was written between the two requests."""
    known = {mark_of(row) for row in newer[:_PAGE]}
    return [row for row in older if mark_of(row) not in known] + newer


def _from_first_reply(rows: list[Any]) -> list[Any]:
    """Results whose calls are out of reach would pass for calls of their own."""
    first = next(
        (index for index, row in enumerate(rows) if as_dict(row).get("role") != "toolResult"), len(rows)
    )
    return rows[first:]
