"""Stays connected to one gateway. Everything here runs on that gateway's event loop."""

import asyncio
import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

from runfall.agents.openclaw.gateway.address import Address
from runfall.agents.openclaw.gateway.conversation import Conversation
from runfall.agents.openclaw.gateway.failures import GatewayError, StartingError, explain, explain_oversize
from runfall.agents.openclaw.gateway.frames import Frames
from runfall.agents.openclaw.gateway.handshake import device_key
from runfall.agents.openclaw.gateway.link import open_link
from runfall.agents.openclaw.gateway.outbox import Outbox
from runfall.agents.openclaw.gateway.pace import Pace
from runfall.agents.openclaw.gateway.report import Report
from runfall.agents.openclaw.gateway.watch import Watch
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
        pace: Pace,
    ) -> None:
        self._address, self._data_dir = address, data_dir
        self._outbox, self._report, self._pace = outbox, report, pace
        self._frames = Frames({key: Conversation.restored(key, saved) for key, saved in checkpoints.items()})
        self._link: Watch | GatewayError | None = None  # `None` until the first try is over
        self._tried = asyncio.Event()

    async def follow(self) -> None:
        failures = 0
        while True:
            began = time.monotonic()
            failure = await self._connection(follow=True)
            assert failure is not None
            was_up = isinstance(self._link, Watch)
            self._down(failure)
            self._outbox.put(self._frames.disconnected())
            self._report.disconnected(failure, for_now=was_up)
            failures = 0 if was_up and time.monotonic() - began > self._pace.healthy_after else failures + 1
            await asyncio.sleep(self._pace.retry(failures, failure.pause))

    async def fetch_once(self) -> None:
        for failures in range(_TRIES_WHILE_STARTING):
            failure = await self._connection(follow=False)
            if not isinstance(failure, StartingError):
                break
            await asyncio.sleep(self._pace.retry(failures, 0))
        if failure:
            self._report.gave_up(failure)

    async def complete(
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
        elif isinstance(self._link, Watch):
            self._link.request(key, done)
        else:
            done(self._link)

    def _is_missing(self, key: str, native_id: str | None, stored: bool) -> bool:
        conversation = self._frames.conversations.get(key)
        if conversation is None:  # a key that is asked for by name may be one that the list leaves out
            return native_id is None and not stored
        if native_id not in (None, conversation.session):
            return False
        if stored and not isinstance(self._link, Watch):
            return False  # what is stored is served, and the status says that the gateway is away
        return conversation.has_gap or (conversation.log is None and not stored)

    async def _connection(self, *, follow: bool) -> GatewayError | None:
        """Returns why it ended, or `None` after a single pass."""
        try:
            key = device_key(self._data_dir, create=follow)  # a single pass leaves no state
            async with open_link(self._address) as link:
                hello = await link.log_in(key, self._address.token)
                async with asyncio.TaskGroup() as group:
                    watch = Watch(link, hello, group, self._frames, self._outbox, self._report, self._pace)
                    reading = group.create_task(watch.read_frames(follow=follow))
                    if follow:
                        await watch.begin()
                        self._link = watch
                        self._tried.set()
                    else:
                        await watch.fetch_everything()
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
        if isinstance(self._link, Watch):
            self._link.end(failure)
        self._link = failure
        self._tried.set()
