"""`chat.history`: fetches the rows after the last one read, paging where it can, and decodes them."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from runfall.agents.fields import Json, as_dict, epoch_ms
from runfall.agents.openclaw.decoder import TranscriptDecoder
from runfall.agents.pi_format.records import Message
from runfall.events import Event
from runfall.tail import skips

_MAX_ROWS = 20_000
_FEW = 20
_PAGE = 1000  # the most that a gateway gives
_LONG_TEXT = 32_000  # characters; at three bytes each, they fit the gateway's limit for one message
_ROWS_PER_SLICE = 50

Request = Callable[[Json], Awaitable[Json]]


class HistoryDecoder(TranscriptDecoder):
    """Decodes a session's history as a growing log. A checkpoint holds its state."""

    last_row: str | None = None  # the `row_key` of the last row read
    updated_ts: int = 0  # the session's `updatedAt` when that row was requested
    absent_ts: int = 0  # the time of the last fetch that found no later row

    def read(self, rows: list[Any], skipped: skips.Skips) -> Iterator[list[Event]]:
        """Yield the rows' events in short slices."""
        pairs = list(zip(rows, [*rows[1:], None], strict=False))
        for start in range(0, len(pairs), _ROWS_PER_SLICE):
            some = pairs[start : start + _ROWS_PER_SLICE]
            yield [event for pair in some for event in skips.decode(self, pair, skipped)]

    def decode(self, pair: Any) -> Iterable[Event]:
        row, following = pair
        self.last_row = row_key(row)
        message = msgspec.convert(row, Message)
        # The history of 2026.2 says when a reply was requested, but not when it was complete and its calls
        # began. The last poll that lacked the reply is a better guess than the request.
        guess = min(self.absent_ts, epoch_ms(as_dict(following).get("timestamp")) or self.absent_ts)
        return self.message(message, None, guess if message.role == "assistant" else 0)


def row_key(row: Any) -> str:
    """Identify a row by its fields, since the oldest gateways give rows no ids."""
    fields = as_dict(row)
    return " ".join(str(fields.get(name)) for name in ("role", "timestamp", "toolCallId", "stopReason"))


@dataclass(slots=True)
class Fetched:
    answer: Json  # the newest page
    rows: list[Any]  # oldest first
    continues: bool  # the rows follow the last one read; otherwise they are all that the gateway gave
    complete: bool  # no older row is out of reach


async def fetch(ask: Request, session: str | None, last_row: str | None) -> Fetched:
    """Fetch the rows after `last_row`, or all rows if the key no longer names `session`."""
    params: Json = {"limit": _FEW if last_row else _PAGE}
    newest = page = await _page(ask, params)
    if newest.get("sessionId") != session:
        last_row = None
    rows = _rows(page)
    while True:
        keys = [row_key(row) for row in rows] if last_row else []
        if last_row in keys:
            return Fetched(newest, rows[len(keys) - keys[::-1].index(last_row) :], True, True)
        if page.get("hasMore") is False or ("hasMore" not in page and len(rows) < params["limit"]):
            return Fetched(newest, rows, False, True)
        offset = page.get("nextOffset")
        if params["limit"] < _PAGE:
            params["limit"] = _PAGE
            newest = page = await _page(ask, params)
            rows = _rows(page)
        elif isinstance(offset, int) and offset > params.get("offset", 0) and len(rows) < _MAX_ROWS:
            params["offset"] = offset
            page = await _page(ask, params)
            rows = _joined(_rows(page), rows)
        else:
            return Fetched(newest, _from_first_reply(rows), False, False)
        if page.get("sessionId") != newest.get("sessionId"):  # the session was reset between two pages
            return await fetch(ask, None, None)


async def _page(ask: Request, params: Json) -> Json:
    page = await ask(params)
    # Only a gateway that flags truncated rows accepts `maxChars`.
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
    """Join two pages. Offsets count from the end, so they overlap by the rows written in between."""
    known = {row_key(row) for row in newer[:_PAGE]}
    return [row for row in older if row_key(row) not in known] + newer


def _from_first_reply(rows: list[Any]) -> list[Any]:
    """Drop leading results: their calls are out of reach, so each would show as a call of its own."""
    first = next(
        (index for index, row in enumerate(rows) if as_dict(row).get("role") != "toolResult"), len(rows)
    )
    return rows[first:]
