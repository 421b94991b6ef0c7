"""Answers subscribers in rounds, so that those at the same place share one query and one encoding."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from runfall.feed.frames import Place, Step, next_steps
from runfall.store import Reader
from runfall.store.changes import Filter

# A round rests in proportion to the frames that it caused. A crowd thus gets fewer, fuller frames,
# and leaves the ingester its share of the interpreter; a few subscribers never wait.
REST_PER_FRAME = 0.0001
SHORTEST_REST = 0.001

Question = tuple[Filter, Place | None]


class Lane:
    """A round is one transaction, so all who ask in it arrive at the same rev, and are one from then on."""

    def __init__(self, reader: Reader, name: str) -> None:
        self._reader = reader
        self._thread = ThreadPoolExecutor(1, name)
        self._waiting: dict[Question, list[asyncio.Future[Step]]] = {}
        self._rounds: asyncio.Task[None] | None = None

    def ask(self, wanted: Filter, place: Place | None) -> asyncio.Future[Step]:
        answer: asyncio.Future[Step] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault((wanted, place), []).append(answer)
        if self._rounds is None or self._rounds.done():
            self._rounds = asyncio.create_task(self._run_rounds())
        return answer

    async def _run_rounds(self) -> None:
        while self._waiting:
            waiting, self._waiting = self._waiting, {}
            rest = REST_PER_FRAME * await self._answer(waiting)
            await asyncio.sleep(0)  # they send now, and that is no rest
            if rest >= SHORTEST_REST:
                await asyncio.sleep(rest)

    async def _answer(self, waiting: dict[Question, list[asyncio.Future[Step]]]) -> int:
        """Returns how many subscribers now have rows to send."""
        reading = asyncio.get_running_loop().run_in_executor(self._thread, self._read, list(waiting))
        await asyncio.wait([reading])
        error, frames = reading.exception(), 0
        for number, answers in enumerate(waiting.values()):
            for answer in answers:
                if answer.cancelled():
                    continue
                if error:
                    answer.set_exception(error)
                else:
                    step = reading.result()[number]
                    answer.set_result(step)
                    frames += not step.empty
        return frames

    def _read(self, asked: list[Question]) -> list[Step]:
        with self._reader.transaction() as db:
            return next_steps(db, asked)
