"""Uvicorn, set up for many small frames and a quick shutdown.

Both classes override methods that uvicorn does not document. tests/api/test_server.py fails if one goes away.
"""

import asyncio
import contextlib
import socket
import sys
from collections.abc import Generator
from functools import partial

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from runfall.api.acceptor import Acceptor
from runfall.api.access import Access
from runfall.api.app import create_app
from runfall.api.backend import Backend
from runfall.api.metrics import Metrics
from runfall.feed import Feed
from runfall.ingest.ingester import Ingester
from runfall.store import Reader

SPARE_CONNECTIONS = 256  # for HTTP, beside the subscribers
MAX_CLIENT_MESSAGE_BYTES = 4096
SHUTDOWN_GRACE_SECONDS = 0.3
REQUEST_SECONDS = 10.0
SIGNAL_SECONDS = 5.0  # a signal that another thread caught is handled only when the main one wakes
ACCEPTS_ON_THREAD = sys.platform == "win32"


class _RequestTimeoutProtocol(H11Protocol):
    """Closes a connection that sends no request. Uvicorn would let it count toward the limit for ever."""

    _request_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()

    def on_response_complete(self) -> None:
        self._expect_request()
        super().on_response_complete()

    def _expect_request(self) -> None:
        if self._request_timer:
            self._request_timer.cancel()
        self._request_timer = self.loop.call_later(REQUEST_SECONDS, self._close_if_silent, self.cycle)

    def _close_if_silent(self, last_request: object) -> None:
        if self.cycle is last_request and self in self.connections:  # an upgraded WebSocket has left that set
            self.transport.close()


class WebServer(uvicorn.Server):
    """Serves until `stop` is called. Signals are left to the caller."""

    def __init__(self, reader: Reader, ingester: Ingester, access: Access, max_subscribers: int) -> None:
        feed, metrics = Feed(reader), Metrics()
        ingester.on_commit(lambda commit: feed.committed(commit.rev))
        ingester.on_commit(metrics.add)
        ingester.on_status_change(feed.status_changed)
        self._backend = Backend(reader, ingester)
        config = uvicorn.Config(
            create_app(self._backend, feed, metrics, access, max_subscribers),
            interface="asgi3",
            lifespan="off",
            http=_RequestTimeoutProtocol,
            ws="websockets-sansio",
            ws_max_size=MAX_CLIENT_MESSAGE_BYTES,
            ws_per_message_deflate=False,  # it would compress a shared frame once for each subscriber
            ws_ping_interval=None,  # a client may pause its reading; the heartbeat detects a dead one
            limit_concurrency=max_subscribers + SPARE_CONNECTIONS,
            proxy_headers=False,
            server_header=False,
            date_header=False,  # uvicorn needs a timer for it, so `SecurityMiddleware` adds it
            access_log=False,  # URLs may hold the token
            log_config=None,
            log_level="error",
        )
        config.load()
        super().__init__(config)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stopped = asyncio.Event()
        self._acceptors: list[Acceptor] = []

    def stop(self) -> None:
        self.should_exit = True
        if self._loop:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._stopped.set)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if not (ACCEPTS_ON_THREAD and sockets):
            await super().startup(sockets)
            return
        await super().startup([])
        protocol = partial(_RequestTimeoutProtocol, self.config, self.server_state, self.lifespan.state)
        self._acceptors = [Acceptor(listener, protocol) for listener in sockets]

    async def main_loop(self) -> None:
        """Waits for `stop`. Uvicorn's own loop polls ten times a second, which is much of the idle CPU."""
        self._loop = asyncio.get_running_loop()
        while not await self.on_tick(0):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), SIGNAL_SECONDS)

    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None]:
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for acceptor in self._acceptors:
            acceptor.stop()
        asyncio.get_running_loop().call_later(SHUTDOWN_GRACE_SECONDS, self._abort_connections)
        await super().shutdown(sockets)
        await self._backend.renderer.close()

    def _abort_connections(self) -> None:
        """A graceful close waits for the peer to read, which a stalled peer never does."""
        self.force_exit = True
        for connection in list(self.server_state.connections):
            connection.transport.abort()
