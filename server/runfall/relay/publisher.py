"""Publishes the store's log to NATS. The cursor moves only once JetStream has acknowledged a batch."""

import asyncio
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self

import msgspec
from msgspec.structs import replace
from nats.aio.msg import Msg

from runfall.async_worker import AsyncWorker
from runfall.clock import wall_clock
from runfall.feed.cursor import Cursor
from runfall.health import Health
from runfall.outputs.state_file import StateFile
from runfall.relay import wire
from runfall.relay.address import Address
from runfall.relay.connection import CLOSE_SECONDS, Connection, Connector
from runfall.relay.packing import pack
from runfall.relay.rows import RowBatch
from runfall.source import SourceStatus
from runfall.store import Store
from runfall.store.changes import read_log

RECONNECT_SECONDS = 1.0  # how long a forwarder that is stopped waits for a broker that is down


class Progress(Cursor, frozen=True, omit_defaults=False):
    """Every row up to `rev` is in the JetStream `stream`, where the last of them has the number `seq`."""

    origin: str = ""
    stream: str = ""
    seq: int = 0


class Publisher:
    """Publishes on its own thread while it is entered.

    Create it before anything writes to the store, or a store restored from a copy may go unnoticed.
    """

    def __init__(
        self,
        store: Store,
        address: Address,
        host: str,
        *,
        bodies: bool,
        statuses: Callable[[], Sequence[SourceStatus]] = tuple,
        clock: Callable[[], int] = wall_clock,
    ) -> None:
        self._store = store
        self._host = host
        self._bodies = bodies
        self._clock = clock
        self._statuses = statuses
        self._health = Health("nats", address.location)
        self._connector = Connector(address, f"runfall forward {host}", self._health)
        self._worker = AsyncWorker("nats", partial(self._connector.run, self._publish))
        self._woken = asyncio.Event()
        self._send_failed = False
        self._is_leaving = False
        self._has_left = threading.Event()
        self._file = StateFile(store.path.parent, "nats", Progress)
        with store.reader.transaction() as db:
            if not self._progress.belongs_to(read_log(db)):
                self._file.reset(Progress(store_id=store.id, origin=secrets.token_hex(8)))

    def __enter__(self) -> Self:
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.stop(CLOSE_SECONDS)

    @property
    def is_caught_up(self) -> bool:
        return self._progress.rev >= self._store.rev

    def wake(self, *_: object) -> None:
        """Says that the store has new rows. Any thread may call this."""
        self._worker.submit(self._wake())

    def say_goodbye(self, seconds: float) -> None:
        """Publishes the remaining rows, then the goodbye. Gives up after `seconds`, or if NATS is down."""
        self._is_leaving = True
        self.wake()
        start = time.monotonic()
        while not self._has_left.wait(0.02):
            if time.monotonic() - start > (RECONNECT_SECONDS if self._health.failure else seconds):
                return

    @property
    def _progress(self) -> Progress:
        return self._file.state

    async def _wake(self) -> None:
        self._woken.set()

    async def _publish(self, connection: Connection) -> None:
        async def answer_clock_probe(probe: Msg) -> None:
            with suppress(ValueError):
                if not self._is_leaving:
                    await self._heartbeat(connection, asked_ts=int(probe.data))

        for subject in (wire.CLOCK_PROBE, f"{wire.CLOCK_PROBE}.{self._progress.origin}"):
            await connection.client.subscribe(subject, cb=answer_clock_probe)
        while True:
            await self._check_stream(connection)
            if self._send_failed:  # retry first: a heartbeat would hide that the rows do not get through
                await self._send_next(connection)
            await self._heartbeat(connection)
            self._connector.mark_working()
            next_heartbeat = time.monotonic() + wire.HEARTBEAT_SECONDS
            while time.monotonic() < next_heartbeat:
                self._woken.clear()
                await self._send_next(connection)
                if self._is_leaving and self.is_caught_up:
                    await self._leave(connection)
                if self.is_caught_up:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(next_heartbeat - time.monotonic()):
                            await self._woken.wait()

    async def _check_stream(self, connection: Connection) -> None:
        """Starts over from rev 0 if the stream is new, or has lost its last messages."""
        stream, progress = await connection.stream(), self._progress
        if stream.id != progress.stream or stream.last_seq < progress.seq:
            self._file.save(replace(progress, stream=stream.id, rev=0, seq=0))

    async def _send_next(self, connection: Connection) -> None:
        progress, batch = self._progress, self._new_batch()
        self._send_failed = True  # until the batch is acknowledged
        with self._store.reader.transaction() as db:
            packed = pack(db, progress.rev, batch, bodies=self._bodies)
        seq = progress.seq if packed.is_empty else await _send(connection, batch)
        self._send_failed = False
        if packed.rev != progress.rev:
            self._file.save(replace(progress, rev=packed.rev, seq=seq))

    async def _leave(self, connection: Connection) -> None:
        """The goodbye goes into the stream, so that a dashboard that starts later reads it too."""
        await _send(connection, replace(self._new_batch(), goodbye=True))
        self._has_left.set()
        await asyncio.Future()  # nothing may follow it

    def _new_batch(self) -> RowBatch:
        return RowBatch(origin=self._progress.origin, host=self._host, ts=self._clock())

    async def _heartbeat(self, connection: Connection, asked_ts: int | None = None) -> None:
        troubles = [_trouble(status) for status in self._statuses() if status.needs_attention]
        heartbeat = wire.Heartbeat(
            origin=self._progress.origin,
            host=self._host,
            ts=self._clock(),
            asked_ts=asked_ts,
            troubles=troubles[: wire.MAX_TROUBLES],
        )
        await connection.client.publish(wire.HEARTBEATS, msgspec.json.encode(heartbeat))


async def _send(connection: Connection, batch: RowBatch) -> int:
    """Returns the number of its last message in the stream."""
    subject, seq = f"{wire.ROWS}.{batch.origin}", 0
    for headers, payload in wire.parts_of(batch, connection.client.max_payload):
        seq = (await connection.jetstream.publish(subject, payload, headers=headers)).seq
    return seq


def _trouble(status: SourceStatus) -> wire.Trouble:
    detail, fix = status.cause_and_fix
    return wire.Trouble(
        agent=status.agent,
        location=status.location[: wire.TROUBLE_CHARS],
        is_down=status.state != "warning",
        detail=detail[: wire.TROUBLE_CHARS],
        fix=fix[: wire.TROUBLE_CHARS],
    )
