"""Stays connected to one gateway. Everything here runs on that gateway's event loop."""

import asyncio
import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

from runfall.agents.openclaw.gateway.address import Address
from runfall.agents.openclaw.gateway.connection import open_connection
from runfall.agents.openclaw.gateway.conversation import Conversation
from runfall.agents.openclaw.gateway.failures import GatewayError, StartingError, explain, explain_oversize
from runfall.agents.openclaw.gateway.frames import FrameDecoder
from runfall.agents.openclaw.gateway.handshake import device_key
from runfall.agents.openclaw.gateway.outbox import Outbox
from runfall.agents.openclaw.gateway.report import Report
from runfall.agents.openclaw.gateway.subscription import Subscription
from runfall.agents.openclaw.gateway.timeouts import Timeouts
from runfall.source import HistoryError

log = logging.getLogger(__name__)

_TRIES_WHILE_STARTING = 8  # of a single pass


class Client:
    def __init__(
        self,
        address: Address,
        data_dir: Path,
        checkpoints: Mapping[str, bytes],
        outbox: Outbox,
        report: Report,
        timeouts: Timeouts,
    ) -> None:
        self._address, self._data_dir = address, data_dir
        self._outbox, self._report, self._timeouts = outbox, report, timeouts
        self._frames = FrameDecoder(
            {key: Conversation.restored(key, saved) for key, saved in checkpoints.items()}
        )
        self._state: Subscription | GatewayError | None = None  # `None` until the first attempt has ended
        self._tried = asyncio.Event()

    async def follow(self) -> None:
        backoff = self._timeouts.backoff()
        while True:
            began = time.monotonic()
            failure = await self._connect(follow=True)
            assert failure is not None
            was_up = isinstance(self._state, Subscription)
            self._down(failure)
            self._outbox.put(self._frames.disconnected())
            self._report.disconnected(failure, for_now=was_up)
            if was_up and time.monotonic() - began > self._timeouts.healthy_after:
                backoff.reset()
            await asyncio.sleep(self._timeouts.retry_delay(backoff, failure.pause))

    async def fetch_once(self) -> None:
        backoff = self._timeouts.backoff()
        for _ in range(_TRIES_WHILE_STARTING):
            failure = await self._connect(follow=False)
            if not isinstance(failure, StartingError):
                break
            await asyncio.sleep(backoff.next_delay())
        if failure:
            self._report.gave_up(failure)

    async def fetch_history(
        self, key: str, native_id: str | None, stored: bool, answer: Future[str | None]
    ) -> None:
        """See `HistorySource.fetch_history`."""
        if self._is_missing(key, native_id, stored):
            await self._tried.wait()

        def done(failure: GatewayError | None) -> None:
            known = self._frames.conversations.get(key)
            session = known.session if known else None
            if failure:
                answer.set_exception(HistoryError(self._report.safe(str(failure))))
            else:
                self._outbox.when_committed(key, lambda: answer.set_result(session))

        if not self._is_missing(key, native_id, stored):
            done(None)
        elif isinstance(self._state, Subscription):
            self._state.request(key, done)
        else:
            done(self._state)

    def _is_missing(self, key: str, native_id: str | None, stored: bool) -> bool:
        conversation = self._frames.conversations.get(key)
        if conversation is None:  # a key that is asked for by name may be one that the list leaves out
            return native_id is None and not stored
        if native_id not in (None, conversation.session):
            return False
        if stored and not isinstance(self._state, Subscription):
            return False  # what is stored is served, and the status says that the gateway is away
        return conversation.has_gap or (conversation.history is None and not stored)

    async def _connect(self, *, follow: bool) -> GatewayError | None:
        """Run one connection. Returns the error that ended it, or `None` after a complete single pass."""
        try:
            key = device_key(self._data_dir, create=follow)  # a single pass leaves no state
            async with open_connection(self._address) as connection:
                hello = await connection.log_in(key, self._address.token)
                async with asyncio.TaskGroup() as group:
                    subscription = Subscription(
                        connection, hello, group, self._frames, self._outbox, self._report, self._timeouts
                    )
                    reading = group.create_task(subscription.read_frames(follow=follow))
                    if follow:
                        await subscription.begin()
                        self._state = subscription
                        self._tried.set()
                    else:
                        await subscription.fetch_everything()
                        reading.cancel()
                    self._report.connected(hello, polled=self._frames.polled)
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if oversize := explain_oversize(error):
                self._report.failed("the gateway's frames", oversize)
            failure = explain(error)
            log.debug("%s: %s", self._address.shown, self._report.safe(str(failure)))
            return failure
        return None

    def _down(self, failure: GatewayError) -> None:
        if isinstance(self._state, Subscription):
            self._state.end(failure)
        self._state = failure
        self._tried.set()
