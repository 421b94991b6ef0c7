"""A background thread with an event loop of its own."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from runfall.worker import Worker


class AsyncWorker:
    """Runs the coroutine `main()` on a named thread that has an event loop of its own.

    anyio's blocking portal would not do: it waits for its thread without limit, even on a hung DNS
    lookup, and it cancels every `await` of a task's cleanup, so connections could not close in order.
    """

    def __init__(self, name: str, main: Callable[[], Coroutine[Any, Any, object]]) -> None:
        self._main = main
        self._worker = Worker(name, self._run)
        self._task: asyncio.Task[object] | None = None

    @property
    def is_running(self) -> bool:
        return self._task is not None and not self._task.done()

    def start(self) -> None:
        self._task = asyncio.new_event_loop().create_task(self._main())
        self._worker.start()

    def submit(self, coroutine: Coroutine[Any, Any, object]) -> bool:
        """Schedule `coroutine` beside `main`, from any thread. Returns False if `main` is not running."""
        with suppress(RuntimeError):  # the loop has just closed
            if self._task and self.is_running:
                asyncio.run_coroutine_threadsafe(coroutine, self._task.get_loop())
                return True
        coroutine.close()
        return False

    def stop(self, timeout: float | None = None) -> None:
        """Cancel `main`, and wait up to `timeout` seconds until it has cleaned up."""
        if self._task:
            with suppress(RuntimeError):  # the loop has closed already
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        self._worker.stop(timeout)

    def _run(self) -> None:
        assert self._task
        with asyncio.Runner(loop_factory=self._task.get_loop) as runner, suppress(asyncio.CancelledError):
            runner.get_loop().run_until_complete(self._task)
