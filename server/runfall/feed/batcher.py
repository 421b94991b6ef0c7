"""Reads frames in batches, so that subscribers with the same cursor share one query and one encoding."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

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
    """Answers all waiting requests in one transaction.

    They all reach the same rev, so from then on subscribers with equal filters make equal requests.
    """

    def __init__(self, reader: Reader, name: str) -> None:
        self._reader = reader
        self._thread = ThreadPoolExecutor(1, name)
        self._waiting: Batch = {}
        self._task: asyncio.Task[None] | None = None

    def next_frame(self, wanted: Subscription, cursor: Cursor) -> asyncio.Future[EncodedFrame]:
        answer: asyncio.Future[EncodedFrame] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault((wanted, cursor), []).append(answer)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run_batches())
        return answer

    async def _run_batches(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, {}
            pause = PAUSE_PER_FRAME * await self._answer(batch)
            await asyncio.sleep(0)  # the subscribers send their frames first, so that the pause comes after
            if pause >= SHORTEST_PAUSE:
                await asyncio.sleep(pause)

    async def _answer(self, batch: Batch) -> int:
        """Resolves the batch's futures, and returns how many subscribers now have rows to send."""
        reading = asyncio.get_running_loop().run_in_executor(self._thread, self._read, list(batch))
        await asyncio.wait([reading])
        error, frames = reading.exception(), 0
        for number, answers in enumerate(batch.values()):
            for answer in answers:
                if answer.cancelled():
                    continue
                if error:
                    answer.set_exception(error)
                else:
                    frame = reading.result()[number]
                    answer.set_result(frame)
                    frames += not frame.empty
        return frames

    def _read(self, requests: list[Request]) -> list[EncodedFrame]:
        with self._reader.transaction() as db:
            log = read_log(db)
            return [next_frame(db, log, wanted, cursor) for wanted, cursor in requests]
