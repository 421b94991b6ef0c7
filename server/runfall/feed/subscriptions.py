"""Each subscriber pulls its next frame when it has sent the last.

There is no queue: a stalled subscriber holds one frame and a cursor, and the store is its backlog.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable

import msgspec

from runfall.feed.batcher import QueryBatcher
from runfall.feed.frames import Subscription, parse_cursor
from runfall.store import Reader

HEARTBEAT_SECONDS = 15.0
STATUS_POLL_SECONDS = 0.5
SLOW_SEND_SECONDS = 0.25  # a subscriber that takes longer to send a frame may be far behind


class Feed:
    def __init__(self, reader: Reader, heartbeat: float = HEARTBEAT_SECONDS) -> None:
        self.subscribers = 0
        self._heartbeat = heartbeat
        self._loop: asyncio.AbstractEventLoop | None = None
        # Snapshots and backlogs have their own batcher, so that they delay no subscriber that is up to date.
        self._live = QueryBatcher(reader, "feed-live")
        self._behind = QueryBatcher(reader, "feed-behind")
        self._rev = 0
        self._idle = 0  # how many subscribers are in `_wait`
        self._changed = asyncio.Event()

    def committed(self, rev: int) -> None:
        """Notes that the store has reached `rev`. Any thread may call it."""
        self._rev = rev
        if self._loop and self._idle:  # a busy subscriber reads `_rev` before it waits
            with contextlib.suppress(RuntimeError):  # the loop has closed: we are shutting down
                self._loop.call_soon_threadsafe(self._wake)

    async def frames(
        self, wanted: Subscription, since: str | None = None, status: Callable[[], object] | None = None
    ) -> AsyncGenerator[str]:
        """Yields encoded frames for ever. With `status`, a frame also carries its value when that is new."""
        cursor = parse_cursor(since or "", wanted)
        batcher, sent_status, must_send, heartbeat_at = self._behind, None, True, 0.0
        self._loop = asyncio.get_running_loop()
        self.subscribers += 1
        try:
            while True:
                frame = await batcher.next_frame(wanted, cursor)
                cursor, started = frame.cursor, time.monotonic()
                current = status() if status else None
                if must_send or not frame.empty or current != sent_status or started >= heartbeat_at:
                    yield frame.text if current == sent_status else _with_status(frame.text, current)
                    sent_status, heartbeat_at = current, time.monotonic() + self._heartbeat
                must_send = frame.more  # a frame that said `more` is always followed by another
                is_behind = frame.more or time.monotonic() - started > SLOW_SEND_SECONDS
                batcher = self._behind if is_behind else self._live
                if not frame.more:
                    await self._wait(cursor.rev, heartbeat_at, status, sent_status)
        finally:
            self.subscribers -= 1

    async def _wait(
        self, rev: int, heartbeat_at: float, status: Callable[[], object] | None, sent_status: object
    ) -> None:
        """Waits until the store has passed `rev`, a heartbeat is due, or the status has changed."""
        # No wake-up is lost: this writes `_idle` and then reads `_rev`, and `committed` does the reverse.
        self._idle += 1
        try:
            while self._rev <= rev and (left := heartbeat_at - time.monotonic()) > 0:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(left, STATUS_POLL_SECONDS) if status else left):
                        await self._changed.wait()
                if status and status() != sent_status:
                    return
        finally:
            self._idle -= 1

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


def _with_status(frame: str, status: object) -> str:
    """Splices in one subscriber's extra field, as the frame's encoding is shared with others."""
    return f'{frame[:-1]},"status":{msgspec.json.encode(status).decode()}}}'
