"""What the routes depend on, and the threads that keep their work off the event loop."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field
from typing import TypeVar

import msgspec
from starlette.responses import Response

from runfall.ingest.ingester import Ingester
from runfall.render.renderer import Renderer
from runfall.store import Reader

READ_THREADS = 6

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ReadBackend:
    """What the read-only routes need. An HTML export calls them with this, and with no server."""

    reader: Reader
    _: KW_ONLY
    renderer: Renderer = field(default_factory=Renderer)
    _threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(READ_THREADS, "api"))

    async def on_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Run `query` on a thread, in one snapshot of the store."""

        def run() -> T:
            with self.reader.transaction() as db:
                return query(db)

        return await self.on_thread(run)

    async def answer(self, query: Callable[[sqlite3.Connection], object]) -> Response:
        """Run `query` as `read` does, and encode its result on that thread too."""
        return await self.read(lambda db: as_response(query(db)))


@dataclass(frozen=True, slots=True)
class Backend(ReadBackend):
    ingester: Ingester


def as_response(body: object) -> Response:
    if isinstance(body, Response):
        return body
    return Response(msgspec.json.encode(body), media_type="application/json")
