"""The forwarder: one more subscriber of its own store, whose cursor moves when JetStream has a batch."""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from nats.aio.msg import Msg

from runfall.clock import wall_clock
from runfall.outputs.courier import Notebook
from runfall.relay import wire
from runfall.relay.address import Address
from runfall.relay.connection import Connection, Connector
from runfall.relay.packing import pack
from runfall.relay.rows import RowBatch
from runfall.store import Store


class Progress(msgspec.Struct):
    store_id: str = ""
    origin: str = ""
    stream: str = ""
    rev: int = 0  # all up to here is in the stream
    seq: int = 0  # where the last of it went


class Publisher:
    """Make it before anything writes to the store. Only `wake` may be called from another thread."""

    def __init__(
        self,
        store: Store,
        address: Address,
        host: str,
        *,
        bodies: bool,
        clock: Callable[[], int] = wall_clock,
    ) -> None:
        self._store = store
        self._host = host
        self._bodies = bodies
        self._clock = clock
        self._connector = Connector(address, f"runfall forward {host}")
        self._loop = asyncio.get_running_loop()
        self._due = asyncio.Event()
        self._is_held_up = False
        self._notebook = Notebook(store.path.parent, "nats", Progress)
        if self._progress.store_id != store.id or self._progress.rev > store.rev:  # rebuilt, or restored
            self._notebook.state = Progress(store.id, origin=secrets.token_hex(8))
            self._notebook.save()

    @property
    def _progress(self) -> Progress:
        return self._notebook.state

    @property
    def is_caught_up(self) -> bool:
        return self._progress.rev >= self._store.rev

    def wake(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._due.set)

    async def run(self) -> None:
        await self._connector.keep(self._publish)

    async def _publish(self, connection: Connection) -> None:
        async def answer(call: Msg) -> None:
            with suppress(ValueError):
                await self._heartbeat(connection, asked_ts=int(call.data))

        for subject in (wire.CLOCK_PROBE, f"{wire.CLOCK_PROBE}.{self._progress.origin}"):
            await connection.client.subscribe(subject, cb=answer)
        while True:
            await self._check_stream(connection)
            if self._is_held_up:  # a machine whose rows do not get through must not seem to be heard
                await self._send_next(connection)
            await self._heartbeat(connection)
            self._connector.works()
            next_heartbeat = time.monotonic() + wire.HEARTBEAT_SECONDS
            while time.monotonic() < next_heartbeat:
                self._due.clear()
                await self._send_next(connection)
                if self.is_caught_up:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(next_heartbeat - time.monotonic()):
                            await self._due.wait()

    async def _check_stream(self, connection: Connection) -> None:
        """A stream that is new, or has lost its end, is sent everything."""
        stream, progress = await connection.stream(), self._progress
        if stream.id != progress.stream or stream.last_seq < progress.seq:
            progress.stream, progress.rev, progress.seq = stream.id, 0, 0
            self._notebook.save()

    async def _send_next(self, connection: Connection) -> None:
        progress = self._progress
        batch = RowBatch(origin=progress.origin, host=self._host, ts=self._clock())
        self._is_held_up = True
        with self._store.reader.transaction() as db:
            packed = pack(db, progress.rev, batch, bodies=self._bodies)
        if not packed.is_empty:
            for headers, payload in wire.parts_of(batch, connection.client.max_payload):
                subject = f"{wire.ROWS}.{progress.origin}"
                progress.seq = (await connection.jetstream.publish(subject, payload, headers=headers)).seq
        self._is_held_up = False
        if packed.rev != progress.rev:
            progress.rev = packed.rev
            self._notebook.save()

    async def _heartbeat(self, connection: Connection, asked_ts: int | None = None) -> None:
        heartbeat = wire.Heartbeat(
            origin=self._progress.origin, host=self._host, ts=self._clock(), asked_ts=asked_ts
        )
        await connection.client.publish(wire.HEARTBEATS, msgspec.json.encode(heartbeat))
