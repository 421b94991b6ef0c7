"""Background threads: `Worker` runs a function, and `AsyncWorker` a coroutine.

Both are daemon threads, so one that is stuck on the network never keeps the process alive.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Self


class Worker:
    """Runs `target` on a named thread. The target loops until `is_stopping`, and rests in `wait` or `sleep`.

    As a context manager, it starts on entry and stops on exit.
    """

    def __init__(self, name: str, target: Callable[[], object]) -> None:
        self._thread = threading.Thread(target=target, name=f"runfall-{name}", daemon=True)
        self._woken = threading.Event()
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def is_stopping(self) -> bool:
        return self._stopping.is_set()

    @property
    def is_woken(self) -> bool:
        """Whether `wake` or `stop` was called since the last `wait`."""
        return self._woken.is_set()

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """End the current `wait`, or else the next one. Any thread may call this."""
        self._woken.set()

    def stop(self, timeout: float | None = None) -> None:
        """Ask the target to return, and wait up to `timeout` seconds until it has."""
        self._stopping.set()
        self._woken.set()
        if self.is_alive:
            self._thread.join(timeout)

    def wait(self, timeout: float | None = None) -> bool:
        """Block until `wake`, `stop` or the timeout. Returns False if it timed out."""
        woken = self.is_stopping or self._woken.wait(timeout)
        if woken:
            self._woken.clear()
        return woken

    def sleep(self, seconds: float) -> bool:
        """Block for `seconds`, whether woken or not. Returns False as soon as the worker is stopping."""
        return not self._stopping.wait(seconds)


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
