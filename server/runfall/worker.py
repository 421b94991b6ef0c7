"""A background thread. It is a daemon, so one that is stuck on the network never keeps the process alive."""

import threading
from collections.abc import Callable
from typing import Self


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
