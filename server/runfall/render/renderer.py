"""Renders bodies, with a cache. A body that exceeds a limit of size or time comes back as plain text."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Iterable
from hashlib import blake2b

import msgspec

from runfall.render.process import GAVE_UP, RenderProcess
from runfall.render.tree import Body, Element, with_placeholders
from runfall.text import without_escapes

MAX_CHARS = 200_000
CACHE_BYTES = 4_000_000
REQUEST_SECONDS = 5.0

_ENTRY_BYTES = 200  # what the cache itself needs for each tree


class Renderer:
    """Renders in a child process. It belongs to one event loop."""

    def __init__(self, *, request_seconds: float = REQUEST_SECONDS) -> None:
        self._request_seconds = request_seconds
        self._process = RenderProcess()
        self._cache: OrderedDict[bytes, bytes] = OrderedDict()
        self._cached_bytes = 0

    async def render(self, bodies: Iterable[Body]) -> list[msgspec.Raw]:
        """Returns the tree of each body, as JSON."""
        deadline = time.monotonic() + self._request_seconds
        return [
            msgspec.Raw(await self._tree(body, deadline) or await asyncio.to_thread(_plain, body))
            for body in bodies
        ]

    async def close(self) -> None:
        await self._process.close()

    async def _tree(self, body: Body, deadline: float) -> bytes | None:
        if len(body.text) + len(body.before) > MAX_CHARS:
            return None
        request = msgspec.json.encode(body)
        key = blake2b(request, digest_size=16).digest()
        if tree := self._cache.get(key):
            self._cache.move_to_end(key)
        elif time.monotonic() < deadline and (tree := await self._process.ask(request)):
            self._remember(key, tree)
        return None if tree == GAVE_UP else tree

    def _remember(self, key: bytes, tree: bytes) -> None:
        if key not in self._cache:  # another request may have rendered it meanwhile
            self._cache[key] = tree
            self._cached_bytes += len(tree) + _ENTRY_BYTES
        while self._cached_bytes > CACHE_BYTES:
            self._cached_bytes -= len(self._cache.popitem(last=False)[1]) + _ENTRY_BYTES


def _plain(body: Body) -> bytes:
    text = f"Before:\n{body.before}\n\nAfter:\n{body.text}" if body.style == "edit" else body.text
    return msgspec.json.encode([Element("plain", with_placeholders(without_escapes(text)))])
