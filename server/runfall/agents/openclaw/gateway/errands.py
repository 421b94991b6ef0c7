"""Runs one job for each key when it is due, never twice at once."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


class Errands:
    """A job that is asked for while it runs is run once more, since it may have looked too early."""

    def __init__(self, group: asyncio.TaskGroup, job: Callable[[str], Coroutine[Any, Any, None]]) -> None:
        self._group = group
        self._job = job
        self._again: dict[str, bool] = {}  # has the keys whose job runs
        self._timers: dict[str, tuple[float, asyncio.Task[None]]] = {}

    def now(self, key: str) -> None:
        running = key in self._again
        self._again[key] = True
        if not running:
            self._group.create_task(self._run(key))

    def within(self, key: str, seconds: float) -> None:
        due = asyncio.get_running_loop().time() + seconds
        if timer := self._timers.get(key):
            if timer[0] <= due:
                return
            timer[1].cancel()
        self._timers[key] = due, self._group.create_task(self._wait(key, seconds))

    def is_running(self, key: str) -> bool:
        return key in self._again

    async def _wait(self, key: str, seconds: float) -> None:
        await asyncio.sleep(seconds)
        del self._timers[key]
        self.now(key)

    async def _run(self, key: str) -> None:
        while self._again[key]:
            self._again[key] = False
            await self._job(key)
        del self._again[key]
