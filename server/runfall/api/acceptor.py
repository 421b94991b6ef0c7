"""Accepts connections on a thread, for Windows.

There, asyncio's default loop closes a listening socket when one client aborts during the accept
(python/cpython#93821). It also ties the socket to itself, so no later loop can use it. The other loop
would not do: it cannot run child processes, and fails beyond 512 sockets.
"""

import asyncio
import logging
import select
import socket
from collections.abc import Callable

from runfall.worker import Worker

POLL_SECONDS = 0.1  # how soon the thread notices `stop`

log = logging.getLogger(__name__)


class Acceptor:
    """Hands each connection to the running loop, with a protocol from `create_protocol`."""

    def __init__(self, listener: socket.socket, create_protocol: Callable[[], asyncio.Protocol]) -> None:
        listener.setblocking(False)
        self._listener = listener
        self._create_protocol = create_protocol
        self._loop = asyncio.get_running_loop()
        self._worker = Worker("accept", self._run)
        self._worker.start()

    def stop(self) -> None:
        self._worker.stop()

    def _run(self) -> None:
        while not self._worker.is_stopping:
            try:
                if select.select([self._listener], [], [], POLL_SECONDS)[0]:
                    connection, _ = self._listener.accept()
                    serving = self._loop.connect_accepted_socket(self._create_protocol, connection)
                    asyncio.run_coroutine_threadsafe(serving, self._loop)
            except OSError as error:
                log.debug("Accepting a connection failed: %s", error)
                self._worker.sleep(POLL_SECONDS)
