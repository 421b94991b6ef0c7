"""Keyset paging: `next` and `after` name a row's sort key, so new rows do not shift a page."""

import re
from collections.abc import Callable
from typing import Annotated, TypeVar

import msgspec

from runfall.api.errors import bad_request
from runfall.store.queries import Key

MAX_LIMIT = 1000

Row = TypeVar("Row")


class PageQuery(msgspec.Struct, kw_only=True):
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_LIMIT, description="How many rows at most.")] = 100
    after: Annotated[str, msgspec.Meta(description="The `next` of the page before.")] | None = None

    def start(self) -> Key | None:
        if self.after is None:
            return None
        if parts := re.fullmatch(r"(-?[0-9]{1,19})\.(.+)", self.after):
            key = Key(int(parts[1]), parts[2])
            if abs(key.order) < 2**63:
                return key
        raise bad_request("?after= takes the `next` of the page before, unchanged.")


def format_key(key: Key) -> str:
    return f"{key.order}.{key.id}"


def cut(found: list[Row], limit: int, key_of: Callable[[Row], Key]) -> tuple[list[Row], str | None]:
    """Returns the page and its `next`. `found` is the result of a query for one row more than `limit`."""
    page = found[:limit]
    return page, format_key(key_of(page[-1])) if len(found) > limit else None
