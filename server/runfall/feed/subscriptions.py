"""Each subscriber pulls its next frame when it has sent the last.

There is no queue: a stalled subscriber holds one frame and a cursor, and the store is its backlog.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from math import inf

import msgspec

from runfall.feed.batcher import QueryBatcher
from runfall.feed.cursor import Cursor
from runfall.feed.frames import EncodedFrame, Subscription, parse_cursor
from runfall.store import Reader

HEARTBEAT_SECONDS = 15.0
HEARTBEAT_SLACK = 0.05  # a heartbeat goes out this much of its interval early, to share another's wake-up
STATUS_DELAY_SECONDS = 0.5  # a new status waits this long for rows to go with
SLOW_SEND_SECONDS = 0.25  # a subscriber that takes longer to send a frame may be far behind


class Feed:
    def __init__(self, reader: Reader, heartbeat: float = HEARTBEAT_SECONDS) -> None:
        self.subscribers = 0
        self._heartbeat = heartbeat
        # Snapshots and backlogs have their own batcher, so that they delay no subscriber that is up to date.
        self._live = QueryBatcher(reader, "feed-live")
        self._behind = QueryBatcher(reader, "feed-behind")
        self._rev = 0
        self._status_subscribers = 0
        self._is_status_due = False  # the timer is set for a new status
        self._timer: asyncio.TimerHandle | None = None

    def committed(self, rev: int) -> None:
        """Notes that the store has reached `rev`. Any thread may call it."""
        self._rev = rev
        self._live.wake()

    def status_changed(self) -> None:
        """Any thread may call it."""
        if self._status_subscribers and not self._is_status_due:
            self._is_status_due = True
            with contextlib.suppress(RuntimeError):  # the loop has closed: we are shutting down
                self._loop.call_soon_threadsafe(self._wake_by, self._loop.time() + STATUS_DELAY_SECONDS)

    async def frames(
        self, wanted: Subscription, since: str | None = None, status: Callable[[], object] | None = None
    ) -> AsyncGenerator[str]:
        """Yields encoded frames for ever. With `status`, a frame also carries its value when that is new."""
        loop = self._loop = asyncio.get_running_loop()
        self.subscribers += 1
        self._status_subscribers += status is not None
        try:
            answer = self._at_once(wanted, parse_cursor(since or "", wanted))
            sent_status, must_send, heartbeat_at = None, True, 0.0
            while True:
                frame, started = await answer, loop.time()
                current = status() if status else None
                must_send |= started >= heartbeat_at - self._heartbeat * HEARTBEAT_SLACK
                if must_send or not frame.empty or current != sent_status:
                    yield frame.text if current == sent_status else _with_status(frame.text, current)
                    sent_status, heartbeat_at = current, loop.time() + self._heartbeat
                must_send = frame.more  # a frame that said `more` is always followed by another
                if frame.more or loop.time() - started > SLOW_SEND_SECONDS:
                    answer = self._at_once(wanted, frame.cursor)
                else:
                    has_new_status = status and status() != sent_status  # since the frame was made
                    latest = min(heartbeat_at, started + STATUS_DELAY_SECONDS if has_new_status else inf)
                    answer = self._after_commit(wanted, frame.cursor, latest)
        finally:
            self.subscribers -= 1
            self._status_subscribers -= status is not None

    def _at_once(self, wanted: Subscription, cursor: Cursor) -> asyncio.Future[EncodedFrame]:
        answer = self._behind.request(wanted, cursor)
        self._behind.wake()
        return answer

    def _after_commit(
        self, wanted: Subscription, cursor: Cursor, latest: float
    ) -> asyncio.Future[EncodedFrame]:
        """The frame is read when the store passes the cursor, and by the time `latest` in any case."""
        # No commit is missed: this makes the request and then reads `_rev`, and `committed` does the reverse.
        answer = self._live.request(wanted, cursor)
        if self._rev > cursor.rev:
            self._live.wake()
        self._wake_by(latest)
        return answer

    def _wake_by(self, when: float) -> None:
        """All subscribers share one timer. After it, each asks again for the time that it needs."""
        if self._timer and self._timer.when() <= when:
            return
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(when, self._on_timer)

    def _on_timer(self) -> None:
        self._timer, self._is_status_due = None, False
        self._live.wake()


def _with_status(frame: str, status: object) -> str:
    """Splices in one subscriber's extra field, as the frame's encoding is shared with others."""
    return f'{frame[:-1]},"status":{msgspec.json.encode(status).decode()}}}'
