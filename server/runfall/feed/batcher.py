"""Reads frames in batches, so that subscribers with the same cursor share one query and one encoding."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from runfall.feed.cursor import Cursor
from runfall.feed.frames import EncodedFrame, Subscription, next_frame
from runfall.store import Reader
from runfall.store.changes import read_log

# After a batch, the batcher pauses in proportion to the frames that it produced. Many subscribers thus get
# fewer, fuller frames, and leave the ingester its share of the interpreter. A few subscribers never wait.
PAUSE_PER_FRAME = 0.0001
SHORTEST_PAUSE = 0.001

Request = tuple[Subscription, Cursor]
Batch = dict[Request, list[asyncio.Future[EncodedFrame]]]


class QueryBatcher:
    """Holds requests until it is woken, and then answers them all in one transaction.

    They all reach the same rev, so from then on subscribers with equal filters make equal requests.
    """

    def __init__(self, reader: Reader, name: str) -> None:
        self._reader = reader
        self._thread = ThreadPoolExecutor(1, name)
        self._lock = threading.Lock()
        self._waiting: Batch = {}
        self._is_woken = False
        self._is_busy = False  # from the start of a batch to the end of its pause

    def request(self, wanted: Subscription, cursor: Cursor) -> asyncio.Future[EncodedFrame]:
        self._loop = asyncio.get_running_loop()
        answer: asyncio.Future[EncodedFrame] = self._loop.create_future()
        with self._lock:
            self._waiting.setdefault((wanted, cursor), []).append(answer)
        return answer

    def wake(self) -> None:
        """Has the requests made so far answered. Any thread may call it."""
        with self._lock:
            self._is_woken = bool(self._waiting)
            if self._is_woken and not self._is_busy:
                self._is_busy = True
                self._thread.submit(self._read)

    def _read(self) -> None:
        with self._lock:
            batch, self._waiting, self._is_woken = self._waiting, {}, False
        frames: list[EncodedFrame] | Exception
        try:
            with self._reader.transaction() as db:
                log = read_log(db)
                frames = [next_frame(db, log, wanted, cursor) for wanted, cursor in batch]
        except Exception as error:
            frames = error
        with suppress(RuntimeError):  # the loop has closed: we are shutting down
            self._loop.call_soon_threadsafe(self._answer, batch, frames)

    def _answer(self, batch: Batch, frames: list[EncodedFrame] | Exception) -> None:
        sent = 0
        for number, answers in enumerate(batch.values()):
            for answer in answers:
                if answer.cancelled():
                    continue
                if isinstance(frames, Exception):
                    answer.set_exception(frames)
                else:
                    answer.set_result(frames[number])
                    sent += not frames[number].empty
        self._loop.call_soon(self._pause, PAUSE_PER_FRAME * sent)  # once the subscribers have sent theirs

    def _pause(self, seconds: float) -> None:
        self._loop.call_later(seconds if seconds >= SHORTEST_PAUSE else 0, self._resume)

    def _resume(self) -> None:
        with self._lock:
            self._is_busy = self._is_woken
            if self._is_busy:
                self._thread.submit(self._read)
