"""Each subscriber pulls its next frame when it has sent the last.

There is no queue: one that stalls holds a frame and a place, and the store is its backlog.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable

import msgspec

from runfall.feed.frames import parse_cursor
from runfall.feed.lane import Lane
from runfall.store import Reader
from runfall.store.changes import Filter

HEARTBEAT_SECONDS = 15.0
STATUS_SECONDS = 0.5
PROMPT_SECONDS = 0.25  # a subscriber that takes longer over a frame may be far behind


class Feed:
    def __init__(self, reader: Reader, heartbeat: float = HEARTBEAT_SECONDS) -> None:
        self.subscribers = 0
        self._heartbeat = heartbeat
        self._loop: asyncio.AbstractEventLoop | None = None
        self._live = Lane(reader, "feed-live")
        self._behind = Lane(reader, "feed-behind")  # snapshots and backlogs hold up no one who is live
        self._rev = 0
        self._idle = 0  # subscribers in `_wait`
        self._changed = asyncio.Event()

    def committed(self, rev: int) -> None:
        """Say that the store has reached `rev`. Any thread may call it."""
        self._rev = rev
        if self._loop and self._idle:  # a busy crowd looks at `_rev` by itself
            with contextlib.suppress(RuntimeError):  # the loop has closed: we are shutting down
                self._loop.call_soon_threadsafe(self._wake)

    async def frames(
        self, wanted: Filter, since: str | None = None, status: Callable[[], object] | None = None
    ) -> AsyncGenerator[str]:
        """Encoded frames without end. With `status`, a frame also carries its value when that is new."""
        place = parse_cursor(since, wanted) if since else None
        lane, told, must_send, beat = self._behind, None, True, 0.0
        self._loop = asyncio.get_running_loop()
        self.subscribers += 1
        try:
            while True:
                step = await lane.ask(wanted, place)
                place, started = step.place, time.monotonic()
                current = status() if status else None
                if must_send or not step.empty or current != told or started >= beat:
                    yield step.text if current == told else _with_status(step.text, current)
                    told, beat = current, time.monotonic() + self._heartbeat
                must_send = step.more  # a frame that said `more` is always followed by another
                is_behind = step.more or time.monotonic() - started > PROMPT_SECONDS
                lane = self._behind if is_behind else self._live
                if not step.more:
                    await self._wait(place.rev, beat, status, told)
        finally:
            self.subscribers -= 1

    async def _wait(self, rev: int, beat: float, status: Callable[[], object] | None, told: object) -> None:
        """Until the store has passed `rev`, a heartbeat is due, or the status is no longer `told`."""
        self._idle += 1  # before `_rev` is read, as `committed` writes that before it reads this
        try:
            while self._rev <= rev and (left := beat - time.monotonic()) > 0:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(left, STATUS_SECONDS) if status else left):
                        await self._changed.wait()
                if status and status() != told:
                    return
        finally:
            self._idle -= 1

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


def _with_status(frame: str, status: object) -> str:
    """The frame's encoding is shared, so the one subscriber's extra field is spliced in."""
    return f'{frame[:-1]},"status":{msgspec.json.encode(status).decode()}}}'
