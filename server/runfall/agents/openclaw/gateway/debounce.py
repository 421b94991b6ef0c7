"""Runs a job for a key after a delay, and merges requests for the same key."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


class KeyedDebouncer:
    """Never runs a key's job twice at once. A request that comes during a run causes one more run."""

    def __init__(self, group: asyncio.TaskGroup, job: Callable[[str], Coroutine[Any, Any, None]]) -> None:
        self._group = group
        self._job = job
        self._running: dict[str, bool] = {}  # whether each running job must run again
        self._timers: dict[str, tuple[float, asyncio.Task[None]]] = {}

    def now(self, key: str) -> None:
        was_running = self.is_running(key)
        self._running[key] = True
        if not was_running:
            self._group.create_task(self._run(key))

    def within(self, key: str, seconds: float) -> None:
        """Run the job in `seconds`, unless it is already scheduled for sooner."""
        due = asyncio.get_running_loop().time() + seconds
        if timer := self._timers.get(key):
            if timer[0] <= due:
                return
            timer[1].cancel()
        self._timers[key] = due, self._group.create_task(self._wait(key, seconds))

    def is_running(self, key: str) -> bool:
        return key in self._running

    async def _wait(self, key: str, seconds: float) -> None:
        await asyncio.sleep(seconds)
        del self._timers[key]
        self.now(key)

    async def _run(self, key: str) -> None:
        while self._running[key]:
            self._running[key] = False
            await self._job(key)
        del self._running[key]
