"""Connects to one gateway, and reconnects. All but `status` runs on that gateway's event loop."""

import asyncio
import logging
import time
from concurrent.futures import Future
from pathlib import Path

from msgspec.structs import replace

from runfall.agents.openclaw.gateway.address import Address
from runfall.agents.openclaw.gateway.connection import Hello, open_connection
from runfall.agents.openclaw.gateway.conversation import Conversation
from runfall.agents.openclaw.gateway.failures import GatewayError, explain, explain_oversize
from runfall.agents.openclaw.gateway.frames import FrameDecoder
from runfall.agents.openclaw.gateway.handshake import device_key
from runfall.agents.openclaw.gateway.outbox import Outbox
from runfall.agents.openclaw.gateway.subscription import Subscription
from runfall.agents.openclaw.gateway.timeouts import Timeouts
from runfall.agents.openclaw.options import DEFAULT_NAME
from runfall.agents.openclaw.sessions import is_incognito
from runfall.clock import wall_clock
from runfall.health import Health, ProblemError
from runfall.source import Context, HistoryError, SourceStatus
from runfall.text import counted

log = logging.getLogger(__name__)

_TRIES_WHILE_STARTING = 8  # of a single pass
_POLLED = " It sends no tool events, so its history is polled and times are approximate."


class Client:
    def __init__(
        self,
        name: str,
        address: Address,
        data_dir: Path,
        context: Context,
        outbox: Outbox,
        health: Health,
        timeouts: Timeouts,
    ) -> None:
        self.finished = False  # a single pass has ended
        self._address, self._data_dir, self._wake = address, data_dir, context.wake
        self._outbox, self._health, self._timeouts = outbox, health, timeouts
        self._frames = FrameDecoder(
            {key: Conversation.restored(key, saved, name) for key, saved in context.checkpoints.items()}, name
        )
        self._hello: Hello | None = None  # of the last connection that came up
        self._subscription: Subscription | None = None  # None while disconnected
        self._attempted = asyncio.Event()  # the first attempt to connect has succeeded or failed

    def status(self) -> SourceStatus:
        hello, polled = self._hello, self._frames.polled
        if hello is None:
            return self._health.status("connecting", "Connecting.")
        release = f"OpenClaw {hello.version}" if hello.version not in (None, "dev") else "OpenClaw"
        detail = f"Connected to {release}.{_POLLED if polled else ''}"
        if unread := sum(each.is_unread for each in list(self._frames.conversations.values())):
            detail += f" The history of {counted(unread, 'session')} is still unread."
        status = self._health.status("ok", detail)
        status.unread_sessions = unread
        status.unknown = [replace(each, release=hello.version or "") for each in self._frames.unknown]
        status.formats = [f"gateway protocol {hello.protocol}"]
        status.tells_liveness = status.state in ("ok", "warning") and not polled
        return status

    async def follow(self) -> None:
        backoff = self._timeouts.backoff()
        while True:
            began = time.monotonic()
            failure = await self._connect(follow=True)
            assert failure is not None
            if self._subscription and time.monotonic() - began > self._timeouts.healthy_after:
                backoff.reset()
            self._disconnected(failure)
            await asyncio.sleep(self._timeouts.retry_delay(backoff, failure.pause))

    async def fetch_once(self) -> None:
        backoff = self._timeouts.backoff()
        for _ in range(_TRIES_WHILE_STARTING):
            failure = await self._connect(follow=False)
            if not (failure and failure.transient):
                break
            await asyncio.sleep(backoff.next_delay())
        self._health.failure = failure and ProblemError(failure.cause, failure.fix)
        self.finished = True
        self._wake()

    async def fetch_history(
        self, key: str, native_id: str | None, stored: bool, answer: Future[str | None]
    ) -> None:
        """See `HistorySource.fetch_history`."""
        if self._is_missing(key, native_id, stored):
            await self._attempted.wait()

        def done(failure: ProblemError | None) -> None:
            known = self._frames.conversations.get(key)
            session = known.session if known else None
            if failure:
                answer.set_exception(HistoryError(self._address.censor(str(failure))))
            else:
                keys = [key, *known.subagents] if known else [key]
                self._outbox.when_committed(keys, lambda: answer.set_result(session))

        if not self._is_missing(key, native_id, stored):
            done(None)
        elif self._subscription:
            self._subscription.request(key, done)
        else:
            done(self._health.failure)

    def _is_missing(self, key: str, native_id: str | None, stored: bool) -> bool:
        conversation = self._frames.conversations.get(key)
        if conversation is None:  # a key that is asked for by name may be one that the list leaves out
            return native_id is None and not stored and not is_incognito(key)
        if native_id not in (None, conversation.session):
            return False
        if stored and not self._subscription:
            return False  # what is stored is served, and the status says that the gateway is down
        return conversation.has_gap or (conversation.history is None and not stored)

    async def _connect(self, *, follow: bool) -> GatewayError | None:
        """Run one connection. Returns the error that ended it, or `None` after a complete single pass."""
        try:
            key = device_key(self._data_dir, create=follow)  # a single pass leaves no state
            async with open_connection(self._address) as connection:
                hello = await connection.log_in(key, self._address)
                async with asyncio.TaskGroup() as group:
                    subscription = Subscription(
                        connection, hello, group, self._frames, self._outbox, self._health, self._timeouts
                    )
                    reading = group.create_task(subscription.read_frames(follow=follow))
                    if follow:
                        await subscription.begin()
                        self._subscription = subscription
                    else:
                        await subscription.fetch_everything()
                        reading.cancel()
                    self._hello = hello
                    self._report(None)
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if oversize := explain_oversize(error):
                self._health.skip(oversize.where, oversize)
            failure = explain(error)
            log.debug("%s: %s", self._address.shown, self._address.censor(str(failure)))
            return failure
        return None

    def _disconnected(self, failure: GatewayError) -> None:
        if self._subscription:
            failure.transient = True  # a lost connection is an error only once reconnecting has failed
            self._subscription.end(failure)
            self._subscription = None
        else:
            self._mark_unreachable()
        self._outbox.put(self._frames.disconnected())
        self._report(failure)

    def _mark_unreachable(self) -> None:
        """Marks every session as unreachable. The mark is saved, so it is lifted even after a restart."""
        name = self._frames.name
        why = "The gateway is unreachable" if name == DEFAULT_NAME else f"The gateway {name} is unreachable"
        for conversation in self._frames.conversations.values():
            if events := conversation.unreachable(wall_clock(), why):
                self._outbox.put(events)
                self._outbox.save(conversation)

    def _report(self, failure: GatewayError | None) -> None:
        """Publish the outcome of an attempt to connect."""
        self._health.failure = failure
        self._attempted.set()
        self._wake()
