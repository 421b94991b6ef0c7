"""Receives the stream and the heartbeats on a thread of its own, for the ingester's thread to take.

Its consumer lasts only as long as its connection: the position that counts is the one in the store.
"""

import asyncio
import secrets
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import NotFoundError

from runfall.clock import wall_clock
from runfall.relay import wire
from runfall.relay.address import Address
from runfall.relay.connection import STREAM, Connection, Connector, StreamChangedError, StreamState

WINDOW = 128  # messages that are received and not yet committed
HEARTBEATS_HELD = 20_000
CONSUMER_IDLE_SECONDS = 5
ACK_SECONDS = 86_400  # nothing is lost on a connection that lasts, so nothing need come twice


class Position(NamedTuple):
    stream: str = ""
    seq: int = 0


class StreamMessage(NamedTuple):
    message: Msg
    position: Position
    received_ts: int


class Inbox:
    def __init__(self, address: Address, host: str, position: Position, wake: Callable[[], None]) -> None:
        self.messages: deque[StreamMessage] = deque()
        self.heartbeats: deque[tuple[bytes, int]] = deque(maxlen=HEARTBEATS_HELD)  # each with when it came
        self.connector = Connector(address, f"runfall serve {host}", wake)
        self.stream: StreamState | None = None  # once connected
        self.has_backlog = True  # some of what the stream held on connecting has not been received
        self.missed = 0  # messages that the stream dropped before they were read
        self._position = position
        self._wake = wake
        self._client: Client | None = None
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self.connector.keep(self._receive))
        self._thread = threading.Thread(target=self._run, name="runfall-nats", daemon=True)
        self._thread.start()

    def acknowledge(self, letter: StreamMessage) -> None:
        self._send(letter.message.reply, lambda: b"")

    def probe_clock(self, origin: str) -> None:
        self._send(f"{wire.CLOCK_PROBE}.{origin}", _now)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(1)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(asyncio.wait([self._task]))

    def _send(self, subject: str, payload: Callable[[], bytes]) -> None:
        async def send() -> None:
            with suppress(Exception):  # the next connection needs neither
                if self._client:
                    await self._client.publish(subject, payload())

        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(send(), self._loop)

    async def _receive(self, connection: Connection) -> None:
        client = self._client = connection.client
        await client.subscribe(wire.HEARTBEATS, cb=self._take_heartbeat)
        await client.publish(wire.CLOCK_PROBE, _now())
        stream = self.stream = await connection.stream()  # now: messages can outrun the consumer's answer
        if stream.id != self._position.stream or stream.last_seq < self._position.seq:
            self._position = Position(stream.id, 0)

        async def take(message: Msg) -> None:
            self._take(message, stream)

        subject = f"{wire.DASHBOARDS}.{secrets.token_hex(8)}"
        await client.subscribe(subject, cb=take)
        consumer = await connection.jetstream.add_consumer(
            STREAM,
            deliver_subject=subject,
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=self._position.seq + 1,
            ack_policy=api.AckPolicy.ALL,
            ack_wait=ACK_SECONDS,
            max_ack_pending=WINDOW,
            inactive_threshold=CONSUMER_IDLE_SECONDS,
            mem_storage=True,
        )
        self.has_backlog = stream.last_seq > max(self._position.seq, stream.first_seq - 1)
        self.connector.works()
        self._wake()
        await self._watch(connection, consumer.name)

    async def _watch(self, connection: Connection, consumer: str) -> None:
        """A consumer goes with its stream, and says nothing of it."""
        while True:
            await asyncio.sleep(wire.HEARTBEAT_SECONDS)
            try:
                info = await connection.jetstream.consumer_info(STREAM, consumer)
            except NotFoundError:
                raise StreamChangedError from None
            if self.has_backlog and not (info.num_pending or info.num_ack_pending):  # the rest has expired
                self.has_backlog = False
                self._wake()

    def _take(self, message: Msg, stream: StreamState) -> None:
        seq = message.metadata.sequence.stream
        if seq <= self._position.seq:
            return
        if self._position.seq:
            self.missed += seq - self._position.seq - 1
        self._position = Position(stream.id, seq)
        self.messages.append(StreamMessage(message, self._position, wall_clock()))
        if seq >= stream.last_seq:
            self.has_backlog = False
        self._wake()

    async def _take_heartbeat(self, message: Msg) -> None:
        """It can wait for the next poll, and a thousand machines heartbeat often."""
        self.heartbeats.append((message.data, wall_clock()))


def _now() -> bytes:
    return b"%d" % wall_clock()
