"""Receives the stream and the heartbeats on a thread of its own, for the ingester's thread to take.

The JetStream consumer is ephemeral. The position to resume from is kept in the store, with the rows.
"""

import asyncio
import secrets
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import NotFoundError

from runfall.async_worker import AsyncWorker
from runfall.clock import wall_clock
from runfall.health import Health
from runfall.relay import wire
from runfall.relay.address import Address
from runfall.relay.connection import (
    CLOSE_SECONDS,
    STREAM,
    Connection,
    Connector,
    StreamChangedError,
    StreamState,
)
from runfall.source import Problem

WINDOW = 128  # messages that are received and not yet committed
MAX_HEARTBEATS = 20_000
CONSUMER_IDLE_SECONDS = 5
ACK_SECONDS = 86_400  # in effect no redelivery: a message is lost only with its connection


class Position(NamedTuple):
    stream: str = ""
    seq: int = 0


class Message(NamedTuple):
    raw: Msg
    position: Position
    received_ts: int


class Inbox:
    def __init__(
        self, address: Address, host: str, position: Position, health: Health, wake: Callable[[], None]
    ) -> None:
        self.messages: deque[Message] = deque()
        self.heartbeats: deque[tuple[bytes, int]] = deque(maxlen=MAX_HEARTBEATS)  # payload and arrival time
        self.stream: StreamState | None = None  # once connected
        self.has_backlog = True  # some of what the stream held on connecting has not been received
        self._position = position
        self._health = health
        self._wake = wake
        self._client: Client | None = None
        self._connector = Connector(address, f"runfall serve {host}", health, wake)
        self._worker = AsyncWorker("nats", partial(self._connector.run, self._receive))
        self._worker.start()

    def acknowledge(self, message: Message) -> None:
        self._worker.submit(self._publish(message.raw.reply, lambda: b""))

    def probe_clock(self, origin: str) -> None:
        self._worker.submit(self._publish(f"{wire.CLOCK_PROBE}.{origin}", _now))

    def close(self) -> None:
        self._worker.stop(CLOSE_SECONDS)

    async def _publish(self, subject: str, payload: Callable[[], bytes]) -> None:
        with suppress(Exception):  # a new connection needs no earlier acknowledgement or probe
            if self._client:
                await self._client.publish(subject, payload())

    async def _receive(self, connection: Connection) -> None:
        client = self._client = connection.client
        await client.subscribe(wire.HEARTBEATS, cb=self._take_heartbeat)
        await client.publish(wire.CLOCK_PROBE, _now())
        stream = self.stream = await connection.stream()  # first, as messages may come at once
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
        self._connector.mark_working()
        self._wake()
        await self._watch(connection, consumer.name)

    async def _watch(self, connection: Connection, consumer: str) -> None:
        """Polls the consumer, because NATS deletes it with its stream and sends no notice."""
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
        if self._position.seq and (missed := seq - self._position.seq - 1):
            cause = "Messages left the stream before they were read, so some rows are missing."
            fix = "Raise the stream's limits. If you delete the stream, every forwarder sends all again."
            self._health.skip(cause, Problem(where=self._health.location, cause=cause, fix=fix, count=missed))
        self._position = Position(stream.id, seq)
        self.messages.append(Message(message, self._position, wall_clock()))
        if seq >= stream.last_seq:
            self.has_backlog = False
        self._wake()

    async def _take_heartbeat(self, message: Msg) -> None:
        """Queues it for the next poll. With a thousand machines, a wake-up for each would be costly."""
        self.heartbeats.append((message.data, wall_clock()))


def _now() -> bytes:
    return b"%d" % wall_clock()
