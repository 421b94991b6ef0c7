"""Exponential backoff: how long to wait before the next attempt at something that keeps failing."""

import random


class Backoff:
    """Delays in seconds, which double from `first` up to `longest`.

    With `jitter`, each is shortened by up to half, so that clients which lost one server do not all
    reconnect at once.
    """

    def __init__(self, first: float, longest: float, *, jitter: bool = False) -> None:
        self.failures = 0  # since the last reset
        self._first, self._longest, self._jitter = first, longest, jitter
        self._delay = first

    def next_delay(self) -> float:
        """Count a failure, and return how long to wait after it."""
        delay = min(self._delay, self._longest)
        self.failures, self._delay = self.failures + 1, 2 * delay
        return delay * random.uniform(0.5, 1) if self._jitter else delay

    def reset(self) -> None:
        self.failures, self._delay = 0, self._first
